"""A template's glue: the task's Python, whose `launch` stub declares what the template gets."""

import ast
from dataclasses import dataclass
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.render.sources import name_source, read_source
from hipsmith.workspace import Workspace

DEFAULT_GLUE = "kernels/glue.py"

_KINDS = {
    "torch.Tensor": "tensor",
    "Tensor": "tensor",
    "int": "int",
    "float": "float",
    "ctypes.c_int64": "count",  # a number that no case names, so that no recipe can fix it
}


@dataclass(frozen=True)
class Glue:
    name: str  # its path in the workspace
    text: str
    imports: str  # what stands between the docstring and the stub
    signature: str  # the stub's `def`
    rest: str
    arguments: dict[str, str]  # name to "tensor", "int", "float" or "count"

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The arguments by which a recipe may choose a kernel."""
        return tuple(name for name, kind in self.arguments.items() if kind == "int")


NO_GLUE = Glue("", "", "", "", "", {})  # of a submission that is no recipe's


def load_glue(workspace: Workspace, path: Path) -> Glue:
    name = name_source(workspace, path)
    if not path.is_file():
        raise UsageError(
            "is missing. It passes the task's inputs to each template that names no other `glue`; "
            "`hipsmith init --task minimal DIR` writes one to start from",
            file=name,
        )
    text = read_source(path)
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise UsageError(error.msg, file=name, line=error.lineno) from None
    stub = next(
        (n for n in module.body if isinstance(n, ast.FunctionDef) and n.name == "launch"), None
    )
    if stub is None or stub.body[0].lineno == stub.lineno:
        raise UsageError("needs a `def launch(...):` with its body on the next line", file=name)
    lines = text.split("\n")
    start = module.body[0].end_lineno if ast.get_docstring(module) else 0
    return Glue(
        name=name,
        text=text,
        imports="\n".join(lines[start : stub.lineno - 1]).strip(),
        signature="\n".join(lines[stub.lineno - 1 : stub.body[0].lineno - 1]),
        rest="\n".join(lines[stub.end_lineno :]).strip(),
        arguments={argument.arg: _kind(argument, name) for argument in stub.args.args},
    )


def _kind(argument: ast.arg, file: str) -> str:
    annotation = ast.unparse(argument.annotation) if argument.annotation else ""
    if annotation not in _KINDS:
        message = f"annotate {argument.arg} as torch.Tensor, int, float or ctypes.c_int64"
        raise UsageError(message, file=file, line=argument.lineno)
    return _KINDS[annotation]
