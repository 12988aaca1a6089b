"""From a task.yml to the files of a workspace."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from hipsmith.adopt import scaffold
from hipsmith.adopt.arguments import derive_signature
from hipsmith.adopt.evaluator import other_functions, read_evaluator
from hipsmith.adopt.listing import find_listing
from hipsmith.adopt.reference import find_function, parse_module, read_inputs, read_tolerance
from hipsmith.adopt.survey import CaseSurvey, survey_cases
from hipsmith.errors import UsageError
from hipsmith.files import read_bytes
from hipsmith.results import shape_of
from hipsmith.rules.job_size import room_beside
from hipsmith.starters import library_files, stand_ins_for, starter_files
from hipsmith.target import DEFAULT, GIB
from hipsmith.workspace import CONFIG_NAME, Workspace
from hipsmith.workspace.cases import read_cases
from hipsmith.workspace.config import TASK_KEYS, VERSION, read_workspace
from hipsmith.workspace.document import Node, load_document, parse_document

MAX_FILE_BYTES = 16_000_000

_UPLOAD = "@SUBMISSION@"
_MEMORY = "memory_gib"
_SETTINGS = ("ranking_by", "test_timeout", "benchmark_timeout", "ranked_timeout", "seed")


@dataclass
class Adoption:
    files: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def adopt_task(path: Path, *, name: str | None = None, gpu: str | None = None) -> Adoption:
    """A workspace for the problem that a task.yml describes. This runs its reference.py."""
    path = path / "task.yml" if path.is_dir() else path
    adoption = Adoption()
    task = _known_fields(load_document(path), ("files",), TASK_KEYS, adoption)
    if "lang" in task and task["lang"].text() != "py":
        task["lang"].refuse("only a task whose lang is py can be adopted")
    files = adoption.files = _task_files(task, path.parent, adoption)
    shipped = [data.decode(errors="replace") for file, data in files.items() if "/" not in file]
    if "reference.py" not in files:
        task["files"].refuse("there is no reference.py among these files")
    files |= stand_ins_for(data for file, data in files.items() if file.endswith(".py"))

    config = _describe_board(task, path.resolve().parent)
    config |= {key: value for key, value in (("name", name), ("gpu", gpu)) if value}
    workspace = _validated(config, path)
    modules = {"reference.py": parse_module(files["reference.py"], "reference.py")}
    for file in files:
        with suppress(UsageError):  # a starter may be a sketch
            if file.endswith(".py") and not file.startswith("stand_ins/"):
                modules[file] = parse_module(files[file], file)

    config |= _describe_inputs(workspace, modules, path.resolve().parent.name, adoption)
    if tolerance := read_tolerance(modules["reference.py"]):
        config["tolerance"] = tolerance
    main = task["config"].mapping().get("main") if "config" in task else None
    if main and main.text() in modules:
        starter = modules.get("submissions/submission.py", ast.Module([], []))
        config["functions"] = other_functions(modules[main.text()], starter)
        config["evaluator"], doubt = read_evaluator(modules, main.text())
        if doubt:
            adoption.warnings.append(f"{doubt}, so `bench` on a GPU will differ from it")
    config["rules"] = yaml.safe_load(starter_files("minimal")[CONFIG_NAME])["rules"]
    config["rules"]["max_compressed_bytes"] = max(room_beside([shipped, workspace.cases]), 1)
    _validated(config, path)
    files[CONFIG_NAME] = _dump(config).encode()
    return adoption


def _known_fields(
    node: Node, required: tuple[str, ...], optional: tuple[str, ...], adoption: Adoption
) -> dict[str, Node]:
    """The server gains keys from round to round."""
    known = {
        key: item for key, item in node.mapping().items() if key.lower() in required + optional
    }
    for key, item in node.mapping().items():
        if key not in known:
            adoption.warnings.append(f"{item.file}:{item.line}: the unknown key {key!r} is ignored")
    return Node(known, node.file, node.line, node.label).fields(required, optional)


def _task_files(task: dict[str, Node], folder: Path, adoption: Adoption) -> dict[str, bytes]:
    """What the server puts beside a submission, and the task's starters under submissions/."""
    files = {}
    for item in task["files"].items():
        fields = _known_fields(item, ("name", "source"), (), adoption)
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


def _describe_board(task: dict[str, Node], folder: Path) -> dict[str, Any]:
    gpus = [node.text() for node in task["gpus"].items()] if "gpus" in task else []
    config = {"version": VERSION, "name": folder.name, "gpu": [*gpus, DEFAULT.name][0]}
    config |= find_listing(folder)
    config |= {key: read_cases(task[key]) for key in ("tests", "benchmarks") if key in task}
    settings = (key for key in (*_SETTINGS, "multi_gpu") if key in task and task[key].value)
    return config | {key: task[key].scalar() for key in settings}


def _describe_inputs(
    workspace: Workspace, modules: dict[str, ast.Module], folder_name: str, adoption: Adoption
) -> dict[str, Any]:
    """The keys that tell of the inputs. Kernels that take them are added to the files."""
    reference = find_function(modules["reference.py"], "ref_kernel")
    starters = (module for file, module in modules.items() if file.startswith("submissions/"))
    inputs = read_inputs([reference, *(find_function(each, "custom_kernel") for each in starters)])
    surveys = _survey(workspace, adoption)
    for path in (path for survey in surveys for path in survey.written):
        if item := re.match(r"\[(\d+)\]|$", path):
            inputs.written.add(int(item[1] or 0))

    usable = [survey for survey in surveys if not survey.failure]
    if (target := workspace.target) is None:
        adoption.warnings.append(f"{workspace.gpu} is no GPU that hipsmith knows; see --gpu")
    else:
        kernels = scaffold.shipped_kernels((workspace.name, folder_name), target)
        if usable and kernels.keys().isdisjoint(scaffold.STARTER_FILES):
            signature = derive_signature(usable, inputs.names, inputs.written)
            if signature:
                kernels |= scaffold.generate_kernels(
                    signature, target, has_reference=bool(reference)
                )
        adoption.files |= library_files(target) | kernels

    names = dict(enumerate(inputs.names))
    large = (
        survey for survey in surveys if survey.memory_bytes >= GIB and target and target.emulated
    )
    return {
        "inputs": inputs.names,
        "outputs": [names.get(index, index) for index in sorted(inputs.written)],
        _MEMORY: {shape_of(each.args): round(each.memory_bytes / GIB, 1) for each in large},
    }


def _survey(workspace: Workspace, adoption: Adoption) -> list[CaseSurvey]:
    if workspace.multi_gpu:
        adoption.warnings.append("this task runs on several GPUs, and hipsmith drives only one")
        return []
    cases = list({shape_of(case): case for case in workspace.cases}.values())
    surveys = survey_cases(adoption.files, cases, workspace.gpu)
    if all(survey.failure for survey in surveys):
        adoption.warnings.append(
            f"a dry run of reference.py failed, so its inputs are unknown: {surveys[0].failure}"
        )
    return surveys


def _dump(config: dict[str, Any]) -> str:
    """Lists of names and single cases each stay on a line."""
    return "".join(
        yaml.safe_dump(
            {key: value},
            sort_keys=False,
            default_flow_style=None if isinstance(value, list | dict) and key != _MEMORY else False,
            allow_unicode=True,
            width=1000,
        )
        for key, value in config.items()
        if value not in ([], {})
    )


def _validated(config: dict[str, Any], task_path: Path) -> Workspace:
    try:
        return read_workspace(task_path.parent, parse_document(_dump(config), CONFIG_NAME))
    except UsageError as error:
        raise UsageError(error.message, file=str(task_path)) from None
