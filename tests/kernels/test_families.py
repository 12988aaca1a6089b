"""The gfx950 templates on the emulator, with the sanitizer on."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hipsmith.render import Entry, dump_recipe, find_recipe, load_recipe
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels.judging import assert_clean, evaluate
from support import ROOT
from workspaces import edit, new_workspace

FAMILIES = ("baseline", "shared_a", "grid_split", "producer_consumer")
GOLDEN = sorted(ROOT.glob("tests/workspace/golden/edge_*.npz"))

# A negative seed picks a golden file for A and B, in place of the random draw.
GOLDEN_INPUTS = f"""
import numpy
_generate_random, _draw_random = generate_input, _draw

def generate_input(m, n, k, seed):
    global _draw
    _draw = _draw_random
    if seed < 0:
        arrays = numpy.load({list(map(str, GOLDEN))}[seed % {len(GOLDEN)}])
        pending = [torch.from_numpy(arrays[key]).view(torch.bfloat16) for key in "BA"]
        _draw = lambda *_: pending.pop()
    return _generate_random(m, n, k, abs(seed))
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("workspace"))
    with (workspace.root / "reference.py").open("a") as file:
        file.write(GOLDEN_INPUTS)
    with Session(workspace, Options(backend="emu")) as session:
        yield session


def case(m, n, k, seed=0):
    return {"m": m, "n": n, "k": k, "seed": seed}


def test_tuned_passes_every_case_of_the_task(session):
    record = evaluate(session, "tuned", None)
    assert_clean(record)
    assert len(record.cases) == 10


@pytest.mark.parametrize("name", ["tuned_handoff", "tuned_lds"])
def test_a_rival_passes_the_benchmarks(session, name):
    assert_clean(evaluate(session, name, session.workspace.benchmarks))


def test_a_chunk_of_three_steps_reads_no_scale_of_the_next(session):
    parameters = "{waves_k: 1, steps: 12, chunks: 4, a_lanes: 2}"
    recipe = f"fallback: {{template: gfx950/shared_a.hip, parameters: {parameters}}}"
    (session.workspace.submissions_dir / "thirds.yaml").write_text(recipe)
    assert_clean(evaluate(session, "thirds", [case(16, 64, 1536)]))


def test_a_kernel_states_its_limits(session):
    path = session.workspace.root / "kernels/gfx950/wave_split.hip"
    original = path.read_text()
    edit(path, "14, 16]", "14, 16, 17]")
    recipe = "fallback: {template: gfx950/wave_split.hip, parameters: {waves: 17}}"
    (session.workspace.submissions_dir / "wide.yaml").write_text(recipe)
    try:
        record = evaluate(session, "wide", [case(1, 64, 64)])
    finally:
        path.write_text(original)
    assert "a workgroup has at most 16 waves" in record.findings[0].message


@pytest.mark.parametrize("name", [*FAMILIES, "tuned"])
def test_any_shape_is_right(session, name):
    multiples = st.integers(1, 20).map((64).__mul__)
    shapes = st.builds(case, st.integers(1, 70), st.integers(1, 5).map((64).__mul__), multiples)

    @settings(derandomize=True, max_examples=4, deadline=None, database=None)
    @given(st.lists(shapes, min_size=4, max_size=4, unique_by=str))
    def check(cases):
        assert_clean(evaluate(session, name, cases))

    check()
    assert_clean(evaluate(session, name, [case(16, 128, 4096), case(16, 128, 576)]))


@pytest.mark.parametrize("name", FAMILIES)
def test_ties_zeros_and_extreme_scales_are_quantised_as_aiter_does(session, name):
    shapes = [(*np.load(path)["C"].shape, np.load(path)["A"].shape[1]) for path in GOLDEN]
    cases = [case(*shape, seed=index - len(shapes)) for index, shape in enumerate(shapes)]
    assert_clean(evaluate(session, name, cases))


def random_entries(template, count, seed):
    """Allowed parameters, each for its own shape, fixed wholly or by m alone."""
    chance = random.Random(seed)
    for m in chance.sample([*range(1, 70), 96, 128], count):
        shape = {"m": m, "n": 64 * chance.randint(1, 6), "k": 64 * chance.choice([1, 3, 8, 13, 16])}
        when = chance.choice([shape, {"m": m}])
        while True:
            values = {
                name: chance.choice(each.values) for name, each in template.parameters.items()
            }
            if not template.violation(values, when):
                yield Entry(when, template, values), case(**shape)
                break


@pytest.mark.parametrize("name", FAMILIES)
def test_any_allowed_parameters_are_right(session, name, count=6, seed=1):
    recipe = load_recipe(session.workspace, find_recipe(session.workspace, name))
    (fallback,) = recipe.entries[-1:]
    entries, cases = zip(*random_entries(fallback.template, count, seed), strict=True)
    text = dump_recipe(replace(recipe, entries=(*entries, fallback)))
    (session.workspace.submissions_dir / "random.yaml").write_text(text)
    record = evaluate(session, "random", cases)
    # The templates only estimate their registers, so an extreme choice may still spill.
    assert_clean(
        replace(record, findings=[each for each in record.findings if each.kind != "spill"])
    )


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("common/mxfp4.h", "block % 4 * 16 + row % 16", "(block + 1) % 4 * 16 + row % 16"),
        ("common/mxfp4.h", "block / 4 % 2 * 2 + row / 16 % 2", "block / 4 % 2 + row / 16 % 2 * 2"),
        ("common/mxfp4.h", "largest + 0x20", "largest + 0x40"),
        (
            "cdna/narrow.h",
            "(uint32_t{pairs[i]})",
            "(__builtin_rotateleft32(pairs[i], 16))",
        ),
    ],
    ids=["scale index", "scale byte", "scale rounding", "nibble order"],
)
def test_a_broken_template_fails(session, file, old, new):
    path = session.workspace.root / "kernels" / file
    original = path.read_text()
    edit(path, old, new)
    try:
        record = evaluate(session, "baseline", [case(16, 64, 512)])
    finally:
        path.write_text(original)
    assert (record.exit_code, {each.kind for each in record.findings}) == (1, {"mismatch"})


def test_a_compile_error_points_at_the_template(session):
    path = session.workspace.root / "mine.hip"
    path.write_text('#include "kernels/gfx950/tile.h"\n\nint broken = ;\n')
    (session.workspace.submissions_dir / "mine.yaml").write_text("fallback: {template: mine.hip}")
    record = evaluate(session, "mine", [case(1, 64, 64)])
    assert (record.exit_code, record.findings[0].file, record.findings[0].line) == (1, str(path), 3)


def test_the_example_template_of_the_first_manual_works(session):
    root = session.workspace.root
    shutil.copy(ROOT / "tests/released/one_wave.hip", root / "kernels/gfx950")
    recipe = "fallback: {template: gfx950/one_wave.hip, parameters: {steps: 2, tiles_n: 2}}"
    (root / "submissions/one_wave.yaml").write_text(recipe)
    assert_clean(evaluate(session, "one_wave", [case(20, 192, 576)]))
