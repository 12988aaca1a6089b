"""Which files make up a workspace. The wheel's build runs this file, so it imports no package."""

import re
from pathlib import Path

CONFIG_NAME = "leaderboard.yaml"

_TASK_MODULES = ("task.py", "reference.py")
_NOT_THE_TASK_S = ("submission.py", "submissions", "kernels", "stand_ins")
_STAND_INS = "stand_ins/**/*.py"


def source_files(root: Path) -> list[Path]:
    """What people write of a workspace, less linked folders. The rest is rendered or recorded."""
    patterns = (
        CONFIG_NAME,
        "dependencies.py",
        _STAND_INS,
        "kernels/**/*",
        "submissions/**/*.yaml",
    )
    own = (pattern for pattern in patterns if not (root / Path(pattern).parts[0]).is_symlink())
    files = {file for pattern in own for file in root.glob(pattern)}
    files |= {module for module in task_modules(root) if module.parent == root}
    return sorted(file for file in files if file.is_file() and "__pycache__" not in file.parts)


def problem_folders(checkout: Path) -> list[Path]:
    """The built-in problems, besides the one at the checkout's root."""
    return sorted(path.parent for path in checkout.glob(f"problems/*/{CONFIG_NAME}"))


def task_modules(root: Path) -> list[Path]:
    """The Python that decides a verdict, without the submissions that people keep beside it."""
    modules = [root / name for name in _TASK_MODULES] + sorted(root.glob(_STAND_INS))
    neighbours = {path.stem: path for path in root.glob("*.py") if path not in modules}
    neighbours.pop("submission", None)  # the evaluator imports it, but it is no part of the task
    for module in modules:  # grows as imports are followed
        modules += [neighbours.pop(word) for word in _imported_words(module) if word in neighbours]
    return modules


def task_files(root: Path) -> list[Path]:
    """What another machine needs to judge a file: those, and the packages and data they name."""
    modules = [path for path in task_modules(root) if path.is_file()]
    files = [root / CONFIG_NAME, root / "dependencies.py", *modules]
    others = {path.name: path for path in root.glob("[!.]*") if path.name not in _NOT_THE_TASK_S}
    for file in files:  # grows as names are followed
        if (
            file.suffix == ".py"
            and file.is_file()
            and "stand_ins" not in file.relative_to(root).parts
        ):
            quoted = re.findall(r"""["'/]([\w.-]+)(?=["'/])""", file.read_text(errors="replace"))
            for path in (others.pop(name, None) for name in (*_imported_words(file), *quoted)):
                if path and path not in files:
                    files += sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and "__pycache__" not in file.parts]


def task_texts(root: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in task_modules(root) if path.is_file()}


def _imported_words(module: Path) -> list[str]:
    """By text, since a module that is being edited need not parse."""
    lines = module.read_text(errors="replace").splitlines() if module.is_file() else []
    return [word for line in lines if "import" in line for word in re.findall(r"\w+", line)]
