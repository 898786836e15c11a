"""The node that reads Hadoop's SequenceFiles."""

from collections.abc import Iterable
from functools import cache, partial

from mrfast.io.reading import splits
from mrfast.io.reading.listing import list_files
from mrfast.io.reading.records import Split
from mrfast.io.reading.spool import SavedStream
from mrfast.io.reading.synced import ANY_OFFSET
from mrfast.io.sequence_files.reader import Convert, data_files, read_split
from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Runner
from mrfast.plan.nodes import Node
from mrfast.plan.sources import describe_read, task_count
from mrfast.plan.streams import Pairs


class ReadSequenceFiles(Node):
    """Reads the pairs in SequenceFiles, which are listed anew for each job."""

    stream_type = Pairs

    def __init__(
        self, names: tuple[str, ...], convert: Convert[Batch], partitions: int | None
    ) -> None:
        self.label = describe_read("read_sequence_file", names)
        self._names, self._convert, self._partitions = names, convert, partitions
        self._saved = cache(SavedStream)  # A pipe can be read only once.

    def input_names(self) -> Iterable[str]:
        return self._names

    def expand(self, runner: Runner, *flows: Flow) -> Flow:
        files = [
            self._saved(file, runner.temp_dir).file if file.size is None else file
            for file in data_files(list_files(self._names))
        ]
        nbytes = sum(sizes := [file.size or 0 for file in files])
        opening_cost = 0 if self._partitions else splits.OPENING_COST
        tasks = self._partitions or task_count(runner, nbytes + opening_cost * len(files))
        shares = splits.share_out(files, sizes, ANY_OFFSET, tasks, opening_cost)
        return Flow.reading(partial(_read, self._convert), shares, Pairs, nbytes, self.label)


def _read(convert: Convert[Batch], share: splits.Share) -> Pairs:
    pieces = (piece for piece in share.pieces() if isinstance(piece, Split))
    return Pairs(batch for piece in pieces for batch in read_split(piece, convert))
