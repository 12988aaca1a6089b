"""All that is changed in Triton, once it has been imported."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import triton

from hipsmith.host.device.device import Device
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.triton import printing
from hipsmith.host.triton.autotune import Autotuning, Measure
from hipsmith.host.triton.cache import KernelCache
from hipsmith.host.triton.compiler import Compiler
from hipsmith.host.triton.driver import Driver
from hipsmith.host.triton.sources import SUBMISSION, TRITON_FOLDER, name_files

_INTERPRETER = "triton.runtime.interpreter"
_EDITOR = re.compile(r"\b(?:sed|perl)\b.*\W-\w*i|\b(?:patch|cp|mv|rm|tee)\b|>\s*/(?!dev/)")
_MODULE = re.compile(r"/[\w./+-]+\.py\b")


def connect(
    patches: Patches, device: Device, renames: Sequence[Callable[[str], str]], measure: Measure
) -> Autotuning:
    def lasting_name(file: str) -> str:
        for rename in renames:
            file = rename(file)
        return SUBMISSION if file == str(device.invocation.submission) else file

    def refuse_interpreter(_: str, arguments: tuple[Any, ...]) -> None:
        if arguments[0] == _INTERPRETER and triton.knobs.runtime.interpret:
            device.invocation.unsupported("TRITON_INTERPRET")

    def refuse_edits(event: str, arguments: tuple[Any, ...]) -> None:
        """On the server such an edit ends with the job. Here it would stay for good."""
        for file in _edited_by(event, arguments):
            if file.suffix == ".py" and file.resolve().is_relative_to(TRITON_FOLDER.resolve()):
                device.invocation.unsupported(f"an edit of Triton's own {file.name}")

    patches.audit(["import"], refuse_interpreter)
    patches.audit(["open", "os.remove", "os.rename", "os.system", "subprocess.Popen"], refuse_edits)
    cache = KernelCache(lambda: device.invocation.submission, printing.sources())
    starts = name_files(patches, lasting_name)
    compiler = Compiler(patches, lambda: device.invocation, cache, starts, device.target)
    Driver(device, compiler.assembly).install(patches)
    autotuning = Autotuning(patches, device, compiler, measure)
    printing.install(patches, device.target)
    cache.install(patches)
    return autotuning


def _edited_by(event: str, arguments: tuple[Any, ...]) -> Iterable[Path]:
    """The files that an audit event may change."""
    if event == "os.remove" or (event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY):
        return [Path(str(arguments[0]))]
    if event == "os.rename":
        return [Path(str(each)) for each in arguments[:2]]
    if event in ("os.system", "subprocess.Popen"):
        command = str(arguments[event == "subprocess.Popen"])
        return map(Path, _MODULE.findall(command) if _EDITOR.search(command) else ())
    return ()
