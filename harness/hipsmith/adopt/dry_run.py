"""The process behind `survey`. It runs the task in its folder on tensors that hold no values."""

import contextlib
import dataclasses
import importlib
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from hipsmith.adopt.survey import CaseSurvey, Layout
from hipsmith.host import STAND_INS
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.meta import DryRun, pretend_gpu
from hipsmith.target import DEFAULT, find_target
from hipsmith.workspace import CaseArgs


def main(result: Path) -> None:
    cases, gpu = pickle.load(sys.stdin.buffer)
    patches = Patches()  # they last only as long as this does
    pretend_gpu(find_target(gpu) or DEFAULT, patches)
    sys.path[:0] = [str(Path.cwd()), str(Path.cwd() / STAND_INS)]
    with DryRun():
        reference = importlib.import_module("reference")
    result.write_bytes(pickle.dumps([_survey(reference, args) for args in cases]))


def _survey(reference: types.ModuleType, args: CaseArgs) -> CaseSurvey:
    survey = CaseSurvey(args)
    with torch.device("meta"), DryRun() as run:  # also what it would first make on the CPU
        try:
            data = reference.generate_input(**args)
        except Exception as error:
            survey.failure = f"{type(error).__name__}: {error}".partition("\n")[0]
            survey.memory_bytes = run.peak_bytes
            return survey
        tensors = {path: each for path, each in _leaves(data) if isinstance(each, torch.Tensor)}
        survey.inputs = _describe(data)
        survey.empty = {path for path, each in tensors.items() if run.is_unwritten(each)}
        versions = {path: each._version for path, each in tensors.items()}
        with contextlib.suppress(Exception):  # a reference may need values, or a GPU's library
            survey.outputs = _describe(reference.ref_kernel(data))
        changed = {path for path in tensors if tensors[path]._version != versions[path]}
        survey.written = survey.empty | changed
    # The inputs are mapped. Of those that are written to, the call and the check have a copy each.
    survey.memory_bytes = run.peak_bytes + 2 * sum(tensors[each].nbytes for each in survey.written)
    return survey


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        steps = {f"[{key!r}]": item for key, item in value.items() if type(key) in (int, str)}
    elif isinstance(value, tuple | list):
        steps = {f"[{index}]": item for index, item in enumerate(value)}
    elif dataclasses.is_dataclass(value):
        steps = {f".{each.name}": getattr(value, each.name) for each in dataclasses.fields(value)}
    else:
        yield path, value
        return
    for step, item in steps.items():
        yield from _leaves(item, path + step)


def _describe(value: Any) -> dict[str, Layout | int | float]:
    described: dict[str, Layout | int | float] = {}
    for path, leaf in _leaves(value):
        if isinstance(leaf, torch.Tensor):
            dtype = str(leaf.dtype).removeprefix("torch.")
            described[path] = Layout(tuple(leaf.shape), dtype, leaf.is_contiguous())
        elif type(leaf) in (int, float):
            described[path] = leaf
    return described


if __name__ == "__main__":
    main(Path(sys.argv[1]))
