"""The classic model: a mapper, a combiner and a reducer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any

from mrfast.api.dataset import Dataset
from mrfast.api.job_caches import share_caches
from mrfast.api.readers import parallelize, read_text
from mrfast.api.step import ORDERING, SETTINGS, Step
from mrfast.compiler.transforms import Function
from mrfast.context import increment_counter
from mrfast.io.filesystems.locations import PathLike, Paths, inside, locate

JobInput = Paths | Dataset[Any] | Iterable[tuple[Any, Any]]

_OWN_FORMAT = "parse each line in the mapper, and write with write_text or write_json"
_FROM_MRJOB = {
    "SORT_VALUES": "define sort_value(self, value)",
    "JOBCONF": "set reducers or total_order, or define partition_key, sort_key or sort_value",
    "PARTITIONER": "define partition_key(self, key), or set total_order",
    "INPUT_PROTOCOL": _OWN_FORMAT,
    "OUTPUT_PROTOCOL": _OWN_FORMAT,
    "INTERNAL_PROTOCOL": "leave it out, since any picklable value passes between steps",
    "HADOOP_INPUT_FORMAT": "pass apply() a Dataset from read_text, read_bytes or read_files",
    "HADOOP_OUTPUT_FORMAT": "use the partition_by= of write_text, write_bytes or write_json",
    "mapper_raw": "pass apply() a Dataset from read_files",
    "configure_args": "declare parameters as class attributes, and set them with --param",
    **{
        f"{phase}_{kind}": "use Dataset.pipe"
        for phase in ("mapper", "combiner", "reducer")
        for kind in ("cmd", "pre_filter")
    },
}


class Job:
    """A MapReduce job.

    Subclass it, and define any of these generators of (key, value) pairs.

    mapper(key, value): for text, the key is the file's path and the value is one line.
    combiner(key, values): shrinks one key's values before the shuffle. It must keep the key.
    reducer(key, values): sees its partition's keys in order. Without one, the job only maps.
    mapper_init(), mapper_final() and the same for combiner and reducer: run around each
        partition, on a fresh copy of the job.

    These decide where pairs go, and in what order:

    partition_key(key): keys for which it is equal share a partition.
    sort_key(key): the order of keys within a partition.
    sort_value(value): the order of a key's values, which is otherwise that of the input.

    >>> class Longest(Job):
    ...     def mapper(self, _, word):
    ...         yield word[0], word
    ...     def reducer(self, initial, words):
    ...         yield initial, max(words, key=len)
    >>> Longest().apply(enumerate(["bee", "ant", "beetle"])).collect()
    [('a', 'ant'), ('b', 'beetle')]
    """

    reducers: int | None = None
    """The number of partitions. 0 skips the shuffle; None goes by the size of the data."""
    total_order: bool = False
    """Whether keys are in order across partitions too."""
    skip_bad_records: int = 0
    """How many records a step's mapper and reducer may fail on before the job does."""
    checkpoint_dir: PathLike | None = None
    """A folder for each step's output, so that a later run skips the steps that are finished."""

    # A checkpoint need not depend on the methods of later steps, since nothing here calls them.
    _calls_only_its_steps = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        share_caches(cls)

    def __init__(self, **parameters: Any) -> None:
        """Sets each parameter as an attribute. Class attributes give the defaults."""
        for name, value in parameters.items():
            if not hasattr(self, name):
                _refuse_misspelling(type(self), name)
            setattr(self, name, value)

    def steps(self) -> Sequence[Step]:
        """Lists the rounds. Override it to have several, each reading the last one's pairs."""
        members = {field.name: getattr(self, field.name, None) for field in fields(Step)}
        _refuse_misnamed_phase(self, members)
        return [Step(**members)]

    def increment_counter(self, group: str, counter: str, amount: int = 1) -> None:
        """Adds to a counter in `last_report().counters`. Retried tasks count once."""
        increment_counter(group, counter, amount)

    def apply(
        self, input: JobInput, *, checkpoint_dir: PathLike | None = None, **read_options: Any
    ) -> Dataset[tuple[Any, Any]]:
        """Returns the job's result as a Dataset, without running it yet.

        `input` is paths for `read_text`, or a Dataset or an iterable of pairs. `checkpoint_dir`
        takes the place of the job's own.
        """
        for name, advice in _FROM_MRJOB.items():
            if getattr(self, name, None) or getattr(self, name.lower(), None):
                raise TypeError(f"{type(self).__name__} has mrjob's {name}; instead, {advice}")
        steps, name = self._completed_steps(), type(self).__name__
        return _run_steps(steps, name, input, read_options, checkpoint_dir or self.checkpoint_dir)

    def _completed_steps(self) -> list[Step]:
        """Returns the steps, with the job's own settings filled in where a step has none."""
        steps = list(self.steps())
        if not steps or not all(isinstance(step, Step) for step in steps):
            raise TypeError(f"{type(self).__name__}.steps() must return a list of mrfast.Step")
        # A method that one step asks for by name was written for that step alone.
        shared = [name for name in ORDERING if not any(getattr(step, name) for step in steps)]
        completed = []
        for step in steps:
            reduces = step.reducer or step.reducer_init or step.reducer_final or step.combiner
            names = [*SETTINGS, *shared] if reduces else ["skip_bad_records"]
            unset = (name for name in names if getattr(step, name) is None)
            completed.append(replace(step, **{name: getattr(self, name, None) for name in unset}))
        return completed


