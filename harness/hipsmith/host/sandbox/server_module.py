"""The task's modules as the server has them, which may be with fewer names than the workspace's."""

import importlib
import importlib.util
import pkgutil
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


class ServerModule(types.ModuleType):
    """A submission finds in it only `names`. One with dots is imported from elsewhere."""

    def __init__(
        self, file: Path, names: tuple[str, ...], cannot_judge: Callable[[str], NoReturn]
    ) -> None:
        super().__init__(name := file.stem)
        sources = {each.rpartition(".")[2]: each for each in names}
        real = sys.modules.get(name)

        def attribute(key: str) -> Any:
            nonlocal real
            is_submission = sys._getframe(1).f_globals.get("__name__") == "submission"
            if key.startswith("__") or (is_submission and key not in sources):
                raise AttributeError(f"the server's module {name!r} has no attribute {key!r}")
            if "." in sources.get(key, "") and is_submission:
                return pkgutil.resolve_name(sources[key])
            real = real or _import_behind(self)
            if key in sources and not hasattr(real, key):
                if importlib.util.find_spec(key):
                    return importlib.import_module(key)
                cannot_judge(f"the server's {name}.py has {key}, and this workspace's does not")
            return getattr(real, key)

        vars(self).update(
            __getattr__=attribute,
            __names__=set(sources),
            __all__=[each for each in sources if not each.startswith("_")],
            __file__=str(file),
        )


def _import_behind(view: types.ModuleType) -> types.ModuleType:
    del sys.modules[view.__name__]
    try:
        return importlib.import_module(view.__name__)
    finally:
        sys.modules[view.__name__] = view
