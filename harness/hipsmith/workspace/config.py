"""leaderboard.yaml, found, read and validated."""

import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hipsmith.errors import UsageError
from hipsmith.target import Target, find_target
from hipsmith.workspace.cases import CaseArgs, parse_case, read_cases
from hipsmith.workspace.document import Node, load_document
from hipsmith.workspace.evaluator import Evaluator, read_evaluator
from hipsmith.workspace.layout import CONFIG_NAME

VERSION = 1
ENTRY_POINT = "custom_kernel"

# The keys of the server's task.yml. All are accepted; those that only the server uses are ignored.
TASK_KEYS = (
    *("files", "lang", "description", "config", "templates", "libraries", "gpus", "multi_gpu"),
    *("tests", "benchmarks", "test_timeout", "benchmark_timeout", "ranked_timeout"),
    *("ranking_by", "seed", "validation"),
)


@dataclass(frozen=True)
class Rules:
    """What one server refuses. A rule that is not set is not checked."""

    max_bytes: int | None = None
    max_compressed_bytes: int | None = None
    banned_words: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    polite_names: bool = False
    kernelguard: str | None = None  # the profile


@dataclass(frozen=True)
class Server:
    """What a submission finds on the server."""

    # The names in each module beside it. One with dots is imported from elsewhere.
    modules: dict[str, tuple[str, ...]] = field(default_factory=dict)
    paths: tuple[str, ...] = ()  # folders there, whose absence here is no submission's fault


@dataclass(frozen=True)
class Tolerance:
    """Locates the wrong elements of an output. The verdict is always check_implementation's."""

    rtol: float
    atol: float


@dataclass(frozen=True)
class Workspace:
    """A folder with leaderboard.yaml, and what that file says."""

    root: Path
    name: str
    gpu: str
    tests: list[CaseArgs] = field(default_factory=list)
    benchmarks: list[CaseArgs] = field(default_factory=list)
    description: str = ""
    deadline: datetime | None = None
    test_timeout: int = 180
    benchmark_timeout: int = 180
    ranked_timeout: int = 180
    ranking_by: str = "last"
    seed: int | None = None  # the global seed that the server mixes into each case's
    multi_gpu: bool = False
    input_names: tuple[str, ...] = ()
    outputs: tuple[int, ...] = ()  # indices of the inputs that a submission is meant to write
    tolerance: Tolerance | None = None
    rules: Rules = Rules()
    server: Server = field(default_factory=Server)
    functions: tuple[str, ...] = (ENTRY_POINT,)  # of a submission, that the evaluator calls
    evaluator: Evaluator = field(default_factory=Evaluator)
    memory_gib: dict[str, float] = field(default_factory=dict)  # by shape, to judge it on a CPU

    @classmethod
    def find(cls, explicit: Path | None = None) -> "Workspace":
        """Load the workspace at `explicit`, or else the nearest one from the current folder up."""
        if explicit is not None:
            folder = explicit.parent if explicit.name == CONFIG_NAME else explicit
            if not os.path.isfile(folder / CONFIG_NAME):
                raise UsageError(f"is not a workspace: it has no {CONFIG_NAME}", file=str(folder))
            return _load(folder.resolve())
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / CONFIG_NAME).is_file():
                return _load(folder)
        raise UsageError(
            f"no {CONFIG_NAME} in this folder or above it. "
            "Make a workspace with `hipsmith init DIR`, or name one with --workspace"
        )

    @property
    def cases(self) -> list[CaseArgs]:
        return self.tests + self.benchmarks

    @property
    def scored_benchmarks(self) -> list[CaseArgs]:
        """Those that the server runs."""
        return self.benchmarks[-1:] if self.ranking_by == "last" else self.benchmarks

    @property
    def target(self) -> Target | None:
        """The leaderboard's GPU, if it is one that we know."""
        return find_target(self.gpu)

    @property
    def architecture(self) -> str | None:
        """The instruction set of the leaderboard's GPU, if it is one that we know."""
        return self.target.architecture if self.target else None

    @property
    def submissions_dir(self) -> Path:
        return self.root / "submissions"

    @property
    def results_dir(self) -> Path:
        return self.root / ".hipsmith" / "results"

    def parse_case(self, text: str) -> CaseArgs:
        """Read `m=16,n=64,k=512`. The seed is optional."""
        return parse_case(text, self.cases)

    def relative(self, path: Path) -> str:
        """Name a file from the workspace's root if it lies inside, and else in full."""
        path = path.absolute()
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()


