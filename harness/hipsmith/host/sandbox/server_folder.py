"""Only the file travels: a worker shows its submission what the server would, and no more.

The submission runs in a new folder, as submission.py beside the task's modules. The rest of the
workspace and hipsmith itself are out of its reach. What the server has and this machine lacks ends
in exit 3, even if the submission catches the error.
"""

import builtins
import errno
import functools
import importlib
import importlib.util
import os
import pkgutil
import re
import shutil
import sys
import sysconfig
import tempfile
import time
import types
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.errors import CannotJudgeError
from hipsmith.toolchain.cache import cache_root
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_modules

USUAL_MODULES = ("task", "reference", "utils", "eval")  # beside every submission on GPU MODE
USUAL_PATHS = ("/opt/rocm*", "/usr/local/cuda*", "/home/runner", "/sys/class/kfd", "/dev/kfd")

_PACKAGE = Path(__file__).parents[2]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_WRAPPERS = (__file__, str(_PACKAGE / "host" / "sandbox" / "redirects.py"))
_FILE_EVENTS = ("open", "os.listdir", "os.scandir", "os.chdir", "os.mkdir", "ctypes.dlopen")


def is_installed(path: Path | str) -> bool:
    """Whether a file belongs to the system, to Python, to a package or to hipsmith."""
    return "-packages/" in os.fspath(path) or os.fspath(path).startswith(_installed_folders())


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    ours = [_STANDARD_LIBRARY, _PACKAGE, cache_root(), tempfile.tempdir or cache_root()]
    # Not all of /usr: a container's workspace is often in /usr/src.
    usr = [f"/usr/{name}" for name in ("bin", "include", "lib", "lib64", "local", "share")]
    return tuple(f"{each}/" for each in (*ours, *usr, "/proc", "/sys", "/dev", "/etc"))


