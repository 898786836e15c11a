"""What the statements of one session share."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mrfast.hive.script.splitting import Variables
from mrfast.hive.warehouse.catalog import Catalog
from mrfast.hive.warehouse.definitions import DEFAULT_DATABASE, Table, TableName
from mrfast.io.hadoop import CODEC_CLASSES
from mrfast.sql.errors import SqlError, unsupported
from mrfast.sql.udfs import RowFunction
from mrfast.streaming.side_files import SideFile


@dataclass
class Context:
    """The warehouse, and what earlier statements have set."""

    catalog: Catalog
    variables: Variables
    functions: Mapping[str, RowFunction]
    database: str = DEFAULT_DATABASE
    side_files: dict[str, SideFile] = field(default_factory=dict)
    """What ADD FILE has named, by its name in a command's folder."""

    def full(self, name: TableName) -> TableName:
        """Puts a name that has no database in the current one."""
        return TableName(name.database or self.database, name.table)

    def stored_table(self, name: TableName) -> Table:
        """Looks up a table that is not a view."""
        if (table := self.catalog.table(self.full(name))).view:
            raise SqlError(f"{name} is a view, and has no files or partitions")
        return table

    def is_on(self, setting: str) -> bool:
        return self.variables.setting(setting).lower() == "true"

    @property
    def reducers(self) -> int | None:
        """The number of reducers that the script has asked for, if any."""
        text = self.variables.setting("mapreduce.job.reduces", "mapred.reduce.tasks")
        return int(text) or None if text.isdecimal() else None

    @property
    def text_codec(self) -> str | None:
        """How the script wants text files compressed."""
        if not self.is_on("hive.exec.compress.output"):
            return None
        names = (
            "mapreduce.output.fileoutputformat.compress.codec",
            "mapred.output.compression.codec",
        )
        codec = self.variables.setting(*names) or "DefaultCodec"
        if (name := codec.rpartition(".")[2]) not in CODEC_CLASSES:
            raise unsupported(f"compressing text with {codec}", "use GzipCodec or BZip2Codec")
        return CODEC_CLASSES[name]
