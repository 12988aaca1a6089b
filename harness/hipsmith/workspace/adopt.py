"""A workspace made from a problem folder of gpu-mode/reference-kernels."""

import ast
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from hipsmith.errors import UsageError
from hipsmith.files import read_bytes
from hipsmith.target import DEFAULT
from hipsmith.workspace.cases import read_cases
from hipsmith.workspace.config import TASK_KEYS, VERSION, read_workspace
from hipsmith.workspace.document import Node, load_document, parse_document
from hipsmith.workspace.layout import CONFIG_NAME
from hipsmith.workspace.starters import starter_files

MAX_FILE_BYTES = 16_000_000
DEFAULT_GPU = DEFAULT.name

_UPLOAD = "@SUBMISSION@"
_SETTINGS = (
    "ranking_by",
    "test_timeout",
    "benchmark_timeout",
    "ranked_timeout",
    "seed",
    "multi_gpu",
)


def adopt_task(path: Path, *, name: str | None = None, gpu: str | None = None) -> dict[str, bytes]:
    """The files of a workspace for the problem that a task.yml describes."""
    path = path / "task.yml" if path.is_dir() else path
    document = load_document(path)
    task = document.fields(("files",), TASK_KEYS)
    if "lang" in task and task["lang"].text() != "py":
        task["lang"].refuse("only a task whose lang is py can be adopted")
    files = _task_files(task, path.parent)
    if "reference.py" not in files:
        task["files"].refuse("there is no reference.py among these files")

    listing = _find_listing(path.resolve().parent)
    config: dict[str, Any] = {
        "version": VERSION,
        "name": path.resolve().parent.name,
        "gpu": DEFAULT_GPU,
    }
    config |= listing | {key: value for key, value in (("name", name), ("gpu", gpu)) if value}
    config |= _read_reference(files["reference.py"])
    config |= {key: read_cases(task[key]) for key in ("tests", "benchmarks") if key in task}
    config |= {key: task[key].scalar() for key in _SETTINGS if key in task and task[key].value}
    config["rules"] = yaml.safe_load(starter_files("minimal")[CONFIG_NAME])["rules"]
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    try:
        read_workspace(path.parent, parse_document(text, CONFIG_NAME))
    except UsageError as error:
        raise UsageError(error.message, file=str(path)) from None
    return files | {CONFIG_NAME: text.encode()}


def _task_files(task: dict[str, Node], folder: Path) -> dict[str, bytes]:
    """What the server puts beside a submission, and the task's starters under submissions/."""
    files = {}
    for item in task["files"].items():
        fields = item.fields(("name", "source"))
        name, source = fields["name"].text(), fields["source"].text()
        if not re.fullmatch(r"\w[\w.-]*", name):
            item.refuse(f"{name!r} is not a plain file name")
        if source != _UPLOAD:
            files[name] = read_bytes(folder / source, limit=MAX_FILE_BYTES)
    starters = task["templates"].mapping().values() if "templates" in task else ()
    for path in (folder / "submission.py", *(folder / node.text() for node in starters)):
        if path.is_file():
            files[f"submissions/{path.name}"] = read_bytes(path, limit=MAX_FILE_BYTES)
    return files


def _find_listing(problem: Path) -> dict[str, str]:
    """The name, GPU and deadline that a competition file in a folder above gives this problem."""
    for folder in problem.parents[:2]:
        for path in sorted(folder.glob("*.y*ml")):
            with suppress(UsageError, KeyError):  # some other YAML file
                for item in load_document(path).mapping()["problems"].items():
                    fields = item.mapping()
                    if folder / fields["directory"].text() == problem:
                        return _describe_listing(fields)
    return {}


def _describe_listing(fields: dict[str, Node]) -> dict[str, str]:
    gpus = [node.text() for node in fields["gpus"].items()] or [DEFAULT_GPU]
    listing = {
        "name": fields["name"].text(),
        "gpu": next((gpu for gpu in gpus if gpu.startswith("MI")), gpus[0]),
    }
    if "deadline" in fields and fields["deadline"].value:
        listing["deadline"] = fields["deadline"].text()
    return listing


def _read_reference(source: bytes) -> dict[str, Any]:
    """What reference.py's text shows: the inputs' names, which are outputs, and the tolerance."""
    try:
        module = ast.parse(source)
    except SyntaxError as error:
        raise UsageError(error.msg, file="reference.py", line=error.lineno) from None
    found: dict[str, Any] = {}
    for node in ast.walk(module):
        match node:
            case ast.FunctionDef("ref_kernel", ast.arguments(args=[ast.arg(data), *_])):
                found |= _inputs_and_outputs(node, data)
            case ast.Call(ast.Name("make_match_reference"), keywords=keywords):
                given = {
                    k.arg: k.value.value for k in keywords if isinstance(k.value, ast.Constant)
                }
                if given.keys() >= {"rtol", "atol"}:
                    found["tolerance"] = {"rtol": given["rtol"], "atol": given["atol"]}
    return found


def _inputs_and_outputs(function: ast.FunctionDef, data: str) -> dict[str, list[str]]:
    inputs: list[str] = []
    written = set()
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Name(source)) if source == data:
                inputs = [ast.unparse(name) for name in names]
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) | ast.keyword(
                "out", ast.Name(name)
            ):
                written.add(name)
            case ast.Return(ast.Name(name)):
                written.add(name)
            case ast.Attribute(ast.Name(name), method) if re.fullmatch(r"[a-z]+_", method):
                written.add(name)
    found = {"inputs": inputs, "outputs": [name for name in inputs if name in written]}
    return {key: names for key, names in found.items() if names}
