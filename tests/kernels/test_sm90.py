"""The sm_90 templates: their limits anywhere, their build with nvcc, their results on Hopper."""

import itertools
import os
import random
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from hipsmith import Options, Session, UsageError, resolve_submission
from hipsmith.run.backends.interface import import_kernel
from support import ROOT
from workspaces import new_workspace, rendered, source_of

needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
needs_hopper = pytest.mark.skipif(
    not (
        torch.version.cuda
        and torch.cuda.is_available()
        and torch.cuda.get_device_capability() == (9, 0)
    ),
    reason="torch finds no H100 or H200 here",
)

GOLDEN = sorted(ROOT.glob("tests/workspace/golden/*.npz"))

# (n, k) and resident.cu's parameters. The first three are the golden files' shapes. The others
# overhang n, start a block on an odd step, and leave teams, crews and blocks short of steps.
AWKWARD = {
    (64, 128): {"rows": 8, "columns": 16, "teams": 1, "crews": 1},
    (64, 384): {"rows": 16, "columns": 64, "teams": 2, "crews": 2},
    (64, 512): {"rows": 8, "columns": 32, "split": 2},
    (320, 1664): {"rows": 32, "columns": 128, "split": 2, "teams": 2, "crews": 2},
    (448, 1664): {"rows": 16, "columns": 48, "split": 3, "teams": 3, "crews": 2, "b_ahead": 1},
    (128, 768): {"rows": 64, "columns": 128, "teams": 1, "crews": 1, "b_ahead": 1},
    (192, 1664): {"rows": 8, "columns": 64, "split": 4, "teams": 1, "crews": 1, "a_ahead": 3},
    (256, 2816): {"rows": 64, "columns": 144, "split": 8, "teams": 1, "crews": 1, "b_ahead": 3},
}

AWKWARD_SHAPES = [(m, n, k) for n, k in AWKWARD for m in (1, 37, 130)]

# The inputs are made on the CPU, so that compute-sanitizer has only our kernels to watch.
UNDER_SANITIZER = """
import ast, runpy, sys, torch, reference
for path, shapes in ast.literal_eval(sys.argv[1]).items():
    kernel = runpy.run_path(path)["custom_kernel"]
    for m, n, k in shapes:
        a, b = torch.randn(m, k).bfloat16(), torch.randn(n, k).bfloat16()
        codes, scales = reference.quantize(b)
        data = a, b, codes, reference.shuffle_weight(codes), reference.shuffle_scales(scales)
        c = kernel([each.cuda() for each in data]).cpu()
        assert reference.check_implementation(data, c)[0], (m, n, k)
"""


def recipe(shapes):
    entries = [
        {"when": when, "template": "kernels/sm90/resident.cu", "parameters": parameters}
        for when, parameters in shapes
    ]
    fallback = {"template": "kernels/sm90/warp_split.cu"}
    return yaml.safe_dump({"target": "sm_90", "shapes": entries, "fallback": fallback})


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("workspace"))
    for name, int8 in (("awkward", False), ("awkward_int8", True)):
        shapes = (({"n": n, "k": k}, each | {"int8": int8}) for (n, k), each in AWKWARD.items())
        (workspace.submissions_dir / f"{name}.yaml").write_text(recipe(shapes))
    (workspace.submissions_dir / "plain.yaml").write_text(recipe([]))
    return workspace


@pytest.fixture(scope="module")
def session(workspace):
    with Session(workspace, Options(backend="gpu")) as session:
        yield session


