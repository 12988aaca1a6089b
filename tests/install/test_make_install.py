"""What `make install` puts into an environment."""

import runpy
import subprocess
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT

INSTALL = runpy.run_path(ROOT / "scripts" / "install.py")


def pins(text):
    lines = (line.partition(";")[0] for line in text.splitlines() if "==" in line)
    pairs = (line.split("==") for line in lines)
    return {canonicalize_name(name): version for name, version in pairs}


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pinned = pins(INSTALL["pinned"](with_torch=True))
    for group in [project["dependencies"], *project["optional-dependencies"].values()]:
        for needed in map(Requirement, group):
            assert pinned[canonicalize_name(needed.name)] in needed.specifier
    assert pinned.keys() - pins(INSTALL["pinned"](with_torch=False)).keys() == {"torch"}


def environment(folder, **torch_versions):
    """A bare environment, with a pretend torch if its `hip` and `cuda` versions are given."""
    venv.create(folder, symlinks=True)
    if torch_versions:
        package = next(folder.glob("lib/*/site-packages")) / "torch"
        package.mkdir()
        code = f"import types\nversion = types.SimpleNamespace(**{torch_versions})\n"
        (package / "__init__.py").write_text(code)
    return folder / "bin" / "python"


ROCM, CUDA, CPU = (
    {"hip": "7.1", "cuda": None},
    {"hip": None, "cuda": "13"},
    {"hip": None, "cuda": None},
)


@pytest.mark.parametrize(
    ("users", "own", "kept"),
    [
        (ROCM, {}, "usér's"),
        (CUDA, {}, "usér's"),
        (CPU, ROCM, "own"),
        (CPU, {}, None),
        ({}, {}, None),
    ],
)
def test_a_gpu_build_of_torch_is_kept(tmp_path, monkeypatch, users, own, kept):
    python = environment(tmp_path / "own", **own)
    monkeypatch.setattr("sys.executable", str(environment(tmp_path / "usér's", **users)))
    assert INSTALL["adopt_gpu_torch"](python) == (kept is not None)
    if kept:
        found = subprocess.check_output([python, "-c", "import torch; print(torch.__file__)"])
        assert found.decode().startswith(str(tmp_path / kept))


@pytest.mark.parametrize("has_torch", [False, True])
def test_what_a_gpu_torch_also_pins_is_installed_after_it(tmp_path, monkeypatch, has_torch):
    steps = []

    def run(command, **_):
        words = list(map(str, command))
        if "--requirement" in words:
            steps.append(pins(Path(words[-1]).read_text()))
        elif "--no-deps" in words and "--editable" not in words:
            steps.append(pins("\n".join(words[words.index("--no-deps") + 1 :])))
        return subprocess.CompletedProcess(command, 0, "found" if has_torch else "")

    monkeypatch.setattr(venv, "create", lambda *_, **__: None)
    monkeypatch.setattr(subprocess, "run", run)
    INSTALL["main"](tmp_path)
    first, later = steps
    assert "nvidia-cuda-runtime" in later and not first.keys() & later.keys()
    assert ("torch" in first) == ("triton" in later) == (not has_torch)
    left_out = pins(INSTALL["pinned"](with_torch=True)).keys() - first.keys() - later.keys()
    assert left_out == ({"torch", "triton"} if has_torch else set())
