"""Runs a case: its contenders take turns, round after round, so that drift hits all alike."""

import os
import shutil
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import memory
from benchmarks.harness.case import WARM_UP_SCALE, Case, Contender, Resources, Unavailable
from benchmarks.harness.host import ContenderFailed, Host
from benchmarks.harness.referee import Referee, chunks
from benchmarks.harness.results import CaseResult, Footprint, Outcome
from benchmarks.harness.store import Store, files_under


@dataclass(frozen=True)
class Options:
    cores: int
    scale: float
    rounds: int
    slow_seconds: float
    slow_rounds: int

    def wants_another_round(self, case: Case, outcome: Outcome) -> bool:
        if outcome.skipped or outcome.failed:
            return False
        is_slow = (outcome.median or 0) > self.slow_seconds
        return len(outcome.seconds) < (self.slow_rounds if is_slow else self.rounds) * case.repeats


class Runner:
    def __init__(self, options: Options, store: Store, scratch: Path) -> None:
        self.versions: dict[str, str] = {}
        self._options = options
        self._store = store
        self._scratch = scratch
        self._output = scratch / "output"
        self._hosts: dict[tuple[str, Resources], Host] = {}

    def run(self, case: Case) -> CaseResult:
        with ExitStack() as services:
            return self._run(case, services)

    def _run(self, case: Case, services: ExitStack) -> CaseResult:
        outcomes = {contender.name: self._enter(contender) for contender in case.contenders}
        result = CaseResult(memory_mb=case.memory_mb, scale=self._options.scale, outcomes=outcomes)
        if all(outcome.skipped for outcome in outcomes.values()):
            return result
        try:
            inputs = self._inputs(case, self._options.scale * case.scale)
            services.enter_context(case.service(inputs, self._scratch))
        except Unavailable as reason:
            result.outcomes = {name: Outcome(skipped=str(reason)) for name in outcomes}
            return result
        files = [file for path in inputs for file in files_under(path)]
        result.input_bytes = sum(file.stat().st_size for file in files)

        referee = Referee(case, inputs, self._store)
        wanted = self._options.wants_another_round
        while turns := [each for each in case.contenders if wanted(case, outcomes[each.name])]:
            for contender in turns:
                self._take_turn(case, contender, inputs, result, referee)
        referee.rule(result)
        return result

    def close(self) -> None:
        while self._hosts:
            self._hosts.popitem()[1].close()

    def _enter(self, contender: Contender) -> Outcome:
        try:
            self.versions[contender.tool.name] = contender.tool.version()
        except Unavailable as reason:
            return Outcome(skipped=str(reason))
        return Outcome()

    def _inputs(self, case: Case, scale: float) -> list[Path]:
        return [make(self._store, scale) for make in case.inputs]

    def _take_turn(
        self,
        case: Case,
        contender: Contender,
        inputs: Sequence[Path],
        result: CaseResult,
        referee: Referee,
    ) -> None:
        outcome = result.outcomes[contender.name]
        kill_worker_after = None
        if contender.loses_worker_halfway:
            undisturbed = result.median(contender.tool.name)
            if undisturbed is None:
                outcome.skipped = f"needs the time of {contender.tool.name}"
                return
            kill_worker_after = undisturbed / 2
        if not case.keeps_engines:
            self.close()
        try:
            host = self._warm_host(case, contender)
            self._settle(inputs)
            # The host of a command only launches it, and is no part of its memory.
            sampler = memory.sampling(host.pid, count_root=not contender.tool.whole_process)
            with sampler if case.memory_mb else nullcontext([]) as samples:
                timing = host.time(contender.program, inputs, self._output, kill_worker_after)
        except ContenderFailed as failure:
            outcome.failed = str(failure)
            resources = Resources(self._options.cores, case.memory_mb, self._scratch)
            self._hosts.pop((contender.tool.name, resources)).close()
        else:
            outcome.seconds.append(timing.seconds)
            outcome.report = timing.report
            if samples:
                outcome.peak = max(outcome.peak or Footprint(), *samples)
            if not contender.is_floor:
                referee.take(contender.name, self._output)
        progress = outcome.failed or f"{outcome.seconds[-1]:.3f} s"
        print(f"{case.name}: {contender.name}: {progress}", file=sys.stderr)

    def _warm_host(self, case: Case, contender: Contender) -> Host:
        """Return a host whose engine has run this very program, if only on a small input."""
        tool = contender.tool
        resources = Resources(self._options.cores, case.memory_mb, self._scratch)
        if (tool.name, resources) not in self._hosts:
            self._hosts[tool.name, resources] = Host(tool, resources)
        host = self._hosts[tool.name, resources]
        if not tool.whole_process and contender not in host.warmed:
            is_first = all(each.name != contender.name for each in host.warmed)
            scale = case.first_warm_up_scale if is_first else WARM_UP_SCALE
            host.warmed.add(contender)
            small_inputs = self._inputs(case, self._options.scale * scale)
            self._clear_output()
            host.time(contender.program, small_inputs, self._output)
        return host

    def _settle(self, inputs: Sequence[Path]) -> None:
        """Give each turn the same start: input in the page cache, no earlier writes pending."""
        self._clear_output()
        for path in inputs:
            deque(chunks(files_under(path)), maxlen=0)
        os.sync()

    def _clear_output(self) -> None:
        if self._output.exists():
            shutil.rmtree(self._output)
