"""A job's Hadoop settings, under their present names and their older ones."""

import os
import re
from collections.abc import Collection, Iterable, Mapping

from mrfast.context import KB

OLD_NAMES = {
    "fs.defaultFS": "fs.default.name",
    "mapreduce.input.fileinputformat.inputdir": "mapred.input.dir",
    "mapreduce.input.fileinputformat.numinputfiles": "mapreduce.input.num.files",
    "mapreduce.input.fileinputformat.split.maxsize": "mapred.max.split.size",
    "mapreduce.input.fileinputformat.split.minsize": "mapred.min.split.size",
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator": (
        "key.value.separator.in.input.line"
    ),
    "mapreduce.input.lineinputformat.linespermap": "mapred.line.input.format.linespermap",
    "mapreduce.job.id": "mapred.job.id",
    "mapreduce.job.maps": "mapred.map.tasks",
    "mapreduce.job.name": "mapred.job.name",
    "mapreduce.job.output.key.comparator.class": "mapred.output.key.comparator.class",
    "mapreduce.job.queuename": "mapred.job.queue.name",
    "mapreduce.job.reduces": "mapred.reduce.tasks",
    "mapreduce.job.user.name": "user.name",
    "mapreduce.job.working.dir": "mapred.working.dir",
    "mapreduce.map.input.file": "map.input.file",
    "mapreduce.map.input.length": "map.input.length",
    "mapreduce.map.input.start": "map.input.start",
    "mapreduce.map.maxattempts": "mapred.map.max.attempts",
    "mapreduce.map.output.key.field.separator": "map.output.key.field.separator",
    "mapreduce.output.fileoutputformat.compress": "mapred.output.compress",
    "mapreduce.output.fileoutputformat.compress.codec": "mapred.output.compression.codec",
    "mapreduce.output.fileoutputformat.outputdir": "mapred.output.dir",
    "mapreduce.output.textoutputformat.separator": "mapred.textoutputformat.separator",
    "mapreduce.partition.keycomparator.options": "mapred.text.key.comparator.options",
    "mapreduce.partition.keypartitioner.options": "mapred.text.key.partitioner.options",
    "mapreduce.reduce.maxattempts": "mapred.reduce.max.attempts",
    "mapreduce.task.attempt.id": "mapred.task.id",
    "mapreduce.task.id": "mapred.tip.id",
    "mapreduce.task.ismap": "mapred.task.is.map",
    "mapreduce.task.partition": "mapred.task.partition",
    "mapreduce.task.timeout": "mapred.task.timeout",
}
_NEW_NAMES = {old: new for new, old in OLD_NAMES.items()}

_SECRET = re.compile(r"secret|password|token|credential|(access|account)\.key|://[^/]*@", re.I)
_REFERENCE = re.compile(r"\$\{([^}$ ]+)\}")
_DEEPEST_REFERENCE, _LONGEST_VALUE = 20, 128 * KB
_CLASS_NAME = re.compile(r"([a-z_]\w*\.){2,}[A-Z][\w$]*")
_HADOOP_PACKAGE = re.compile(r"^org\.apache\.hadoop\.([a-z]+\.)+")


class Properties:
    """Hadoop settings. Old and new names are equivalent, and the last value given wins."""

    def __init__(self, settings: Iterable[tuple[str, object]] = ()) -> None:
        self._values = {_NEW_NAMES.get(name, name): str(value) for name, value in settings}

    def __or__(self, settings: Mapping[str, object]) -> "Properties":
        """Returns a copy with these settings added, except those that are None."""
        given = ((name, value) for name, value in settings.items() if value is not None)
        return Properties([*self._values.items(), *given])

    def with_defaults(self, defaults: Mapping[str, object]) -> "Properties":
        """Returns a copy that also has those of these settings that were not given."""
        return Properties([*defaults.items(), *self._values.items()])

    def expanded(self, variables: Mapping[str, str]) -> "Properties":
        """Replaces `${name}` by a variable or another setting, unless it is unknown or circular."""
        known = {**self._values, **variables}

        def value_of(reference: re.Match[str]) -> str:
            name = reference[1]
            return known.get(name, known.get(_NEW_NAMES.get(name, name), reference[0]))

        def expand(given: str) -> str:
            text = given
            for _ in range(_DEEPEST_REFERENCE):
                if text == (text := _REFERENCE.sub(value_of, text)):
                    return text
                if len(text) > _LONGEST_VALUE:
                    break
            return given

        return Properties((name, expand(text)) for name, text in self._values.items())

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __str__(self) -> str:
        return "\n".join(
            f"{name}={'(hidden)' if _SECRET.search(f'{name}={value}') else value}"
            for name, value in sorted(self._values.items())
        )

    def text(self, name: str, default: str = "") -> str:
        """Returns a setting as it was given."""
        return self._values.get(name, default)

    def separator(self, name: str) -> bytes:
        """Returns a separator as bytes. The default is a tab."""
        return os.fsencode(self.text(name, "\t"))

    def number(self, name: str, default: int, least: int = 0) -> int:
        """Returns a setting that must be a whole number, `least` or more."""
        text = self.text(name, str(default)).strip()
        if not text.isdecimal() or int(text) < least:
            raise ValueError(f"{name} must be a whole number, {least} or more, not {text!r}")
        return int(text)

    def flag(self, name: str, default: bool) -> bool:
        """Returns a setting that must be true or false."""
        text = self.text(name, str(default)).strip()
        if text.lower() not in ("true", "false"):
            raise ValueError(f"{name} must be true or false, not {text!r}")
        return text.lower() == "true"

    def java_class(self, name: str, known: Collection[str]) -> str:
        """Returns the simple name of a class setting. The first `known` class is the default."""
        given = self.text(name, next(iter(known))).strip()
        if (simple := simple_name(given)) not in known:
            raise ValueError(f"{no_such_class(given)}; {name} can be {', '.join(known)}")
        return simple

    def environment(self) -> dict[str, str]:
        """Returns the settings as environment variables, under both old and new names."""
        old = {OLD_NAMES[name]: value for name, value in self._values.items() if name in OLD_NAMES}
        return {re.sub("[^A-Za-z0-9]", "_", n): value for n, value in (self._values | old).items()}


def simple_name(java_class: str) -> str:
    """Removes the package from a class name, if it is one of Hadoop's."""
    return _HADOOP_PACKAGE.sub("", java_class)


def looks_like_class(command: str) -> bool:
    """Whether a command is written like a qualified Java class name."""
    return bool(_CLASS_NAME.fullmatch(command))


def no_such_class(name: str) -> str:
    """Returns the error message for a Java class that has no equivalent here."""
    return f"mrfast runs no Java, and has nothing to stand in for the class {name}"
