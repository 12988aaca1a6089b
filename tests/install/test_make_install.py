"""What `make install` puts into an environment."""

import runpy
import subprocess
import tomllib
import venv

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
def test_the_core_has_no_extra_and_a_gpu_torch_keeps_its_own_pins(tmp_path, monkeypatch, has_torch):
    words, found = [], "found" if has_torch else ""

    def run(command, **_):
        words.extend(map(str, command) if "pip" in command else ())
        return subprocess.CompletedProcess(command, 0, found)

    monkeypatch.setattr(venv, "create", lambda *_, **__: None)
    monkeypatch.setattr(subprocess, "run", run)
    INSTALL["install_core"](tmp_path)
    assert {each for each in INSTALL["dependencies"]() if "torch" not in each} <= set(words)
    assert ("torch" in words) == (not has_torch) and "--requirement" not in words

    words.clear()
    found = "found"  # PyPI's torch is a CUDA build, and brings a Triton
    INSTALL["install_extras"](tmp_path)
    first = pins((tmp_path / "pins.txt").read_text())
    later = pins("\n".join(words[words.index("--no-deps") :]))
    assert "nvidia-cuda-runtime" in later and not first.keys() & later.keys()
    left_out = pins(INSTALL["pinned"](with_torch=True)).keys() - first.keys() - later.keys()
    assert left_out == ({"torch", "triton"} if has_torch else set())


def test_a_step_prints_one_line_unless_it_fails(capsys):
    INSTALL["step"]("done", ["echo", "much"])
    assert capsys.readouterr().out.startswith("done (")
    with pytest.raises(SystemExit, match="why\ndone: failed"):
        INSTALL["step"]("done", ["sh", "-c", "echo why; false"])
