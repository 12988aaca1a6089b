"""Build a virtual environment from requirements.txt, keeping a ROCm or CUDA torch if there is one.

`make install` runs this with the user's own Python, so it uses the standard library alone.
"""

import re
import subprocess
import sys
import tempfile
import venv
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


def main(folder: Path) -> None:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("hipsmith needs Python 3.11 or newer; try `make install PYTHON=python3.11`")
    python = folder / "bin" / "python"
    if not (folder / "bin" / "pip").exists():
        venv.create(folder, with_pip=True, symlinks=True)
    has_torch = adopt_gpu_torch(python)
    if has_torch:
        print("Keeping your ROCm or CUDA build of torch.", flush=True)
    install = [str(python), "-m", "pip", "install"]
    pins = pinned(with_torch=not has_torch)
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as requirements:
        requirements.write(_ALSO_PINNED_BY_TORCH.sub("", pins))
        requirements.flush()
        subprocess.run([*install, "--requirement", requirements.name], check=True)
    later = _ALSO_PINNED_BY_TORCH.findall(pins)
    if has_torch and ask(python, "import triton; print(triton.__version__)"):
        print("Keeping the Triton that came with it.", flush=True)
        later = [pin for pin in later if not pin.startswith("triton==")]
    subprocess.run([*install, "--no-deps", *later], check=True)
    subprocess.run([*install, "--no-deps", "--no-build-isolation", "--editable", ROOT], check=True)
    # Pip does this for every other package. Where Python may not cache bytecode, no run would.
    subprocess.run([python, "-m", "compileall", "-q", ROOT / "harness"], check=True)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
