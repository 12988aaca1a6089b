"""Build a virtual environment from requirements.txt, keeping a ROCm or CUDA torch if there is one.

    install.py VENV core      what `make run` needs: hipsmith, its dependencies and the emulator
    install.py VENV extras    all the rest, for every feature and the tests

Make runs this with the user's own Python, so it uses the standard library alone.
"""

import re
import subprocess
import sys
import time
import venv
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_PYTHON = (3, 11)

_FIND_GPU_TORCH = """
import pathlib, torch
if torch.version.hip or torch.version.cuda:
    print(pathlib.Path(torch.__file__).parent.parent)
"""
_FIND_SITE = "import sysconfig; print(sysconfig.get_path('purelib'))"
# A GPU build of torch pins other versions of these, so pip would refuse them in one command.
_ALSO_PINNED_BY_TORCH = re.compile(r"(?m)^(?:triton|nvidia-[\w-]+)==.*")
# The emulator is compiled without these, and so while they download.
_LATER = ("libcst", "ninja", "rocm-llvm-python", "torch")
_WARM = ("-m", "hipsmith", "cache", "warm")

Command = Sequence[str | Path]


def step(name: str, *commands: Command, is_optional: bool = False) -> None:
    """Run commands, and print one line. What they print is shown only if one fails."""
    started = time.monotonic()
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode and is_optional:
            cause = done.stderr.strip().rpartition("\n")[2]
            return print(f"{name}: left out: {cause}", flush=True)
        if done.returncode:
            sys.exit(f"{done.stdout}{done.stderr}{name}: failed")
    print(f"{name} ({time.monotonic() - started:.0f} s)", flush=True)


def ask(python: Path, code: str) -> str:
    """The last line that `code` prints, or nothing if it fails."""
    done = subprocess.run([python, "-c", code], capture_output=True, text=True, check=False)
    return done.stdout.strip().rpartition("\n")[2] if done.returncode == 0 else ""


def adopt_gpu_torch(python: Path) -> bool:
    """Let the environment use a GPU build of torch: its own, or that of the Python running this."""
    if ask(python, _FIND_GPU_TORCH):
        return True
    folder = ask(Path(sys.executable), _FIND_GPU_TORCH)
    site = Path(ask(python, _FIND_SITE))
    if not folder or (site / "torch").exists():
        return False
    # The folder comes after the environment's own, and pip changes nothing outside of that.
    (site / "gpu-torch.pth").write_text(f"import site; site.addsitedir({folder!a})\n")
    return True


def pinned(*, with_torch: bool) -> str:
    text = (ROOT / "requirements.txt").read_text()
    return text if with_torch else re.sub(r"(?m)^torch==.*\n", "", text)


def dependencies() -> list[str]:
    import tomllib  # after the check of Python's version

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return list(project["dependencies"])


def pip(folder: Path) -> list[str | Path]:
    return [folder / "bin" / "python", "-m", "pip", "install", "--disable-pip-version-check"]


def install_core(folder: Path) -> None:
    python, pins = folder / "bin" / "python", folder / "pins.txt"
    print(f"Installing into {folder}, which takes a minute or two.", flush=True)
    if not (folder / "bin" / "pip").exists():
        venv.create(folder, with_pip=True, symlinks=True)
    if has_torch := adopt_gpu_torch(python):
        print("Keeping your ROCm or CUDA build of torch.", flush=True)
    pins.write_text(_ALSO_PINNED_BY_TORCH.sub("", pinned(with_torch=not has_torch)))
    install = [*pip(folder), "--constraint", pins]
    first = [each for each in dependencies() if not each.startswith(_LATER)]
    later = [each for each in dependencies() if each not in first and not each.startswith("torch")]

    step("installed the compiler", [*install, *first])
    with ThreadPoolExecutor() as pool:
        warming: Command = ["env", f"PYTHONPATH={ROOT}/harness", python, *_WARM]
        warm = pool.submit(step, "compiled the emulator", warming)
        if not has_torch:  # most of it is never imported, so its bytecode can wait
            step("installed torch", [*install, "--no-compile", "torch"])
        step(
            "installed hipsmith",
            [*install, *later, "editables", "hatchling"],
            [*install, "--no-deps", "--no-build-isolation", "--editable", ROOT],
            [python, "-m", "compileall", "-q", ROOT / "harness"],
        )
        if sys.version_info >= (3, 14):  # it has no wheel, but only the library in it is used
            as_older = ["--no-deps", "--python-version=3.13", "--target", ask(python, _FIND_SITE)]
            rocm = next(each for each in later if each.startswith("rocm")).partition(";")[0]
            step("installed ROCm's back end", [*pip(folder), *as_older, rocm])
        warm.result()


def install_extras(folder: Path) -> None:
    python, pins = folder / "bin" / "python", folder / "pins.txt"
    later = _ALSO_PINNED_BY_TORCH.findall(pinned(with_torch=False))
    # PyPI's torch is a CUDA build too, but only the user's own keeps a Triton that is not pinned.
    is_users_torch = "\ntorch==" not in pins.read_text()
    if is_users_torch and ask(python, "import triton; print(triton.__version__)"):
        print("Keeping the Triton that came with torch.", flush=True)
        later = [pin for pin in later if not pin.startswith("triton==")]
    step(
        "installed the extras and the tools for tests",
        [*pip(folder), "--no-compile", "--requirement", pins],
        [*pip(folder), "--no-compile", "--no-deps", *later],
    )
    headers = [python, ROOT / "scripts" / "debian_headers.py", folder / "include"]
    step("installed hipCUB and rocPRIM", headers, is_optional=True)
    # Where Python may not cache bytecode, no run would. A few files are for later Pythons.
    compile_all = (
        f"import compileall; compileall.compile_dir({ask(python, _FIND_SITE)!r}, workers=0)"
    )
    step("compiled the packages' bytecode", [python, "-c", compile_all])


if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("hipsmith needs Python 3.11 or newer; try `make install PYTHON=python3.11`")
    {"core": install_core, "extras": install_extras}[sys.argv[2]](Path(sys.argv[1]))