def _load(root: Path) -> Workspace:
    return read_workspace(root, load_document(root / CONFIG_NAME))


def read_workspace(root: Path, document: Node) -> Workspace:
    document.require_version(VERSION)
    nodes = document.fields(
        ("name", "gpu"), (*_READERS, "version", "inputs", "outputs", *TASK_KEYS)
    )
    values: dict[str, Any] = {
        key: _READERS[key](node)
        for key, node in nodes.items()
        if key in _READERS and node.value is not None
    }
    names = _texts(nodes["inputs"]) if "inputs" in nodes else ()
    outputs = nodes["outputs"].items() if "outputs" in nodes else []
    workspace = Workspace(
        root,
        _word(nodes["name"]),
        _word(nodes["gpu"]),
        input_names=names,
        outputs=tuple(_input_index(node, names) for node in outputs),
        **values,
    )
    if not workspace.cases:
        document.refuse("lists no case under tests or benchmarks")
    return workspace


def _word(node: Node) -> str:
    """A name that is safe in a directive, on a command line and in generated source."""
    if not re.fullmatch(r"\w[\w.+-]*", node.text()):
        node.refuse(f"{node.label} may hold only letters, digits and _.+-, not {node.text()!r}")
    return node.text()


def _texts(node: Node) -> tuple[str, ...]:
    return tuple(item.text() for item in node.items())


def _input_index(node: Node, names: tuple[str, ...]) -> int:
    if node.text() in names:
        return names.index(node.text())
    if not node.text().isdecimal() or (names and node.integer() >= len(names)):
        node.refuse(f"output {node.text()!r} is neither a name under inputs nor an index of one")
    return node.integer()


def _deadline(node: Node) -> datetime:
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=\d:)", " 0", node.text().removesuffix(" UTC")))
    except ValueError:
        node.refuse(f"deadline must look like 2026-04-07 07:59, not {node.text()!r}")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _positive(node: Node) -> int:
    return node.integer(1)


def _tolerance(node: Node) -> Tolerance:
    return Tolerance(**{key: item.number() for key, item in node.fields(("rtol", "atol")).items()})


def _rules(node: Node) -> Rules:
    readers: dict[str, Any] = {
        "max_bytes": _positive,
        "max_compressed_bytes": _positive,
        "banned_words": _texts,
        "suffixes": _texts,
        "polite_names": Node.boolean,
        "kernelguard": lambda item: item.choice(("default", "strict", "generic", "sol-execbench")),
    }
    return Rules(**{key: readers[key](item) for key, item in node.fields((), readers).items()})


def _server(node: Node) -> Server:
    nodes = node.fields((), ("modules", "paths"))
    modules = nodes["modules"].mapping() if "modules" in nodes else {}
    names = {module: _texts(item) for module, item in modules.items()}
    return Server(names, _texts(nodes["paths"]) if "paths" in nodes else ())


_READERS: dict[str, Any] = {
    "tests": read_cases,
    "benchmarks": read_cases,
    "description": Node.text,
    "deadline": _deadline,
    "test_timeout": _positive,
    "benchmark_timeout": _positive,
    "ranked_timeout": _positive,
    "ranking_by": lambda node: node.choice(("last", "mean", "geom")),
    "seed": lambda node: node.integer(maximum=2**63 - 1),
    "multi_gpu": Node.boolean,
    "tolerance": _tolerance,
    "rules": _rules,
    "server": _server,
    "functions": _texts,
    "evaluator": read_evaluator,
    "memory_gib": lambda node: {shape: item.number() for shape, item in node.mapping().items()},
}