@pytest.fixture
def builds(workspace, monkeypatch):
    """Lets `load_inline` work outside a session. pip puts ninja beside Python."""
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(workspace.root / "builds"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def assert_passes(session, name, shapes=None):
    cases = shapes and [{"m": m, "n": n, "k": k, "seed": m} for m, n, k in shapes]
    record = session.evaluate(resolve_submission(session.workspace, name), cases)
    assert (record.cannot_judge, record.findings) == (None, [])
    assert [each.passed for each in record.cases] == [True] * len(cases or session.workspace.cases)


@pytest.mark.parametrize(
    ("when", "parameters", "reason"),
    [
        ({"m": 16}, {}, r"\bk\b"),
        ({"k": 576}, {}, "multiple of 128"),
        ({"k": 640}, {"split": 4}, "needs a step"),
        ({"k": 512}, {"columns": 128}, "at most 32 warps"),
        ({"k": 7168}, {}, "fit in shared memory"),
    ],
)
def test_what_the_resident_template_cannot_do_is_refused(workspace, when, parameters, reason):
    with pytest.raises(UsageError, match=reason) as refusal:
        rendered(workspace, recipe([(when, parameters)]))
    assert refusal.value.file.endswith("trial.yaml") and refusal.value.line


@needs_nvcc
def test_the_recipe_builds_without_spills_or_serialised_wgmma(workspace, tmp_path):
    source = tmp_path / "hopper.cu"
    source.write_text(source_of(resolve_submission(workspace, "hopper").read_text()))
    flags = ["-gencode=arch=compute_90a,code=sm_90a", "-std=c++20", "-cubin", "-Xptxas=-v"]
    build = subprocess.run(["nvcc", *flags, source], cwd=tmp_path, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    assert re.findall(r"(\d+) bytes stack frame", build.stderr) == ["0"] * 7
    assert not re.search("warning|Performance Loss", build.stderr), build.stderr


@needs_hopper
def test_hopper_passes_every_case_of_the_task(session):
    assert_passes(session, "hopper")


@needs_hopper
def test_the_fallback_is_right_for_any_shape(session):
    draw = random.Random(0).randint
    shapes = [(draw(1, 80), 64 * draw(1, 6), 64 * draw(1, 40)) for _ in range(40)]
    assert_passes(session, "plain", [(1, 64, 64), (16, 128, 576), (1025, 64, 192), *shapes])


@needs_hopper
@pytest.mark.parametrize("name", ["awkward", "awkward_int8"])
def test_the_resident_template_is_right_where_nothing_divides(session, name):
    assert_passes(session, name, AWKWARD_SHAPES)


@needs_hopper
@pytest.mark.parametrize("name", ["hopper", "awkward_int8"])
def test_a_block_outside_the_window_of_int8_is_multiplied_in_bf16(
    workspace, builds, name, monkeypatch
):
    monkeypatch.syspath_prepend(workspace.root)
    monkeypatch.setitem(sys.modules, "submission", None)
    kernel = import_kernel(resolve_submission(workspace, name))
    task = SimpleNamespace(**runpy.run_path(workspace.root / "reference.py"))
    benchmarks = [(case["m"], case["n"], case["k"]) for case in workspace.benchmarks]
    draw = random.Random(0).randrange
    for m, n, k in benchmarks if name == "hopper" else AWKWARD_SHAPES:
        for operand, factor in itertools.product((0, 1), (1 / 8, 8)):
            a, b, *_ = data = task.generate_input(m, n, k, seed=m)
            data[operand].view(-1, 32)[draw(data[operand].numel() // 32)] *= factor
            codes, scales = task.quantize(b)
            data = a, b, codes, task.shuffle_weight(codes), task.shuffle_scales(scales)
            assert torch.equal(kernel(data), task.ref_kernel(data)), (m, n, k, operand, factor)


@needs_hopper
@pytest.mark.parametrize("name", ["plain", "awkward", "awkward_int8"])
def test_the_golden_products_come_out_at_every_magnitude(workspace, builds, name, monkeypatch):
    monkeypatch.syspath_prepend(workspace.root)
    monkeypatch.setitem(sys.modules, "submission", None)
    kernel = import_kernel(resolve_submission(workspace, name))
    assert GOLDEN
    for path in GOLDEN:
        golden = {key: torch.from_numpy(array).cuda() for key, array in np.load(path).items()}
        scales = golden["B_scale_sh"].masked_fill(~golden["B_scale_sh_mask"], 0xFF)
        c = kernel((golden["A"].view(torch.bfloat16), None, None, golden["B_shuffle"], scales))
        # One step of bf16, and none of the task's absolute tolerance, which would hide tiny values.
        expected = golden["C"].view(torch.bfloat16)
        torch.testing.assert_close(
            c, expected, rtol=2**-7, atol=0, msg=lambda text, path=path: f"{path.name}: {text}"
        )


@needs_hopper
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="compute-sanitizer is absent")
@pytest.mark.parametrize("tool", ["memcheck", "initcheck", "racecheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(workspace, builds, tool):
    shapes = {
        "hopper": [(case["m"], case["n"], case["k"]) for case in workspace.cases],
        "awkward_int8": AWKWARD_SHAPES,
        "awkward": [*AWKWARD_SHAPES, (3, 64, 64), (37, 128, 576)],
    }
    jobs = {str(resolve_submission(workspace, name)): each for name, each in shapes.items()}
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", sys.executable]
    # With torch's own allocator, a stray access would land inside its pool and go unseen.
    env = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    run = subprocess.run(
        [*command, "-c", UNDER_SANITIZER, repr(jobs)],
        cwd=workspace.root,
        env=env,
        capture_output=True,
        text=True,
    )
    summary = "SUMMARY: 0 (errors|hazards)"
    assert run.returncode == 0 and re.search(summary, run.stdout), run.stdout + run.stderr
