"""kernels/glue.py: the task's own Python, whose `launch` stub declares what a template receives."""

import ast
from dataclasses import dataclass

from hipsmith.errors import UsageError
from hipsmith.render.sources import read_source
from hipsmith.workspace import Workspace

GLUE_NAME = "kernels/glue.py"

_KINDS = {
    "torch.Tensor": "tensor",
    "Tensor": "tensor",
    "int": "int",
    "float": "float",
    "ctypes.c_int64": "count",  # a number that no case names, so that no recipe can fix it
}


@dataclass(frozen=True)
class Glue:
    text: str
    imports: str  # what stands between the docstring and the stub
    signature: str  # the stub's `def`
    rest: str
    arguments: dict[str, str]  # name to "tensor", "int", "float" or "count"

    @property
    def dimensions(self) -> tuple[str, ...]:
        """The arguments by which a recipe may choose a kernel."""
        return tuple(name for name, kind in self.arguments.items() if kind == "int")


def load_glue(workspace: Workspace) -> Glue:
    path = workspace.root / GLUE_NAME
    if not path.is_file():
        raise UsageError(
            "is missing. Recipes need it to pass the task's inputs to a template; "
            "`hipsmith init --task minimal DIR` writes one to start from",
            file=GLUE_NAME,
        )
    text = read_source(path)
    try:
        module = ast.parse(text)
    except SyntaxError as error:
        raise UsageError(error.msg, file=GLUE_NAME, line=error.lineno) from None
    stub = next(
        (n for n in module.body if isinstance(n, ast.FunctionDef) and n.name == "launch"), None
    )
    if stub is None or stub.body[0].lineno == stub.lineno:
        raise UsageError(
            "needs a `def launch(...):` with its body on the next line", file=GLUE_NAME
        )
    lines = text.split("\n")
    start = module.body[0].end_lineno if ast.get_docstring(module) else 0
    return Glue(
        text=text,
        imports="\n".join(lines[start : stub.lineno - 1]).strip(),
        signature="\n".join(lines[stub.lineno - 1 : stub.body[0].lineno - 1]),
        rest="\n".join(lines[stub.end_lineno :]).strip(),
        arguments={argument.arg: _kind(argument) for argument in stub.args.args},
    )


def _kind(argument: ast.arg) -> str:
    annotation = ast.unparse(argument.annotation) if argument.annotation else ""
    if annotation not in _KINDS:
        message = f"annotate {argument.arg} as torch.Tensor, int, float or ctypes.c_int64"
        raise UsageError(message, file=GLUE_NAME, line=argument.lineno)
    return _KINDS[annotation]
