"""The `hipcc` that a submission finds on its PATH. It runs as a program of its own."""

import pickle
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build.artifacts import Artifacts
from hipsmith.host.build.flags import WITH_VALUE, for_hipcc
from hipsmith.host.build.places import Origin
from hipsmith.host.build.sources import Build, Unit, build, link
from hipsmith.target import Target
from hipsmith.toolchain import Clang

_SOURCES = (".hip", ".cu", ".cpp", ".cc", ".cxx")
_DEVICE_ONLY = ("--genco", "--cuda-device-only", "--offload-device-only")
_NO_BINARY = ("-S", "-E", "-emit-llvm", "-fsyntax-only")
_ABOUT_OUTPUT = (*_DEVICE_ONLY, "-c", "--hip-link", "--no-gpu-bundle-output")


@dataclass(frozen=True)
class Hipcc:
    origin: Origin
    clang: Clang
    target: Target
    artifacts: Artifacts

    def install(self) -> Path:
        """Write the program, and return its path."""
        program = self.artifacts.folder / "bin" / "hipcc"
        program.parent.mkdir()
        program.with_suffix(".pickle").write_bytes(pickle.dumps(self))
        start = (
            f"import sys; sys.path.insert(0, {str(Path(__file__).parents[3])!r}); "
            f"from {__name__} import main; main()"
        )
        command = shlex.join([sys.executable, "-P", "-c", start, f"{program}.pickle"])
        program.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o700)
        return program

    def failure(self) -> HipsmithError | None:
        """Why a run of it failed. As with any build, that decides the verdict."""
        return pickle.loads(self._failure.read_bytes()) if self._failure.exists() else None

    def run(self, words: Sequence[str]) -> int:
        try:
            self._run(_Command.parse(for_hipcc(words)))
        except HipsmithError as error:
            sys.stderr.write(f"hipcc: {error}\n")
            kind = SubmissionError if isinstance(error, SubmissionError) else CannotJudgeError
            plain = kind(error.message, file=error.file or str(self.origin.path), line=error.line)
            self._failure.write_bytes(pickle.dumps(self.failure() or plain))
            return 1
        return 0

    @property
    def _failure(self) -> Path:
        return self.artifacts.folder / "failure.pickle"

    def _run(self, command: "_Command") -> None:
        if "--version" in command.flags:
            version = self.target.software.rocm if self.target.software else "unknown"
            sys.stdout.write(f"HIP version: {version}\n{self.clang.version}\n")
            return
        is_device_only = bool(set(_DEVICE_ONLY) & set(command.flags))
        is_library = "-shared" in command.flags and "-c" not in command.flags
        if set(_NO_BINARY) & set(command.flags) or not (
            is_device_only or is_library or "-c" in command.flags
        ):
            raise CannotJudgeError(
                "hipcc can make only a library, an object file or a code object here"
            )
        if not command.inputs:
            raise SubmissionError("hipcc was given no input files")
        if not is_library and (len(command.inputs) > 1 or not command.sources):
            raise CannotJudgeError("hipcc takes one source file here, unless it makes a library")

        built = build(
            command.units(), self.origin, self.clang, self.target, for_host=not is_device_only
        )
        output = command.output or Path("a.out" if is_library else f"{command.inputs[0].stem}.o")
        if is_device_only:
            made = self.artifacts.add(
                built.code_object(self.target).code_object, output.name, built
            )
        elif is_library:
            whole = _joined([built, *map(self._object, command.objects)])
            made = self.artifacts.add_host_code(link(whole, self.origin), output.name, whole)
        else:
            made = self.artifacts.add_host_code(built.objects[0], output.name, built)
        _point(output, made)

    def _object(self, path: Path) -> Build:
        if (built := self.artifacts.find(_read(path))) is None:
            raise CannotJudgeError(f"hipcc here cannot link {path}, which it did not make")
        return built


@dataclass
class _Command:
    flags: list[str] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)
    output: Path | None = None

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "_Command":
        command, words = cls(), iter(arguments)
        for word in words:
            if re.fullmatch(r"-o(?!pt|bjc).*", word):
                command.output = Path(word[2:] or next(words, ""))
            elif word in ("-L", "-l", "-Xlinker", "-rpath"):
                next(words, "")
            elif word in WITH_VALUE:
                command.flags += [word, next(words, "")]
            elif word.startswith("-") and word != "-":
                command.flags.append("-shared" if word == "--shared" else word)
            else:
                command.inputs.append(Path("/dev/stdin" if word == "-" else word))
        return command

    @property
    def sources(self) -> list[Path]:
        names_language = bool({"-x", "-xhip"} & set(self.flags))
        return [
            each
            for each in self.inputs
            if each.suffix in _SOURCES or (names_language and each.suffix != ".o")
        ]

    @property
    def objects(self) -> list[Path]:
        return [each for each in self.inputs if each not in self.sources]

    def units(self) -> list[Unit]:
        flags = [each for each in self.flags if each not in _ABOUT_OUTPUT]
        units = []
        for path in self.sources:
            data = _read(path)
            if b"PYBIND11_MODULE" in data:
                raise CannotJudgeError(
                    "hipcc cannot make a Python module here, but load_inline can"
                )
            # A temporary file's own name would make each run's build new to the cache.
            text = data.decode(errors="replace")
            units.append(Unit("source.hip", text, True, [f"-iquote{path.parent}", *flags]))
        return units


def main() -> None:
    hipcc: Hipcc = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.exit(hipcc.run(sys.argv[2:]))


def _joined(builds: Sequence[Build]) -> Build:
    return Build(
        [path for each in builds for path in each.objects],
        [ir for each in builds for ir in each.device_ir],
    )


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SubmissionError(f"hipcc cannot read {path}: {error.strerror}") from None


def _point(output: Path, made: Path) -> None:
    """The link dangles once the run ends. So, as on the server, no run finds an earlier one's."""
    if output.is_char_device():  # /dev/null
        output.write_bytes(made.read_bytes())
        return
    try:
        output.unlink(missing_ok=True)
        output.symlink_to(made)
    except OSError as error:
        raise CannotJudgeError(f"hipcc cannot write {output}: {error.strerror}") from None
