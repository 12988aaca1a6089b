"""Inside the worker: what follows a wrong output. Nothing here can change a verdict."""

import io
import re
import runpy
import types
from pathlib import Path
from typing import Any

import torch

from hipsmith.files import write_atomically
from hipsmith.mismatch.comparison import USUAL_TOLERANCE, Comparison, compare
from hipsmith.mismatch.inputs import NamedInputs, named_tensors
from hipsmith.mismatch.verdict import Mismatch
from hipsmith.results import CaseArgs, Finding
from hipsmith.run.backends.interface import Backend, Call, definition_line
from hipsmith.run.options import Options
from hipsmith.run.outcome import describe_exception, line_in
from hipsmith.tensors import tensors_in
from hipsmith.workspace import Workspace, format_case

HOOK = "dependencies.py"
MOST_ELEMENTS = 2**24  # of an output; the search takes about 60 bytes for each


class Explainer:
    def __init__(self, workspace: Workspace, options: Options, backend: Backend) -> None:
        self._workspace, self._options, self._backend = workspace, options, backend
        self._explained: set[frozenset[str]] = set()

    def dump(self, args: CaseArgs, inputs: Any, output: Any, expected: Any) -> None:
        if self._options.dump is None:
            return
        saved = {
            "inputs": _copies(named_tensors(inputs, self._workspace.input_names)),
            "output": _copies(output),
            "expected": _copies(expected),
        }
        torch.save(saved, file := io.BytesIO())
        name = re.sub(r"[^\w=,.-]", "_", format_case(args))
        write_atomically(self._options.dump / f"{name}.pt", file.getvalue())

    def explain(
        self, path: Path, call: Call, data: Any, inputs: Any, expected: Any
    ) -> list[Finding]:
        """`data` is what the call was given, and `inputs` an untouched copy.

        One bug fails many cases alike, so each set of kernels is explained once.
        """
        kernels = frozenset(call.kernels)
        if not self._options.explain or expected is None or kernels in self._explained:
            return []
        try:
            compared = compare(call.output, expected, self._workspace.tolerance or USUAL_TOLERANCE)
        except RuntimeError:  # a dtype that torch cannot convert
            return []
        wrong = [
            (n, each) for n, each in enumerate(compared) if isinstance(each, str) or each.count
        ]
        if not wrong:
            return []
        self._explained.add(kernels)
        (output, comparison), place = wrong[0], (str(path), definition_line())
        if isinstance(comparison, str):
            return [Finding("mismatch", "error", comparison, *place)]
        if comparison.wrong.size > MOST_ELEMENTS:
            message = f"the output is wrong, and its cause is sought only up to {MOST_ELEMENTS:,}"
            return [
                Finding("mismatch", "error", f"{message} elements", *place, "try a smaller case")
            ]

        def weigh(comparison: Comparison, hook: types.ModuleType | None) -> Finding:
            given = NamedInputs(data, named_tensors(data, self._workspace.input_names), hook)
            if (emulator := self._backend.emulator()) is None:
                return Mismatch(comparison, output, given).finding(*place)
            from hipsmith.mismatch.perturbation import Rerun
            from hipsmith.mismatch.tracer import Tracer

            rerun = Rerun(emulator, given, inputs, output, comparison.got)
            tracer = Tracer(rerun) if kernels else None
            return Mismatch(comparison, output, given, rerun, tracer).finding(*place)

        hook = self._workspace.root / HOOK
        try:
            return [weigh(comparison, _load(hook))]
        except Exception as error:
            line = line_in(error, hook)
            message = f"the wrong output could not be traced: {describe_exception(error)}"
            plain = Mismatch(comparison, output, NamedInputs(data, {}, None)).finding(*place)
            return [
                plain,
                Finding("environment", "warning", message, str(hook) if line else None, line),
            ]


def _load(path: Path) -> types.ModuleType | None:
    if not path.is_file():
        return None
    module = types.ModuleType(path.stem)
    vars(module).update(runpy.run_path(str(path)))
    return module


def _copies(data: Any) -> Any:
    """On the CPU, and without the rest of any storage that they view."""
    if isinstance(data, dict):
        return {name: _copies(each) for name, each in data.items()}
    copies = [each.detach().to("cpu", copy=True) for each in tensors_in(data)]
    return copies[0] if isinstance(data, torch.Tensor) else copies
