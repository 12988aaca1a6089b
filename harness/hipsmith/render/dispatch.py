"""The only C++ that is generated: a Config struct for each entry, and the choice between them."""

import json
from collections.abc import Collection

from hipsmith.render.recipe import Entry, Recipe
from hipsmith.render.sources import line_directive
from hipsmith.target import ARCHITECTURES

_TYPES = {"tensor": "Pointer", "int": "int", "float": "float", "count": "long"}

_POINTER = """\
// A tensor's address. It converts to whichever pointer type the template declares.
struct Pointer {
  void* address;
  template <class T>
  operator T*() const { return static_cast<T*>(address); }
};
"""


def generate_dispatch(recipe: Recipe, recipe_name: str, used: Collection[str]) -> list[str]:
    """Lines of C++. A compiler's complaint about a launch points at the recipe's entry.

    A Config has only the parameters whose names are `used`.
    """
    api = ARCHITECTURES[recipe.target].platform.api
    arguments = recipe.glue.arguments
    lines = ["", line_directive(1, recipe_name), _POINTER]
    for entry in recipe.entries:
        lines += [*_config(entry, recipe.glue.dimensions, used), ""]
    declared = arguments | recipe.settings
    declarations = ", ".join(f"{_TYPES[kind]} {name}" for name, kind in declared.items())
    lines += [
        "// Returns null, or why the launch failed.",
        f'extern "C" const char* dispatch({declarations}) {{',
    ]
    for index, entry in enumerate(recipe.entries):
        condition = " && ".join(f"{name} == {size}" for name, size in entry.when.items())
        branch = ["else"] * (index > 0) + [f"if ({condition})"] * bool(condition)
        call = f"{entry.template.namespace}::launch<{_name(entry)}>({{{', '.join(arguments)}}});"
        lines += [f"  {' '.join(branch)}"] * bool(branch)
        lines += [line_directive(entry.line, recipe_name), ("    " if branch else "  ") + call]
    return [
        *lines,
        f"  const {api}Error_t status = {api}GetLastError();",
        f"  return status == {api}Success ? nullptr : {api}GetErrorString(status);",
        "}",
    ]


def _name(entry: Entry) -> str:
    return "_".join(f"{name}{size}" for name, size in entry.when.items()) or "any_shape"


def _config(entry: Entry, dimensions: tuple[str, ...], used: Collection[str]) -> list[str]:
    sizes = ", ".join(f"{name} = {entry.when.get(name, 0)}" for name in dimensions)
    members = [f"int {sizes}"] * bool(sizes) + [
        f"{type(value).__name__} {name} = {json.dumps(value)}"
        for name, value in entry.parameters.items()
        if name in used
    ]
    return [f"struct {_name(entry)} {{", *(f"  static constexpr {m};" for m in members), "};"]
