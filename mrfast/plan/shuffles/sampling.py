"""Samples the keys that enter a range shuffle. Datasets, Frames and Streaming all use this.

There are two ways, since user code must not run twice. A flow that is repeatable, or a cheaper
stand-in for it, is run only for its keys (`scan_keys`). Any other flow is stored while it is
sampled, and the shuffle reads it back.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from mrfast.kernels.memory.batch import Batch
from mrfast.plan.flow import Flow, Runner, merged
from mrfast.plan.storing import Stored, store, summaries
from mrfast.plan.streams import Encoded
from mrfast.shuffle.partitioners import Grouping, whole_keys
from mrfast.shuffle.sampling import SAMPLES_PER_BUCKET, Sample, came_in_order

_FEWEST_BUCKETS = 256
_FEWEST_KEYS_PER_TASK = 64
_COMPARED_KEYS = 256


def sample_keys(
    runner: Runner,
    flow: Flow,
    buckets: int,
    grouping: Grouping | None = None,
    *,
    use_pilots: bool = False,
    prefix_bytes: int = 0,
) -> tuple[list[Sample], Flow]:
    """Returns enough samples to cut the keys into so many buckets, and the flow to shuffle.

    With `use_pilots`, a few tasks are stored and sampled first. If they agree on how the keys are
    spread, the others are not stored, which saves a copy of the data. That is for callers to whom
    the splitters matter only for speed. The pilots' keys are compared after `prefix_bytes`.
    """
    if not flow.parts:
        return [], flow
    if flow.sample_part and flow.nbytes >= runner.tuning.segment_bytes:
        windows = 1 + buckets // len(flow.parts)
        parts = [part._replace(input=flow.sample_part(part.input, windows)) for part in flow.parts]
        samples = _scan(runner, replace(flow, parts=parts), buckets, grouping)
        if sum(sample.rows for sample in samples) >= buckets:
            return samples, flow

    def run(tasks: Sequence[int]) -> Stored:
        wave = _only(flow, tasks)
        return store(runner, wave, "sampled", partial(_watch, _quota(wave, buckets), grouping))

    tasks, others = _pilots(runner, flow) if use_pilots else (list(range(len(flow.parts))), [])
    waves = [run(tasks)]
    if not others:
        return waves[0].observations, waves[0].flow
    if not _agree(waves[0].observations, prefix_bytes):
        waves.append(run(others))
        tasks += others
    return [s for wave in waves for s in wave.observations], _resumed(flow, tasks, waves)


def scan_keys(runner: Runner, flow: Flow, buckets: int, grouping: Grouping | None) -> list[Sample]:
    """Runs a repeatable flow only to sample its keys. Returns the samples in order of partition.

    The pilot tasks suffice if they agree, and show that the keys do not come in order.
    """
    tasks, others = _pilots(runner, flow)
    samples = _scan(runner, _only(flow, tasks), buckets, grouping)
    if not others or (_agree(samples, 0) and not came_in_order(samples)):
        return samples
    samples += _scan(runner, _only(flow, others), buckets, grouping)
    return [sample for _, sample in sorted(zip(tasks + others, samples, strict=True))]


def _scan(runner: Runner, flow: Flow, buckets: int, grouping: Grouping | None) -> list[Sample]:
    sink = partial(_sample_and_discard, _quota(flow, buckets), grouping)
    return summaries(runner, flow.stage("sample", sink))


def _pilots(runner: Runner, flow: Flow) -> tuple[list[int], list[int]]:
    """Returns the numbers of a few evenly spaced tasks, and those of the others."""
    total = len(flow.parts)
    count = min(total, max(2, runner.workers, total // runner.tuning.tasks_per_pilot))
    tasks = [(2 * n + 1) * total // (2 * count) for n in range(count)]
    return tasks, sorted(set(range(total)).difference(tasks))


def _only(flow: Flow, tasks: Sequence[int]) -> Flow:
    return replace(flow, parts=[flow.parts[task] for task in tasks])


def _quota(flow: Flow, buckets: int) -> int:
    """Returns how many keys each task may keep. It is generous, since tasks differ in size."""
    keys = 4 * SAMPLES_PER_BUCKET * max(buckets, _FEWEST_BUCKETS)
    return max(_FEWEST_KEYS_PER_TASK, keys // len(flow.parts))


def _agree(samples: Sequence[Sample], prefix_bytes: int) -> bool:
    """Whether the samples' interquartile ranges overlap. They do not if the input is in order."""
    quartiles = []
    for sample in samples:
        some = sample.keys[:: 1 + len(sample.keys) // _COMPARED_KEYS]
        if not (keys := sorted(key[prefix_bytes:] for key in some)):
            return False
        quartiles.append((keys[len(keys) // 4], keys[3 * len(keys) // 4]))
    lower, upper = zip(*quartiles, strict=True)
    return bool(max(lower) <= min(upper))


def _resumed(flow: Flow, done: Sequence[int], waves: Sequence[Stored]) -> Flow:
    """Returns the flow with the partitions in `done` read back from the waves that stored them."""
    stored = [(n, part) for n, wave in enumerate(waves, 1) for part in wave.flow.parts]
    read_back = dict(zip(done, stored, strict=True))
    members = ([read_back.get(task, (0, part))] for task, part in enumerate(flow.parts))
    nbytes = sum(wave.flow.nbytes for wave in waves) * len(flow.parts) // len(done)
    resumed = merged([flow, *(wave.flow for wave in waves)], members)
    return replace(resumed, nbytes=nbytes, labels=flow.labels)


def _watch(
    quota: int, grouping: Grouping | None, batches: Iterable[Batch]
) -> tuple[Iterable[Batch], Sample]:
    sample = Sample(quota)
    return sample.watch(batches, grouping or whole_keys), sample


def _sample_and_discard(quota: int, grouping: Grouping | None, stream: Encoded) -> Sample:
    batches, sample = _watch(quota, grouping, stream.batches)
    for _ in batches:
        pass
    return sample
