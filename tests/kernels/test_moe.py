"""The MoE templates on the emulator, under the sanitizer and a tighter check than the task's."""

import random
from dataclasses import replace

import pytest
import yaml
from hipsmith.render import Entry, dump_recipe, find_recipe, load_recipe
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from kernels.judging import assert_clean, evaluate
from workspaces import edit, new_workspace

# The seed's hundreds choose a routing, in place of the router's.
ROUTINGS = ["drawn", "one expert", "twice the same", "few experts"]
OTHER_ROUTINGS = """
RTOL, ATOL = 2**-7, 1e-4  # the last bit of a bf16
_generate = generate_input

def generate_input(seed, **sizes):
    data = _generate(seed=seed, **sizes)
    ids = data[10]
    if seed // 100 == 1:
        ids[:] = 2
    if seed // 100 == 2:
        ids[:, 1] = ids[:, 0]
    if seed // 100 == 3:
        ids[:] = ids % 3 * 2
    if seed == 400:
        return *data[:10], ids.long(), data[11]
    return data
"""
WITH_AITER = """
import aiter
from aiter.fused_moe import fused_moe

def custom_kernel(data):
    x, *_, gate_up, down, gate_up_scales, down_scales, weights, ids, _ = data
    return fused_moe(x, gate_up, down, weights, ids, quant_type=aiter.QuantType.per_1x32,
                     w1_scale=gate_up_scales, w2_scale=down_scales)
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("workspace"), "amd-moe-mxfp4")
    with (workspace.root / "reference.py").open("a") as file:
        file.write(OTHER_ROUTINGS)
    with Session(workspace, Options(backend="emu", explain=False)) as session:
        yield session


def case(bs, dhidden=256, dexpert=256, experts=5, routed=2, shared=1, routing="drawn"):
    sizes = {"dhidden": dhidden, "dexpert": dexpert, "nroutedexperts": experts}
    choices = {"nexpertspertoken": routed, "nsharedexperts": shared}
    return sizes | choices | {"bs": bs, "seed": 100 * ROUTINGS.index(routing)}


def test_the_reference_is_what_aiters_stand_in_computes_from_the_shuffled_weights(session):
    (session.workspace.submissions_dir / "with_aiter.py").write_text(WITH_AITER)
    assert evaluate(session, "with_aiter", [case(9, 512, 768)]).passed


def test_baseline_takes_any_routing_and_shapes_that_divide_badly(session):
    cases = [case(37, 768, routing=routing) for routing in ROUTINGS]
    cases += [case(1, 1280, 768, shared=0), case(3, experts=70, routed=14, shared=2)]
    assert_clean(evaluate(session, "baseline", [*cases, case(1030, experts=2, routed=1, shared=0)]))


def test_the_tuned_parameters_are_right_on_small_shapes(session):
    """The benchmarks are slow to emulate, so each entry is moved to a shape with few weights."""
    tuned = (session.workspace.submissions_dir / "tuned.yaml").read_text()
    recipe = yaml.safe_load(tuned)
    cases = []
    for index, entry in enumerate(recipe["shapes"]):
        rows, steps = (entry["parameters"][name] for name in ("rows", "down_steps"))
        cases.append(case(rows + 1 + index, 256 if steps > 2 else 1280, 256 * steps, experts=3))
        entry["when"] = {name: cases[-1][name] for name in entry["when"]}
    (session.workspace.submissions_dir / "moved.yaml").write_text(yaml.safe_dump(recipe))
    assert_clean(evaluate(session, "moved", cases))


def test_any_allowed_parameters_are_right(session, count=2, seed=1):
    recipe = load_recipe(session.workspace, find_recipe(session.workspace, "baseline"))
    (fallback,) = recipe.entries
    template, draw, entries, cases = fallback.template, random.Random(seed), [], []
    while len(entries) < count:
        widths = (256 * draw.randint(1, most) for most in (5, 4))
        shape = case(draw.randint(1, 150), *widths, routing=draw.choice(ROUTINGS))
        values = {name: draw.choice(each.values) for name, each in template.parameters.items()}
        if not template.violation(values, recipe.shape_of(shape)):
            entries.append(Entry(recipe.shape_of(shape), template, values))
            cases.append(shape)
    text = dump_recipe(recipe.with_entries(entries))
    (session.workspace.submissions_dir / "random.yaml").write_text(text)
    record = evaluate(session, "random", cases)
    # The template only estimates its registers, so an extreme choice may still spill.
    assert_clean(replace(record, findings=[f for f in record.findings if f.kind != "spill"]))


def test_a_layer_past_the_limits_is_refused_with_the_limit(session):
    record = evaluate(session, "baseline", [case(1, experts=17, routed=17)])
    assert record.exit_code == 1 and "16 for each token" in record.findings[0].message
    record = evaluate(session, "baseline", [case(1) | {"seed": 400}])
    assert record.exit_code == 1 and "topk_ids int32" in record.findings[0].message


def test_ties_that_round_to_even_fail(session):
    path = session.workspace.root / "kernels/moe/layer.h"
    original = path.read_text()
    edit(path, "| 0x00010001", "")
    try:
        assert evaluate(session, "baseline", [case(4)]).cases[0].passed is False
    finally:
        path.write_text(original)
