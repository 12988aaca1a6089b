"""Only the file travels: a worker shows its submission what the server would, and no more.

The submission runs in a new folder, as submission.py beside the task's modules. The rest of the
workspace and hipsmith itself are out of its reach. What the server has and this machine lacks ends
in exit 3, even if the submission catches the error.
"""

import ast
import builtins
import contextlib
import errno
import importlib
import importlib.util
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from hipsmith.errors import CannotJudgeError
from hipsmith.host import STAND_INS
from hipsmith.host.sandbox import callers
from hipsmith.host.sandbox.callers import PACKAGE, caller, current_line, is_installed
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.sandbox.server_module import ServerModule
from hipsmith.target import AMD, NVIDIA
from hipsmith.workspace import Workspace
from hipsmith.workspace.layout import task_modules

USUAL_MODULES = ("task", "reference", "utils", "eval")  # beside every submission on GPU MODE
USUAL_PATHS = ("/opt/rocm*", "/usr/local/cuda*", "/home/runner", "/sys/class/kfd", "/dev/kfd")

# The folders that a server surely has, and that one with the other vendor's GPU has not.
_TOOLKITS = {
    AMD: ("/opt/rocm", "/opt/rocm/bin", "/opt/rocm/include", "/opt/rocm/lib"),
    NVIDIA: ("/usr/local/cuda", "/usr/local/cuda/bin", "/usr/local/cuda/include"),
}
_FILE_EVENTS = ("open", "os.listdir", "os.scandir", "os.chdir", "os.mkdir", "ctypes.dlopen")


