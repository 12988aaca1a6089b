"""All that is changed in Triton, once it has been imported."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hipsmith.host.activity import Activity
from hipsmith.host.device import Device
from hipsmith.host.triton import cache, printing
from hipsmith.host.triton.autotune import Autotuning, Measure
from hipsmith.host.triton.compiler import Compiler
from hipsmith.host.triton.driver import Driver
from hipsmith.host.triton.sources import SUBMISSION, TRITON_FOLDER, name_files
from hipsmith.target import Target


def connect(
    device: Callable[[], Device],
    target: Target,
    renames: Sequence[Callable[[str], str]],
    measure: Measure,
) -> Autotuning:
    """This may run in the fork server, so the device is asked for only when it is needed."""

    def activity() -> Activity:
        return device().activity

    def lasting_name(file: str) -> str:
        for rename in renames:
            file = rename(file)
        return SUBMISSION if file == str(activity().submission) else file

    def refuse_edits(event: str, arguments: tuple[Any, ...]) -> None:
        """On the server such an edit ends with the job. Here it would stay for good."""
        if event == "open" and arguments[2] & os.O_ACCMODE != os.O_RDONLY:
            file = Path(str(arguments[0]))
            if file.suffix == ".py" and file.is_relative_to(TRITON_FOLDER):
                activity().lack(f"an edit of Triton's own {file.name}")

    sys.addaudithook(refuse_edits)
    compiler = Compiler(activity, name_files(lasting_name), target)
    Driver(device, target, compiler.assembly).install()
    autotuning = Autotuning(activity, compiler, measure)
    printing.install(target)
    cache.install(lambda: activity().submission, printing.sources())
    return autotuning
