"""The one registry of what hipsmith changes in a Python process.

A process makes one `Patches` and hands it to whatever replaces an attribute, watches an audit event
or takes part in imports. So all of it can be listed, limited to a scope, and undone.

    patches.set(torch.version, hip="7.1")
    patches.wrap(os, "stat", note_missing_file, Scope.SUBMISSION)
    with patches.running(Scope.SUBMISSION):
        custom_kernel(data)
"""

import contextlib
import enum
import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

AuditHook = Callable[[str, tuple[Any, ...]], None]  # takes an event and its arguments
Finder = Callable[[str, Sequence[str] | None], ModuleSpec | None]  # takes a name and a search path

_ABSENT: Any = object()


class Scope(enum.Enum):
    """While whose code a patch is in force."""

    PROCESS = "always"
    TASK = "the task's code"
    SUBMISSION = "the submission's code"


@dataclass(eq=False)
class Patch:
    name: str
    scope: Scope
    _context: Callable[[], AbstractContextManager[object]] = field(repr=False)
    _applied: ExitStack = field(default_factory=ExitStack, repr=False)

    def apply(self) -> None:
        self._applied.enter_context(self._context())

    def revert(self) -> None:
        self._applied.close()


class Patches:
    def __init__(self) -> None:
        self.scope = Scope.PROCESS  # whose code is running
        self._patches: list[Patch] = []
        self._finders: list[Finder] = []
        self._hooks: dict[str, list[AuditHook]] = defaultdict(list)

    def __iter__(self) -> Iterator[Patch]:
        return iter(self._patches)

    def set(self, owner: object, scope: Scope = Scope.PROCESS, /, **values: object) -> None:
        """Replace or add attributes of a module, a class or an object."""
        for name, value in values.items():
            context = functools.partial(replaced, owner, name, value)
            self.add(f"{_name_of(owner)}.{name}", context, scope)

    def wrap(
        self, owner: object, name: str, wrapper: Callable[..., Any], scope: Scope = Scope.PROCESS
    ) -> None:
        """Send the calls of a function or method to `wrapper(original, *arguments, **named)`."""

        def context() -> AbstractContextManager[None]:
            original = getattr(owner, name)

            @functools.wraps(original)
            def wrapped(*arguments: Any, **named: Any) -> Any:
                return wrapper(original, *arguments, **named)

            return replaced(owner, name, wrapped)

        self.add(f"{_name_of(owner)}.{name}", context, scope)

    def set_item(
        self, mapping: MutableMapping[str, Any], key: str, value: Any, scope: Scope = Scope.PROCESS
    ) -> None:
        """For `sys.modules` and `os.environ`. None takes the key out."""
        self.add(f"[{key!r}]", functools.partial(_replaced_item, mapping, key, value), scope)

    def audit(self, events: Iterable[str], hook: AuditHook, scope: Scope = Scope.PROCESS) -> None:
        # Python cannot remove the hook again, but it is idle once the lists are empty.
        if not self._hooks:
            sys.addaudithook(self._audit)
        for event in events:
            context = functools.partial(_listed, self._hooks[event], hook)
            self.add(f"the audit event {event}", context, scope)

    def find_modules(self, finder: Finder, scope: Scope = Scope.PROCESS) -> None:
        """Ask `finder` first for every module that is imported. The latest finder has priority."""
        if self not in sys.meta_path:
            self.add("sys.meta_path", functools.partial(_listed, sys.meta_path, self))
        context = functools.partial(_listed, self._finders, finder)
        self.add(f"imports, by {_name_of(finder)}", context, scope)

    def after_import(self, name: str, then: Callable[[ModuleType], None]) -> None:
        """Call `then` with a module as soon as it has been imported, which may be now."""

        def find(wanted: str, path: Sequence[str] | None) -> ModuleSpec | None:
            spec = self.find_unpatched(name, path) if wanted == name else None
            if spec and spec.origin:
                spec.loader = NotifyingLoader(name, spec.origin, then)
            return spec

        if module := sys.modules.get(name):
            then(module)
        else:
            self.find_modules(find)

    def add(
        self,
        name: str,
        context: Callable[[], AbstractContextManager[object]],
        scope: Scope = Scope.PROCESS,
    ) -> None:
        """Any other change: it is in force inside `context()`."""
        self._patches.append(patch := Patch(name, scope, context))
        if scope in (Scope.PROCESS, self.scope):
            patch.apply()

    @contextlib.contextmanager
    def running(self, scope: Scope) -> Iterator[None]:
        """Put the patches of one scope in force, instead of those of the scope around it."""
        outer = self.scope
        self._switch(scope)
        try:
            yield
        finally:
            self._switch(outer)

    def undo(self) -> None:
        while self._patches:
            self._patches.pop().revert()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None, /
    ) -> ModuleSpec | None:
        """What `sys.meta_path` calls."""
        return next(filter(None, (find(name, path) for find in list(self._finders))), None)

    def find_unpatched(self, name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
        """The module that Python would find by itself."""
        specs = (each.find_spec(name, path) for each in sys.meta_path if each is not self)
        return next(filter(None, specs), None)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        for hook in self._hooks.get(event, ()):
            hook(event, arguments)

    def _switch(self, scope: Scope) -> None:
        if scope is self.scope:
            return
        scoped = [patch for patch in self._patches if patch.scope is not Scope.PROCESS]
        for patch in reversed(scoped):
            patch.revert()
        self.scope = scope
        for patch in scoped:
            if patch.scope is scope:
                patch.apply()


class NotifyingLoader(SourceFileLoader):
    """Calls `then` with the module that it has run."""

    def __init__(self, name: str, path: str, then: Callable[[ModuleType], None]) -> None:
        super().__init__(name, path)
        self._then = then

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._then(module)


@contextlib.contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """One attribute. A change that ends with a `with` block needs no place in the registry."""
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


@contextlib.contextmanager
def _replaced_item(mapping: MutableMapping[str, Any], key: str, value: Any) -> Iterator[None]:
    def put(value: Any) -> None:
        if value is None:
            mapping.pop(key, None)
        else:
            mapping[key] = value

    before = mapping.get(key)
    put(value)
    yield
    put(before)


@contextlib.contextmanager
def _listed(items: list[Any], item: object) -> Iterator[None]:
    items.insert(0, item)
    yield
    items.remove(item)


def _name_of(thing: object) -> str:
    return getattr(thing, "__qualname__", getattr(thing, "__name__", type(thing).__name__))