def map_reduce(
    input: JobInput,
    mapper: Function | None,
    reducer: Function | None = None,
    combiner: Function | None = None,
    **read_options: Any,
) -> Dataset[tuple[Any, Any]]:
    """Builds a one-step Job from plain functions, and applies it to the input.

    >>> def square(_, number):
    ...     yield "largest", number * number
    >>> def largest(key, squares):
    ...     yield key, max(squares)
    >>> map_reduce(enumerate([-2, 5, -10, 4]), square, largest).collect()
    [('largest', 100)]
    """
    step = Step(mapper=mapper, reducer=reducer, combiner=combiner)
    return _run_steps([step], "map_reduce", input, read_options)


def _run_steps(
    steps: Sequence[Step],
    name: str,
    input: JobInput,
    read_options: dict[str, Any],
    checkpoint_dir: PathLike | None = None,
) -> Dataset[tuple[Any, Any]]:
    pairs = _as_dataset(input, read_options)
    for number, step in enumerate(steps, 1):
        pairs = Dataset(step.plan(pairs._node, f"step {number} of {name}"))
        if checkpoint_dir:
            pairs = pairs.checkpoint(inside(locate(checkpoint_dir), f"{name}-step-{number}"))
    return pairs


def _as_dataset(input: Any, read_options: dict[str, Any]) -> Dataset[Any]:
    paths = input if isinstance(input, list | tuple) and input else [input]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return read_text(paths, with_path=True, **read_options)
    if read_options:
        raise TypeError(f"{', '.join(read_options)}: read options apply only to paths")
    if isinstance(input, Mapping):
        return parallelize(input.items())
    return input if isinstance(input, Dataset) else parallelize(input)


def _refuse_misspelling(job: type[Job], name: str) -> None:
    annotated = [n for kind in job.__mro__ for n in getattr(kind, "__annotations__", ())]
    settable = [n for n in dir(job) if not callable(getattr(job, n))]
    if name not in annotated and (close := get_close_matches(name, annotated + settable, 1, 0.8)):
        raise TypeError(f"{job.__name__} has no parameter {name!r}; did you mean {close[0]!r}?")


def _refuse_misnamed_phase(job: Job, members: dict[str, Any]) -> None:
    """Raises if a method looks like a misspelt mapper or reducer, which would be ignored."""
    methods = [
        name
        for name in dir(job)
        if name not in members and callable(getattr(type(job), name, None))
    ]
    for phase, verb in [("mapper", "map"), ("reducer", "reduce")]:
        close = [verb] if verb in methods else get_close_matches(phase, methods, 1, 0.85)
        if close and not members[phase]:
            raise TypeError(f"{type(job).__name__} has no {phase}; is {close[0]}() meant as one?")
