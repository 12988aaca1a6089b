"""All that is changed in Triton, once it has been imported."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import triton

from hipsmith.host.device.device import Device
from hipsmith.host.device.invocation import Invocation
from hipsmith.host.triton import cache, printing
from hipsmith.host.triton.autotune import Autotuning, Measure
from hipsmith.host.triton.compiler import Compiler
from hipsmith.host.triton.driver import Driver
from hipsmith.host.triton.sources import SUBMISSION, TRITON_FOLDER, name_files
from hipsmith.target import Target

_INTERPRETER = "triton.runtime.interpreter"
_EDITOR = re.compile(r"\b(?:sed|perl)\b.*\W-\w*i|\b(?:patch|cp|mv|rm|tee)\b|>\s*/(?!dev/)")
_MODULE = re.compile(r"/[\w./+-]+\.py\b")


def connect(
    device: Callable[[], Device],
    target: Target,
    renames: Sequence[Callable[[str], str]],
    measure: Measure,
) -> Autotuning:
    """This may run in the fork server, so the device is asked for only when it is needed."""

    def invocation() -> Invocation:
        return device().invocation

    def lasting_name(file: str) -> str:
        for rename in renames:
            file = rename(file)
        return SUBMISSION if file == str(invocation().submission) else file

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[0] == _INTERPRETER and triton.knobs.runtime.interpret:
            invocation().unsupported("TRITON_INTERPRET")
        # On the server such an edit ends with the job. Here it would stay for good.
        for file in _edited_by(event, arguments):
            if file.suffix == ".py" and file.resolve().is_relative_to(TRITON_FOLDER.resolve()):
                invocation().unsupported(f"an edit of Triton's own {file.name}")

    sys.addaudithook(audit)
    compiler = Compiler(invocation, name_files(lasting_name), target)
    Driver(device, target, compiler.assembly).install()
    autotuning = Autotuning(invocation, compiler, measure)
    printing.install(target)
    cache.install(lambda: invocation().submission, printing.sources())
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
