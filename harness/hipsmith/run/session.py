"""A session judges and times submissions, and keeps torch imported between them."""

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from hipsmith.debugger.snapshot import Probe, Snapshot
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import read_bytes
from hipsmith.results import CaseArgs, CaseResult, Record, Store, shape_of
from hipsmith.results.record import LogicRun, Phase
from hipsmith.rules import lint
from hipsmith.run import capacity, logic
from hipsmith.run.backends import selection
from hipsmith.run.backends.interface import Machine
from hipsmith.run.capabilities import AUTO, BACKENDS, EMU, GPU, Capabilities
from hipsmith.run.measuring import measure
from hipsmith.run.messages import Shapes, Start
from hipsmith.run.options import Options
from hipsmith.run.outcome import WorkerStopped
from hipsmith.run.process.client import ForkServer, Listener
from hipsmith.run.process.pool import Pool
from hipsmith.run.process.ssh import Remote
from hipsmith.run.trial import SOURCE_LIMIT, Trial
from hipsmith.workspace import Workspace

MOST_INTERLEAVED = 16  # each holds a GPU context and a flush buffer


def _ignore(_: object) -> None:
    pass


class Session:
    """Use it in a `with` block. Entering starts a process that imports torch in the meantime.

    `progress` is told each step's name, and `log` each line that a submission prints.
    """

    def __init__(
        self,
        workspace: Workspace,
        options: Options | None = None,
        *,
        progress: Callable[[str], None] = _ignore,
        log: Callable[[str], None] = _ignore,
        pool: Pool | None = None,
    ) -> None:
        self.workspace, self.options = workspace, options or Options()
        self.progress, self.log = progress, log
        self.profiles: list[Any] = []  # of the last submission that `bench` timed, case by case
        self._pool = pool or Pool.default
        self._servers: dict[tuple[Capabilities, int], ForkServer] = {}
        self._likely = selection.likely_backend(workspace, self.options.backend)
        self._no_gpu = None if self._likely.uses_gpu else "this machine has no GPU driver"
        self._remote: Remote | None = None
        if host := self.options.host:
            self._remote = self._pool.remote(host) if self._pool else Remote(host)

    def __enter__(self) -> Self:
        if self._remote is None:
            self._server(self._likely)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers. Using the session again starts new ones."""
        if self._remote and not self._pool:
            self._remote.close()
        while self._servers:
            _, server = self._servers.popitem()
            if self._pool:
                self._pool.release(server)
            else:
                server.close()

    def evaluate(
        self,
        path: Path,
        cases: Sequence[CaseArgs] | None = None,
        *,
        on_case: Callable[[CaseResult], None] = _ignore,
        in_a_hurry: bool = False,
    ) -> Record:
        """Lint a file and check it on `cases`: by default, all that the server would run.

        `in_a_hurry`, the first case waits only for its own kernel. If the whole file's build then
        fails or gives that kernel other bytes, the run starts over.
        """
        if self._remote:
            return self._elsewhere([path], cases, on_case=on_case)[0]
        workspace = self.workspace
        if cases is None:
            results = _pending(workspace.tests, "test") + _pending(workspace.scored_benchmarks)
        else:
            results = [
                CaseResult(args, None, "benchmark" if args in workspace.benchmarks else "test")
                for args in cases
            ]
        if not results:
            raise UsageError("there is no case to check; name one with --case")
        trial = Trial(workspace, path, results, strict=self.options.strict)
        self._begin([trial], may_leave_out=cases is None)
        runs_logic = trial.only_compiles and self.options.backend == AUTO
        if runs_logic and not logic.obstacle(trial.text):  # it gets ready while nvcc works
            self._server(EMU).prebuild(trial.path, trial.source)
        trial.in_a_hurry = in_a_hurry and bool(trial.backend and trial.backend.emulates)
        self._load(trial)
        # Each phase has a process of its own, so its cases run together.
        ordered = sorted(results, key=lambda case: case.phase != results[0].phase)
        for case in ordered:
            self._announce("checking", case, ordered)
            trial.check(case, timed=False)
            on_case(case)
            if trial.in_a_hurry and not trial.confirm():
                self.log("that verdict does not count: starting over with the whole file's build")
                return self.evaluate(path, cases, on_case=on_case)
        if self.options.sanitize and trial.backend and trial.backend.uses_gpu:
            self.progress("running compute-sanitizer")
            trial.run_sanitizer()
        if runs_logic and not trial.findings.errors:
            self._run_logic(trial)
        return trial.finish()

    def bench(
        self,
        paths: Sequence[Path],
        cases: Sequence[CaseArgs] | None = None,
        *,
        store: Store | None = None,
    ) -> list[Record]:
        """Lint, check and time files on `cases`: by default, the benchmarks that score.

        Each record goes to `store` as soon as it is complete. On a GPU, the files take turns.
        """
        if self._remote:
            return self._elsewhere(paths, cases, store=store)
        if self.options.ranked and not self._likely.uses_gpu:
            raise UsageError("--ranked needs a GPU; the emulator's estimate is the same either way")
        are_default = cases is None
        cases = self.workspace.scored_benchmarks if cases is None else cases
        if not cases:
            raise UsageError("there is no benchmark case to time; name one with --case")
        phase: Phase = "ranked" if self.options.ranked else "benchmark"
        trials = [
            Trial(self.workspace, path, _pending(cases, phase), strict=self.options.strict)
            for path in paths
        ]
        self._begin(trials, may_leave_out=are_default)
        on_gpu = [trial for trial in trials if trial.backend and trial.backend.uses_gpu]
        others = [trial for trial in trials if trial not in on_gpu]
        if self.options.ranked and (misfit := next((t for t in others if t.backend), None)):
            raise UsageError(f"--ranked needs a GPU that can run {misfit.path.name}")

        def keep(trial: Trial) -> None:
            self.profiles = trial.profiles
            _keep(trial.finish(), trial.source, store)

        def check(trial: Trial, doing: str) -> None:
            self._load(trial)
            for case in trial.record.cases:
                self._announce(f"{doing} {trial.path.stem}", case, trial.record.cases)
                trial.check(case, timed=trial not in on_gpu)

        with ThreadPoolExecutor(MOST_INTERLEAVED) as builders:
            list(builders.map(self._load, on_gpu))
        for trial in on_gpu:
            check(trial, "checking")
        measure(on_gpu, self.workspace.evaluator, self.options, self.progress)
        for trial in on_gpu:
            if self.options.profile:
                self.progress(f"profiling {trial.path.stem}")
                trial.profile()
            keep(trial)
        for trial in others:
            check(trial, "timing")
            keep(trial)
        return [trial.record for trial in trials]

    def screen(
        self, path: Path, calls: Sequence[tuple[CaseArgs, dict[str, int]]]
    ) -> list[float | None] | None:
        """Estimate one call on each case, with the given values in the file's globals.

        This is no verdict: nothing is sanitized, and the evaluator's later calls are left out. A
        call that fails has no time. The result is None if the file cannot be imported.
        """
        trial = Trial(self.workspace, path, _pending([case for case, _ in calls]))
        find_server = functools.partial(self._server, self._choose(trial, EMU.name))
        trial.assign(find_server().machine(), find_server)
        if not trial.load():
            return None
        return [
            trial.screen(case, settings)
            for case, (_, settings) in zip(trial.record.cases, calls, strict=True)
        ]

    def debug(self, path: Path, probe: Probe, case: CaseArgs | None = None) -> Snapshot:
        """Call a file once on the emulator, and show one line. By default, on the first case."""
        case = case or [*self.workspace.tests, *self.workspace.benchmarks][0]
        trial = Trial(self.workspace, path, _pending([case], "test"))
        self.progress("starting the worker")
        find_server = functools.partial(self._server, self._choose(trial, EMU.name))
        trial.assign(find_server().machine(), find_server)
        self._load(trial)
        self.progress(f"running {shape_of(case)}")
        return trial.debug(case, probe)

    def input_shapes(self, cases: Sequence[CaseArgs]) -> list[list[list[int]]]:
        """For each case, the shapes of the tensors that the task makes for it."""
        wanted = AUTO if self._remote else self.options.backend  # any machine can tell
        backend = selection.choose(self.workspace, "", "", wanted, self._find_gpu)
        server = self._server(backend)
        try:
            reply = server.ask(server.fork(b"", "test"), Shapes(cases))
        except WorkerStopped as stop:
            raise CannotJudgeError(f"the worker {stop}") from stop
        if reply.failure:
            raise CannotJudgeError(reply.failure.message)
        return reply.shapes

    def _run_logic(self, compiled: Trial) -> None:
        """Run the small cases of a file for an NVIDIA card on the emulator."""
        if obstacle := logic.obstacle(compiled.text):
            compiled.record.logic = LogicRun(stopped=obstacle)
            return
        cases = _pending(logic.small_cases(compiled.record.cases), "test")
        trial = Trial(self.workspace, compiled.path, cases)
        try:
            trial.assign(self._server(EMU).machine(), functools.partial(self._server, EMU))
        except CannotJudgeError as error:
            trial.cannot_judge(str(error))
        self.progress(f"building {trial.path.stem} for the emulator")
        trial.load()
        spent: list[float] = []  # the first case may include a compiler's time
        for case in cases:
            if trial.record.cannot_judge or sum(spent[1:]) > logic.SECONDS:
                break
            self._announce("emulating", case, cases)
            started = time.monotonic()
            trial.check(case, timed=False)
            spent.append(time.monotonic() - started)
        compiled.record.logic, findings = logic.conclude(trial.finish(), trial.text)
        compiled.findings.add(findings)

    def _elsewhere(
        self,
        paths: Sequence[Path],
        cases: Sequence[CaseArgs] | None,
        *,
        on_case: Callable[[CaseResult], None] | None = None,
        store: Store | None = None,
    ) -> list[Record]:
        assert self._remote is not None
        sources = [(path, read_bytes(path, limit=SOURCE_LIMIT)) for path in paths]
        listener = Listener(self.log, self.progress)
        done = self._remote.run(self.workspace, self.options, sources, cases, listener, on_case)
        self.profiles = done.profiles
        for record, (_, source) in zip(done.records, sources, strict=True):
            record.host = self.options.host
            _keep(record, source, store)
        return done.records

    def _begin(self, trials: list[Trial], *, may_leave_out: bool) -> None:
        """Lint each file and give it a back end. On a GPU, each gets a worker of its own."""
        self.progress("starting the worker")
        if trials and self._likely.emulates:
            self._server(self._likely).prebuild(trials[0].path, trials[0].source)
        for trial in trials:
            trial.findings.add(lint(trial.path, self.workspace))
        slots = iter(range(MOST_INTERLEAVED))
        for trial in trials:
            try:
                backend = self._choose(trial, self.options.backend)
                slot = next(slots, None) if backend.uses_gpu else 0
                if slot is None:
                    raise UsageError(f"at most {MOST_INTERLEAVED} submissions can share a GPU")
                self._server(backend, slot)
                machine = self._server(backend).machine()
                trial.assign(machine, functools.partial(self._server, backend, slot))
                large = capacity.too_large(self.workspace, [c.args for c in trial.record.cases])
                if large and may_leave_out and backend.emulates:
                    trial.leave_out(large, capacity.left_out(self.workspace, large))
            except CannotJudgeError as error:
                trial.cannot_judge(str(error))

    def _choose(self, trial: Trial, wanted: str) -> Capabilities:
        return selection.choose(self.workspace, trial.path.name, trial.text, wanted, self._find_gpu)

    def _find_gpu(self) -> Machine:
        if self._no_gpu is None:
            try:
                return self._server(GPU).machine()
            except CannotJudgeError as error:
                self._no_gpu = str(error)
        raise CannotJudgeError(self._no_gpu)

    def _server(self, backend: Capabilities, slot: int = 0) -> ForkServer:
        server = self._servers.get((backend, slot))
        if server is None or not server.is_alive:
            if server is not None:
                server.close()
            start = Start(self.workspace, dataclasses.replace(self.options, backend=backend.name))
            listener = Listener(lambda line: self.log(line), lambda step: self.progress(step))
            make = self._pool.acquire if self._pool else ForkServer
            server = self._servers[backend, slot] = make(start, listener)
        return server

    def _load(self, trial: Trial) -> None:
        self.progress(f"building {trial.path.stem}")
        trial.load()

    def _announce(self, doing: str, case: CaseResult, cases: list[CaseResult]) -> None:
        number = next(number for number, each in enumerate(cases, 1) if each is case)
        self.progress(f"{doing} {shape_of(case.args)} ({number} of {len(cases)})")


def _pending(cases: Sequence[CaseArgs], phase: Phase = "benchmark") -> list[CaseResult]:
    return [CaseResult(args, None, phase) for args in cases]


def _keep(record: Record, source: bytes, store: Store | None) -> None:
    if store is not None and record.backend in BACKENDS and BACKENDS[record.backend].runs_kernels:
        store.save(record, source)
