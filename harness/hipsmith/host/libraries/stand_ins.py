"""Python modules that a workspace keeps in place of the server's, for where those are absent."""

import functools
import importlib.machinery
import inspect
import os
import sys
import types
from collections.abc import Callable, Container, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.host.libraries.checkouts import PREFIX
from hipsmith.host.sandbox.patches import NotifyingLoader

Caller = Callable[[str, Callable[[], Any], Any], Any]  # takes a name, the call, and its arguments


class StandIns:
    """Imports from the folder, so that each call of a public function goes through `call`.

    `missing` hears of a name that a stand-in lacks. A stand-in also raises NotImplementedError for
    what the real module can do and it cannot. An installed module comes first, unless its name is
    in `described`: such a library is imported as a checkout is.
    """

    def __init__(
        self,
        folder: Path,
        described: Container[str],
        call: Caller,
        missing: Callable[[str], NoReturn],
    ) -> None:
        self._folder, self._described, self._call, self._missing = folder, described, call, missing
        self.names: set[str] = set()  # of the top-level modules that came from here
        self._retired: set[str] = set()

    def find(self, fullname: str, path: Sequence[str] | None) -> ModuleSpec | None:
        finder = importlib.machinery.PathFinder
        if fullname in self._retired or fullname.startswith(PREFIX):
            return None
        if path is None:
            spec = finder.find_spec(fullname, [str(self._folder)])
            if spec is None or (fullname not in self._described and _is_installed(fullname)):
                return None
            self.names.add(fullname)
        elif fullname.partition(".")[0] in self.names:
            spec = finder.find_spec(fullname, path)
        else:
            return None
        if spec is not None:  # a folder without an __init__.py is an empty module
            spec.loader = _Loader(fullname, spec.origin or os.devnull, self._adopt)
        return spec

    def retire(self, package: str) -> None:
        """Leave the name to the real library."""
        self._retired.add(package)
        self.names.discard(package)
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]

    def _adopt(self, module: types.ModuleType) -> None:
        for name, value in list(vars(module).items()):
            is_own = inspect.isfunction(value) and value.__module__ == module.__name__
            if is_own and not name.startswith("_"):
                setattr(module, name, self._watched(value))

        def missing(name: str) -> NoReturn:
            folders = getattr(module, "__path__", []) if name != "__path__" else []
            if name.startswith("__") or importlib.machinery.PathFinder.find_spec(name, folders):
                raise AttributeError(name)
            self._missing(f"{module.__name__}.{name}")

        vars(module).setdefault("__getattr__", missing)

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        name = f"{function.__module__.partition('.')[0]}.{function.__name__}"

        @functools.wraps(function)
        def watched(*arguments: Any, **named: Any) -> Any:
            call = functools.partial(function, *arguments, **named)
            try:
                return self._call(name, call, [arguments, named])
            except NotImplementedError as error:
                self._missing(f"{name} with {error}")

        return watched


def _is_installed(name: str) -> bool:
    return bool(getattr(importlib.machinery.PathFinder.find_spec(name), "origin", None))


class _Loader(NotifyingLoader):
    def get_code(self, fullname: str) -> types.CodeType:
        """Without cached bytecode, which would litter the workspace."""
        return self.source_to_code(self.get_data(self.path), self.path)
