"""The text of a submission file."""

import json
import string
from collections import Counter

from hipsmith.errors import SubmissionError
from hipsmith.render.dispatch import generate_dispatch
from hipsmith.render.index import names_outside_strings
from hipsmith.render.recipe import Recipe
from hipsmith.render.seal import UNSEALED, digest, seal
from hipsmith.render.sources import Amalgam, name_source
from hipsmith.render.switches import can_fold, names_in
from hipsmith.target import AMD, ARCHITECTURES, Target
from hipsmith.workspace import Workspace

_CTYPES = {
    "tensor": "ctypes.c_void_p",
    "int": "ctypes.c_int",
    "float": "ctypes.c_float",
    "count": "ctypes.c_int64",
}

_FILE = string.Template("""\
$header
# hipsmith target: $target
$checksum

import ctypes
import os

from torch.utils.cpp_extension import load_inline

$imports

SOURCE = $source

# Without torch's headers the build takes seconds instead of a minute.
os.environ["$variable"] = "$architecture"
library_path = load_inline(
    name="$module",
    cpp_sources="",
    cuda_sources=SOURCE,
    extra_cuda_cflags=[
$flags
    ],
    no_implicit_headers=True,
    is_python_module=False,
)
dispatch = ctypes.CDLL(library_path).dispatch
dispatch.restype = ctypes.c_char_p
dispatch.argtypes = [
$types
]


$signature
    failure = dispatch($arguments)
    if failure:
        raise RuntimeError(failure.decode())


$rest
""")


class BannedWordError(SubmissionError):
    """The file would hold a word for which the server refuses it."""

    kind = "rule"


def render_recipe(workspace: Workspace, recipe: Recipe) -> str:
    """The submission that a recipe stands for. The same files always give the same text."""
    target, glue = ARCHITECTURES[recipe.target], recipe.glue
    architecture, target_flags = _build_settings(target)
    recipe_name = name_source(workspace, recipe.path)
    used = names_outside_strings(_join(workspace, recipe, {}, used=set()).code)
    switches = _settled_switches(recipe, _join(workspace, recipe, {}, used).code)
    amalgam = _join(workspace, recipe, switches, used)
    lines = [*amalgam.lines, *generate_dispatch(recipe, recipe_name, names_in(amalgam.code))]
    source = "\n".join(["", f"#include <{target.platform.header}>", *lines, ""])
    flags = "\n".join(f"        {json.dumps(flag)}," for flag in (*target_flags, *recipe.flags))
    arguments = glue.arguments | recipe.settings
    text = _FILE.substitute(
        header="\n".join(_header(workspace, recipe, recipe_name)),
        target=recipe.target,
        checksum=UNSEALED,
        imports="\n".join([glue.imports, *(f"{name} = 0" for name in recipe.settings)]),
        source=_literal(source),
        variable=target.platform.arch_variable,
        architecture=architecture,
        # torch builds in a folder of this name, which two variants must not share.
        module=f"hipsmith_{digest(source + flags)}",
        flags=flags,
        types="\n".join(f"    {_CTYPES[kind]},  # {name}" for name, kind in arguments.items()),
        signature=glue.signature,
        arguments=", ".join(
            f"{name}.data_ptr()" if kind == "tensor" else name for name, kind in arguments.items()
        ),
        rest=glue.rest,
    )
    _refuse_banned_words(workspace, text, amalgam.files | {glue.name: glue.text}, recipe_name)
    return seal(text)


def _join(
    workspace: Workspace, recipe: Recipe, switches: dict[str, bool], used: set[str]
) -> Amalgam:
    amalgam = Amalgam(workspace, switches, used)
    for path in dict.fromkeys(entry.template.path for entry in recipe.entries):
        amalgam.add(path)
    return amalgam


def _settled_switches(recipe: Recipe, code: str) -> dict[str, bool]:
    """Those that every entry which has them sets alike."""
    settings = {pair for entry in recipe.entries for pair in entry.parameters.items()}
    counts = Counter(name for name, _ in settings)
    return {
        name: value
        for name, value in settings
        if isinstance(value, bool) and counts[name] == 1 and can_fold(name, code)
    }


def _build_settings(target: Target) -> tuple[str, list[str]]:
    """The architecture as torch's variable spells it, and the compiler's flags."""
    common = ["-O3", "-std=c++20"]
    if target.platform is AMD:
        # With its arguments preloaded into SGPRs, a kernel's first load need not wait for another.
        preload = ["-mllvm", "-amdgpu-kernarg-preload-count=16"]
        return target.architecture, [f"--offload-arch={target.architecture}", *common, *preload]
    major, minor = target.capability
    code = target.full_architecture
    gencode = f"-gencode=arch={code.replace('sm_', 'compute_')},code={code}"
    return f"{major}.{minor}{target.features}", [gencode, *common]


def _header(workspace: Workspace, recipe: Recipe, recipe_name: str) -> list[str]:
    lines = []
    if recipe.target == workspace.architecture:
        lines += [f"#!POPCORN leaderboard {workspace.name}", f"#!POPCORN gpu {workspace.gpu}"]
    # The blank line ends the directives. It also keeps users' text off the first two lines, where
    # Python would take `coding:` for an encoding.
    lines += (
        [""] if lines else [f"# Not for upload: {workspace.name} runs on {workspace.gpu}.", "#"]
    )
    comments = [recipe.description, f"Rendered from {recipe_name}. Edit that or its templates."]
    return lines + [f"# {''.join(filter(str.isprintable, text))}" for text in comments if text]


def _literal(source: str) -> str:
    """A Python literal with exactly this value, raw where that is possible."""
    for quotes in ('"""', "'''"):
        if quotes not in source:
            return f"r{quotes}{source}{quotes}"
    return '"""' + source.replace("\\", "\\\\").replace('"', '\\"') + '"""'


def _refuse_banned_words(
    workspace: Workspace, text: str, files: dict[str, str], recipe_name: str
) -> None:
    for word in workspace.rules.banned_words:
        if word.lower() not in text.lower():
            continue
        message = f"the server refuses any file that holds {word!r}, even in a comment"
        for name, content in files.items():
            before, found, _ = content.lower().partition(word.lower())
            if found:
                raise BannedWordError(message, file=name, line=before.count("\n") + 1)
        where = "this recipe's description or flags, or a file's name"
        raise BannedWordError(f"{message}; it comes from {where}", file=recipe_name)
