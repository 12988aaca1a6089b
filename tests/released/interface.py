"""What programs can rely on: exported names with their arguments, and each command's flags.

Run as a script, it prints that of the installed hipsmith.
"""

import importlib
import inspect
import json
import pkgutil

import hipsmith
from hipsmith.cli import main


def interface():
    packages = [each.name for each in pkgutil.iter_modules(hipsmith.__path__) if each.ispkg]
    found = {}
    for module in map(importlib.import_module, ["hipsmith", *(f"hipsmith.{p}" for p in packages)]):
        for name in getattr(module, "__all__", ()):
            found[f"{module.__name__}.{name}"] = _parts(getattr(module, name))
    for name in main.list_commands(None):
        options = main.get_command(None, name).params
        found[f"hipsmith {name}"] = [o for each in options for o in each.opts if o.startswith("-")]
    return found


def _parts(value):
    """A function's arguments; a class's, and its public members with theirs."""
    parts = _arguments(value)
    for name, member in _members(value).items() if inspect.isclass(value) else ():
        if not name.startswith("_"):
            parts += [f".{name}", *(f".{name}({each})" for each in _arguments(member))]
    return parts


def _members(cls):
    """Its own, and those that it inherits from hipsmith's classes."""
    bases = [each for each in reversed(cls.__mro__) if each.__module__.startswith("hipsmith")]
    return {name: member for each in bases for name, member in vars(each).items()}


def _arguments(value):
    try:
        return [name for name in inspect.signature(value).parameters if name != "self"]
    except (TypeError, ValueError):
        return []


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in interface().items())
    print("{\n" + ",\n".join(lines) + "\n}")
