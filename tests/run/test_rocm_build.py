"""Rendered files through the ROCm branch of torch's own `load_inline`, up to the compiler."""

import re
import runpy
import shlex

import pytest
from hipsmith import CannotJudgeError, SubmissionError, Workspace
from hipsmith.host import compile_kernels
from hipsmith.render import list_recipes, load_recipe, render_recipe
from hipsmith.target import MI355X
from support import ROOT

WORKSPACE = Workspace.find(ROOT)
RECIPES = [load_recipe(WORKSPACE, path) for path in list_recipes(WORKSPACE)]


class ReadyToCompile(Exception):
    pass


@pytest.fixture
def prepare_build(tmp_path, monkeypatch):
    """Run a submission until torch would start ninja; return its source and its build folder."""
    import torch
    from torch.utils import cpp_extension

    def stop(folder, *_, **__):
        raise ReadyToCompile(folder)

    given = {}
    load_inline = cpp_extension.load_inline
    changes = {
        "IS_HIP_EXTENSION": True,
        "ROCM_HOME": "/opt/rocm",
        "HIP_HOME": "/opt/rocm/hip",
        "ROCM_VERSION": (7, 1),
        "verify_ninja_availability": lambda: None,
        "_run_ninja_build": stop,
        "load_inline": lambda **named: given.update(named) or load_inline(**named),
    }
    for name, value in changes.items():
        monkeypatch.setattr(cpp_extension, name, value)
    monkeypatch.setattr(torch.version, "hip", "7.1.0")
    # As in AMD's containers, which name every architecture that they support.
    monkeypatch.setenv("PYTORCH_ROCM_ARCH", "gfx90a;gfx942;gfx950")
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(ROOT)

    def prepare(text):
        (tmp_path / "submission.py").write_text(text)
        with pytest.raises(ReadyToCompile) as stopped:
            runpy.run_path(str(tmp_path / "submission.py"))
        return given["cuda_sources"], tmp_path / stopped.value.args[0]

    return prepare


def instructions(code):
    return [each.text for each in code.statements]


@pytest.mark.parametrize(
    "recipe", [each for each in RECIPES if each.target == "gfx950"], ids=lambda each: each.name
)
def test_torchs_rocm_build_compiles_the_code_that_the_emulator_runs(prepare_build, recipe):
    source, folder = prepare_build(render_recipe(WORKSPACE, recipe))
    ninja = (folder / "build.ninja").read_text()
    flags = shlex.split(re.search(r"^cuda_cflags = (.*)", ninja, re.MULTILINE)[1])
    assert {flag for flag in flags if "offload-arch" in flag} == {"--offload-arch=gfx950"}
    assert [flag for flag in flags if flag.startswith("-std=")][-1] == "-std=c++20"

    (translated,) = re.findall(r"cuda_compile (\S+\.hip)$", ninja, re.MULTILINE)
    hipified = (folder / translated).read_text()
    assert "#include <torch" not in hipified + (folder / "main.cpp").read_text()
    assert "hipLaunchKernelGGL" in hipified

    ours = ["-O3", *flags[flags.index("-mllvm") :]] if "-mllvm" in flags else ["-O3"]
    theirs = ours + [flag for flag in flags if flag.startswith("-D")]
    expected = instructions(compile_kernels(source, ours, target=MI355X))
    assert expected
    assert instructions(compile_kernels(hipified, theirs, target=MI355X)) == expected


@pytest.mark.parametrize(
    ("output", "place"),
    [
        ("FAILED: hip.cuda.o\nkernels/a b.hip:12:7: error: no member\n   12 | x.y", 12),
        ('kernels/a b.hip(31): error: identifier "y" is undefined\n      x.y', 31),
        ("kernels/a b.hip:5:1: warning: odd\nkernels/a b.hip:9:2: fatal error: too deep", 9),
    ],
)
def test_an_error_of_hipcc_or_nvcc_keeps_its_templates_line(tmp_path, output, place):
    from hipsmith.run.backends.gpu.build import explain_build

    error = explain_build(output, tmp_path / "entry.py")
    assert (type(error), error.file, error.line) == (SubmissionError, "kernels/a b.hip", place)


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("ROCM_HOME environment variable is not set. Please set it", "ROCM_HOME"),
        ("FAILED: cuda.cuda.o\n/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found", "nvcc"),
        ("/b/hip.hip:3:10: fatal error: 'ck/ck.hpp' file not found", "ck/ck.hpp"),
    ],
)
def test_a_missing_tool_or_header_is_not_the_submissions_fault(tmp_path, output, missing):
    from hipsmith.run.backends.gpu.build import explain_build

    error = explain_build(output, tmp_path / "entry.py")
    assert isinstance(error, CannotJudgeError)
    assert missing in error.message


def test_a_killed_build_is_cleared_away_but_a_running_one_is_not(tmp_path):
    from hipsmith.run.backends.gpu.build import claim

    lock = tmp_path / "module" / "lock"
    with claim(tmp_path):
        lock.parent.mkdir()
        lock.touch()
        claim(tmp_path).close()
        assert lock.exists()
    claim(tmp_path).close()
    assert not lock.parent.exists()
