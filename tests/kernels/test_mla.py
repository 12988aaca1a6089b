"""The MLA template under the sanitizer, and held to far more than the task's tolerance."""

import re

import pytest
import yaml
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from kernels.judging import assert_clean, evaluate
from workspaces import new_workspace

# The seed's thousands choose how the inputs are changed, and its hundreds the check.
CHANGES = ["none", "ragged", "peaked", "narrow", "uneven queries", "unpadded"]
CHECKS = ["bf16 within 1%", "bf16 within 8%", "mxfp4 within 1%"]
STRICT_REFERENCE = """
_generate = generate_input

def generate_input(batchsize, qseqlen, kvseqlen, seed):
    q, kv_data, qo_indptr, kv_indptr, config = _generate(batchsize, qseqlen, kvseqlen, seed)
    if seed // 1000 == 1:  # the first sequence is empty, and the second has one token
        generator = torch.Generator().manual_seed(seed)
        cuts = torch.randint(4, batchsize * kvseqlen, (batchsize - 2,), generator=generator)
        kv_indptr = torch.tensor([3, 3, 4, *sorted(cuts.tolist())]).to(kv_indptr)
    if seed // 1000 == 2:  # a few tokens get all the weight, and 2^score overflows a float
        q = q * 64
    if seed // 1000 == 3:
        q = q[:, :8]
    if seed // 1000 == 4:
        q = q[1:]
    if seed // 1000 == 5:
        codes, scales = kv_data["mxfp4"]
        kv_data["mxfp4"] = codes, scales.view(torch.uint8)[:, :18].contiguous().view(scales.dtype)
    return q, kv_data, qo_indptr, kv_indptr, config | {"check": seed // 100 % 10}

def ref_kernel(data):
    q, kv_data, _, kv_indptr, config = data
    cache = kv_data["bf16"][:, 0].double()
    if config["check"] == 2:
        codes, scales = (each.view(torch.uint8) for each in kv_data["mxfp4"])
        cache = mxfp4.dequantize(codes[:, 0], scales[: len(cache), :18]).double()
    bounds, outputs = kv_indptr.tolist(), []
    for query, heads in enumerate(q.double()):
        sequence, place = divmod(query, config["q_seq_len"])
        end = bounds[sequence + 1] - (config["q_seq_len"] - 1 - place)
        keys = cache[bounds[sequence] : max(end, 0)]
        outputs.append((heads @ keys.T * config["sm_scale"]).softmax(1) @ keys[:, :512])
    return torch.stack(outputs)

def check_implementation(data, output):
    expected, limit = ref_kernel(data).flatten(1), (0.01, 0.08, 0.01)[data[4]["check"]]
    errors, sizes = (output.double().flatten(1) - expected).norm(dim=1), expected.norm(dim=1)
    return bool((errors <= limit * sizes).all()), f"relative errors {(errors / sizes).tolist()}"
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    workspace = new_workspace(tmp_path_factory.mktemp("workspace"), "amd-mixed-mla")
    with (workspace.root / "reference.py").open("a") as file:
        file.write(STRICT_REFERENCE)
    with Session(workspace, Options(backend="emu", explain=False)) as session:
        yield session


def case(batchsize, kvseqlen, check, change="none", qseqlen=1):
    seed = 1000 * CHANGES.index(change) + 100 * CHECKS.index(check)
    return {"batchsize": batchsize, "qseqlen": qseqlen, "kvseqlen": kvseqlen, "seed": seed}


def awkward_cases(check):
    return [
        case(1, 1, check),
        case(3, 517, check),
        case(7, 150, check, "ragged"),
        case(5, 90, check, "ragged", qseqlen=3),
        case(45, 9, check, "ragged"),  # a number of parts that is no power of two
        case(130, 2, check),  # too many sequences to split
    ]


def test_the_bf16_cache_is_within_1_percent_of_float64(session):
    check = "bf16 within 1%"
    cases = [*awkward_cases(check), case(2, 1024, check), case(2, 300, check, "peaked")]
    assert_clean(evaluate(session, "baseline", cases))


def test_tuned_is_within_8_percent_of_float64_but_not_within_1(session):
    check = "bf16 within 8%"
    benchmarks = [case(4, 1024, check), case(4, 1024, check, "ragged"), case(4, 8192, check)]
    assert_clean(evaluate(session, "tuned", [*awkward_cases(check), *benchmarks]))
    (strict,) = evaluate(session, "tuned", [case(1, 100, "bf16 within 1%")]).cases
    assert re.search(r"relative errors \[0\.0[3-7]", strict.message)


def test_tuned_s_other_parameters_and_the_deepest_rings_are_right_on_small_shapes(session):
    path = session.workspace.submissions_dir / "tuned.yaml"
    large = [entry["parameters"] for entry in yaml.safe_load(path.read_text())["shapes"][2:]]
    extremes = [
        {"cache_bits": 16, "tokens": 32, "stages": 3, "splits": 64, "one_launch": True},
        {"cache_bits": 8, "tokens": 32, "stages": 6, "splits": 2, "fp8_parts": True},
        {"cache_bits": 4, "tokens": 32, "stages": 6, "splits": 1},
    ]
    template, shapes, cases = {"template": "mla/decode.hip"}, [], []
    for index, parameters in enumerate({str(each): each for each in large + extremes}.values()):
        check = {16: CHECKS[0], 8: CHECKS[1], 4: CHECKS[2]}[parameters.get("cache_bits", 8)]
        cases.append(case(3, 400 + index, check, "ragged"))
        shapes.append(template | {"when": {"kvseqlen": 400 + index}, "parameters": parameters})
    path.with_stem("moved").write_text(yaml.safe_dump({"shapes": shapes, "fallback": template}))
    assert_clean(evaluate(session, "moved", cases))


def test_the_mxfp4_cache_adds_no_error_to_that_of_its_format(session):
    check = "mxfp4 within 1%"
    cases = [*awkward_cases(check), case(32, 70, check, "ragged"), case(2, 70, check, "unpadded")]
    assert_clean(evaluate(session, "tuned_mxfp4", cases))


@pytest.mark.parametrize(
    ("change", "words"), [("narrow", "takes 16 heads"), ("uneven queries", "q_seq_len queries")]
)
def test_other_shapes_are_refused_with_the_limit(session, change, words):
    record = evaluate(session, "baseline", [case(2, 8, "bf16 within 1%", change)])
    assert record.exit_code == 1 and words in record.findings[0].message