class ServerFolder:
    """Takes a worker over for good. Make it once the task has been imported."""

    def __init__(self, workspace: Workspace, submission: Path) -> None:
        self._root, self._submission = workspace.root, str(submission)
        beside = _folded(str(submission.parent))
        self._neighbours = [workspace.root, workspace.submissions_dir, beside]
        self._started = time.time()
        self._lack: CannotJudgeError | None = None
        self._probed: str | None = None  # a path of the server's that it looked for in vain
        paths = (re.escape(each) for each in (*USUAL_PATHS, *workspace.server.paths))
        self._server_path = re.compile("|".join(paths).replace(r"\*", "[^/]*") + "(?![^/])")

        listed = workspace.server.modules
        own = [path for path in task_modules(self._root) if path.parent == self._root]
        self._modules = {*USUAL_MODULES, "submission", *(listed or (path.stem for path in own))}
        self.file = Path(tempfile.mkdtemp(), "submission.py")
        shutil.copyfile(submission, self.file)
        for path in own:
            if path.stem in self._modules - {"submission"} and path.is_file():
                shutil.copyfile(path, self.file.with_name(path.name))
        os.chdir(self.file.parent)
        sys.path.insert(0, str(self.file.parent))
        self._import_path = list(sys.path)
        for name, names in listed.items():
            sys.modules[name] = _Listed(name, names, self)

        self._guard_imports()
        self._watch_probes()
        sys.addaudithook(self._audit)

    def raise_lack(self) -> None:
        if self._lack:
            raise self._lack

    def lack(self, what: str) -> NoReturn:
        line = next((f.f_lineno for f in _frames() if _file_of(f) == self._submission), None)
        error = CannotJudgeError(what, file=self._submission, line=line)
        self._lack = self._lack or error
        raise error

    def excuse(self, error: BaseException) -> str | None:
        """What this machine lacks, if that may be the cause of an exception of the submission's."""
        if isinstance(error, ModuleNotFoundError) and not self._withholds(error.name or ""):
            return f"the Python module {error.name} is not installed"
        if isinstance(error, FileNotFoundError) and isinstance(error.filename, str | Path):
            name = os.fspath(error.filename)
            is_program = "/" not in name and _was_raised_in(error, "subprocess")
            if is_program or name.startswith(("/opt/", "/usr/", "/etc/", "/sys/", "/dev/")):
                return f"the server may have {name}, and this machine does not"
        if self._probed:
            return f"it failed after looking for {self._probed}, which only the server has"
        return None

    def _withholds(self, module: str) -> bool:
        name = module.partition(".")[0]
        if name == _PACKAGE.name:
            return True
        folders = [*self._neighbours, *self._added_folders()]
        places = [folder / each for folder in folders for each in (name, f"{name}.py")]
        if not name or name in self._modules or not any(map(os.path.exists, places)):
            return False
        spec = importlib.util.find_spec(name)  # an installed package of that name comes first
        found = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        return not spec or any(_folded(each) in places for each in found if each)

    def _added_folders(self) -> Iterator[Path]:
        """Those of the workspace that the submission has put on `sys.path`."""
        for folder in (_folded(each) for each in sys.path if each not in self._import_path):
            if folder.is_relative_to(self._root) and not is_installed(folder / "module.py"):
                yield folder

    def _guard_imports(self) -> None:
        real_import, real_import_module = builtins.__import__, importlib.import_module

        def admit(name: str, wanted: Sequence[str] = ()) -> None:
            if self._withholds(name):
                reason = "only the submission's own file is uploaded"
                raise ModuleNotFoundError(f"No module named {name!r}: {reason}", name=name)
            if isinstance(module := sys.modules.get(name), _Listed):
                for each in sorted(set(wanted) - {"*", *module.__names__, *vars(module)}):
                    raise ImportError(
                        f"cannot import name {each!r}: the server's {name}.py has none"
                    )

        def import_(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> types.ModuleType:
            importer = (
                globals or next(f for f in _frames() if "import" not in f.f_code.co_name).f_globals
            )
            # Native code passes a list, and the globals of whichever Python function called it.
            if importer.get("__name__") == "submission" and fromlist != []:
                admit(name, fromlist or ())
            return real_import(name, globals, locals, fromlist, level)

        def import_module(name: str, package: str | None = None) -> types.ModuleType:
            if _file_of(sys._getframe(1)) == self._submission:
                admit(name)
            return real_import_module(name, package)

        vars(builtins)["__import__"], importlib.import_module = import_, import_module

    def _watch_probes(self) -> None:
        stat = os.stat

        @functools.wraps(stat)
        def watched(path: Any, *more: Any, **named: Any) -> os.stat_result:
            try:
                return stat(path, *more, **named)
            except FileNotFoundError:
                if self._is_only_on_server(os.fsdecode(path)):
                    self._probed = self._probed or os.fsdecode(path)
                raise

        os.stat = watched

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _FILE_EVENTS or not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        path = str(_folded(os.fsdecode(arguments[0])))
        if self._is_only_on_server(path):
            self.lack(f"the server has {path}, and this machine does not")
        is_writing = event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY
        if (
            not is_writing
            and self._stays_behind(Path(path))
            and _caller(_is_library) == self._submission
        ):
            raise FileNotFoundError(errno.ENOENT, "Only the submission is uploaded", path)

    def _is_only_on_server(self, path: str) -> bool:
        """Libraries look for such paths too, and do without them."""
        found = self._server_path.match(path)
        if not found or os.path.lexists(found[0]):
            return False
        return _caller(_is_standard) == self._submission

    def _stays_behind(self, path: Path) -> bool:
        if not path.is_relative_to(self._root) or is_installed(path):
            return False
        is_hidden = any(part.startswith(".") for part in path.relative_to(self._root).parts)
        if is_hidden or str(path) == self._submission or not path.is_file():
            return False
        return path.stat().st_ctime < self._started - 0.01  # else the submission wrote it


class _Listed(types.ModuleType):
    """One of the task's modules. A submission finds in it only the names of the server's."""

    def __init__(self, name: str, names: tuple[str, ...], folder: ServerFolder) -> None:
        super().__init__(name)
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
                folder.lack(f"the server's {name}.py has {key}, and this workspace's does not")
            return getattr(real, key)

        vars(self).update(
            __getattr__=attribute,
            __names__=set(sources),
            __all__=[each for each in sources if not each.startswith("_")],
            __file__=str(folder.file.with_name(f"{name}.py")),
        )


def _import_behind(view: types.ModuleType) -> types.ModuleType:
    del sys.modules[view.__name__]
    try:
        return importlib.import_module(view.__name__)
    finally:
        sys.modules[view.__name__] = view


def _folded(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100, as this also folds ".."


def _frames() -> Iterator[types.FrameType]:
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def _caller(is_passed_over: Callable[[str], bool]) -> str | None:
    """The file of the nearest frame that does more than pass a call on."""
    files = (each for each in map(_file_of, _frames()) if not each.endswith(_WRAPPERS))
    return next((each for each in files if not is_passed_over(each)), None)


def _is_library(file: str) -> bool:
    is_package = "-packages/" in file and not file.startswith(str(_PACKAGE))
    return is_package or file.startswith("<frozen") or _is_standard(file)


def _file_of(frame: types.FrameType) -> str:
    return frame.f_code.co_filename


def _is_standard(file: str) -> bool:
    is_frozen = file.startswith("<frozen") and "importlib" not in file
    return is_frozen or (file.startswith(_STANDARD_LIBRARY) and "-packages" not in file)


def _was_raised_in(error: BaseException, module: str) -> bool:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    return trace is not None and trace.tb_frame.f_globals.get("__name__") == module