class ServerFolder:
    """Make it once the task has been imported."""

    def __init__(self, workspace: Workspace, submission: Path, patches: Patches) -> None:
        self._root, self._submission = workspace.root, str(submission)
        self._neighbours = [workspace.root, workspace.submissions_dir, _folded(submission.parent)]
        self._started = time.time()
        self._failure: CannotJudgeError | None = None
        self._probed: str | None = None  # a path that it looked for, and that the server may have
        paths = (re.escape(each) for each in (*USUAL_PATHS, *workspace.server.paths))
        self._server_path = re.compile("|".join(paths).replace(r"\*", "[^/]*") + "(?![^/])")
        self._is_on_server = {
            folder: platform == workspace.target.platform
            for platform, folders in _TOOLKITS.items()
            for folder in folders
            if workspace.target
        }

        listed = workspace.server.modules
        own = [path for path in task_modules(self._root) if path.parent == self._root]
        self._modules = {*USUAL_MODULES, "submission", *(listed or (path.stem for path in own))}
        self.file = Path(tempfile.mkdtemp(), "submission.py")
        shutil.copyfile(submission, self.file)
        for path in own:
            if path.stem in self._modules - {"submission"} and path.is_file():
                shutil.copyfile(path, self.file.with_name(path.name))

        self._import_path = [str(self.file.parent), *sys.path]
        patches.add("the working folder", lambda: contextlib.chdir(self.file.parent))
        patches.set(sys, path=list(self._import_path))
        for name, names in listed.items():
            module = ServerModule(self.file.with_name(f"{name}.py"), names, self.cannot_judge)
            patches.set_item(sys.modules, name, module)
        patches.wrap(builtins, "__import__", self._import)
        patches.wrap(importlib, "import_module", self._import_module)
        patches.wrap(os, "stat", self._stat)
        patches.audit(_FILE_EVENTS, self._audit)

    def cannot_judge(self, cause: str) -> NoReturn:
        error = CannotJudgeError(cause, file=self._submission, line=current_line(self._submission))
        self._failure = self._failure or error
        raise error

    def raise_if_unjudged(self) -> None:
        """The submission may have caught what `cannot_judge` raised."""
        if self._failure:
            raise self._failure

    def missing_here(self, error: BaseException) -> str | None:
        """What this machine lacks, if that may be the cause of an exception of the submission's."""
        if isinstance(error, ModuleNotFoundError) and not self._withholds(error.name or ""):
            return f"the Python module {error.name} is not installed"
        if isinstance(error, FileNotFoundError) and isinstance(error.filename, str | Path):
            name = os.fspath(error.filename)
            is_program = "/" not in name and _was_raised_in(error, "subprocess")
            if is_program or name.startswith(("/opt/", "/usr/", "/etc/", "/sys/", "/dev/")):
                return f"the server may have {name}, and this machine does not"
        if self._probed and not is_misspelt_name(error, self.file):
            return f"it failed after looking for {self._probed}, which only the server has"
        return None

    def _import(
        self,
        load: Any,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Any = (),
        level: int = 0,
    ) -> Any:
        outside = (it for it in callers.frames() if "import" not in it.f_code.co_name)
        # Native code passes a list, and the globals of whichever Python function called it.
        if (globals or next(outside).f_globals).get("__name__") == "submission" and fromlist != []:
            self._admit(name, fromlist or ())
        return load(name, globals, locals, fromlist, level)

    def _import_module(self, load: Any, name: str, package: str | None = None) -> Any:
        if caller(lambda _: False) == self._submission:
            self._admit(name)
        return load(name, package)

    def _admit(self, name: str, wanted: Sequence[str] = ()) -> None:
        if self._withholds(name):
            reason = "only the submission's own file is uploaded"
            raise ModuleNotFoundError(f"No module named {name!r}: {reason}", name=name)
        if isinstance(module := sys.modules.get(name), ServerModule):
            for each in sorted(set(wanted) - {"*", *module.__names__, *vars(module)}):
                raise ImportError(f"cannot import name {each!r}: the server's {name}.py has none")

    def _withholds(self, module: str) -> bool:
        name = module.partition(".")[0]
        if name == Path(PACKAGE).name:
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
        added = (_folded(each) for each in sys.path if each not in self._import_path)
        return (each for each in added if self._is_in_workspace(each / "module.py"))

    def _stat(self, stat: Any, path: Any, *more: Any, **named: Any) -> Any:
        try:
            return stat(path, *more, **named)
        except FileNotFoundError:
            name = os.path.normpath(os.fsdecode(path))
            if not self._is_only_on_server(name):
                raise
            if self._is_on_server.get(name):
                return stat("/")  # so that the file takes the branch that it takes on the server
            if name not in self._is_on_server:
                self._probed = self._probed or name
            raise

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return
        path = _folded(os.fsdecode(arguments[0]))
        if self._is_only_on_server(str(path)):
            self.cannot_judge(f"the server has {path}, and this machine does not")
        if event == "open" and arguments[2] & os.O_ACCMODE == os.O_WRONLY:
            return
        if self._stays_behind(path) and caller(callers.is_library) == self._submission:
            raise FileNotFoundError(errno.ENOENT, "Only the submission is uploaded", str(path))

    def _is_only_on_server(self, path: str) -> bool:
        """Libraries look for such paths too, and do without them."""
        found = self._server_path.match(path)
        if not found or os.path.lexists(found[0]):
            return False
        return caller(callers.is_standard) == self._submission

    def _stays_behind(self, path: Path) -> bool:
        if not self._is_in_workspace(path) or path.is_relative_to(self._root / STAND_INS):
            return False  # a stand-in takes the place of a package that the server has
        is_hidden = any(part.startswith(".") for part in path.relative_to(self._root).parts)
        if is_hidden or str(path) == self._submission or not path.is_file():
            return False
        return path.stat().st_ctime < self._started - 0.01  # else the submission wrote it

    def _is_in_workspace(self, path: Path) -> bool:
        return path.is_relative_to(self._root) and not is_installed(path, self._root)


def is_misspelt_name(error: BaseException, submission: Path) -> bool:
    """Whether it is about a name that no statement binds, and so is raised on any machine."""
    if type(error) is not NameError:
        return False
    bound: set[object] = set()
    is_used = False
    for node in ast.walk(ast.parse(submission.read_bytes())):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            is_used |= node.id == error.name
        else:
            words = (getattr(node, key, None) for key in ("id", "name", "asname"))
            bound.update(word.partition(".")[0] for word in words if isinstance(word, str))
    return is_used and not bound & {error.name, "*"}


def _folded(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100, as this also folds ".."


def _was_raised_in(error: BaseException, module: str) -> bool:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return bool(frames) and frames[-1].f_globals.get("__name__") == module
