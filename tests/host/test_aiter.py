"""The workspace's stand-in for aiter, as submissions reach it."""

import sys

import pytest
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.workspace import Workspace
from run.toy import RIGHT, make_workspace, write
from support import ROOT, hipsmith

CASES = [{"m": 4, "n": 64, "k": 192, "seed": 1}, {"m": 40, "n": 96, "k": 512, "seed": 2}]

OPENING = """\
import os
import torch
import aiter
import reference
from aiter import QuantType, dtypes
from aiter.ops.shuffle import shuffle_weight
from aiter.ops.triton.gemm.basic.gemm_a16wfp4 import gemm_a16wfp4, gemm_a16wfp4_preshuffle
from aiter.ops.triton.gemm_afp4wfp4 import gemm_afp4wfp4, gemm_afp4wfp4_preshuffle
from aiter.ops.triton.quant import dynamic_mxfp4_quant
from aiter.utility import fp4_utils

def custom_kernel(data):
    a, b, b_q, b_shuffle, b_scale_sh = data
    (m, k), n = a.shape, len(b)
    w = b_shuffle.view(torch.uint8).reshape(n // 16, -1)
    w_scales = b_scale_sh.view(torch.uint8)[:n].reshape(n // 32, -1)
"""

GEMMS = {
    "gemm_a4w4": """
    codes, scales = dynamic_mxfp4_quant(a)
    assert scales.stride() == (1, m) and codes.dtype == scales.dtype == torch.uint8
    scales = fp4_utils.e8m0_shuffle(scales).view(dtypes.fp8_e8m0)
    c = aiter.gemm_a4w4(codes.view(dtypes.fp4x2), shuffle_weight(b_q), scales, b_scale_sh)
    assert scales.shape[0] == 256 and c.untyped_storage().nbytes() == (m + -m % 32) * n * 2
    return c""",
    "gemm_a16wfp4": "    return gemm_a16wfp4(a.float(), *dynamic_mxfp4_quant(b))",
    "gemm_a16wfp4_preshuffle": """
    c = torch.empty(m, n, dtype=torch.bfloat16, device="cuda")
    gemm_a16wfp4_preshuffle(a, w, w_scales, prequant=True, y=c)
    return c""",
    "gemm_afp4wfp4": """
    (x, x_scales), (w, w_scales) = dynamic_mxfp4_quant(a), dynamic_mxfp4_quant(b)
    return gemm_afp4wfp4(x, w, x_scales, w_scales)""",
    "gemm_afp4wfp4_preshuffle": """
    x, scales = dynamic_mxfp4_quant(a)
    scales = scales if m < 32 else fp4_utils.e8m0_shuffle(scales).view(8, -1)
    return gemm_afp4wfp4_preshuffle(x, w, scales, w_scales)""",
}


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aiter")
    with Session(Workspace.find(ROOT), Options(backend="emu", second_call=False)) as session:
        yield lambda body: session.bench([write(folder, OPENING + body)], CASES)[0]


@pytest.mark.parametrize("name", GEMMS)
def test_each_gemm_is_right_and_is_named_as_the_stand_ins_work(evaluate, name):
    record = evaluate(GEMMS[name])
    assert record.passed, (record.cannot_judge, record.findings)
    (warning,) = record.findings
    assert "went unchecked" in warning.message and "HIPSMITH_AITER" in warning.advice
    for case in record.cases:
        assert case.outside[-1] == f"aiter.{name} (stand-in)"
        assert case.partial and not case.kernels


def test_the_three_quantisers_differ_as_aiters_do(evaluate):
    record = evaluate("""
    x = torch.zeros(1, 64, dtype=torch.bfloat16, device="cuda")
    x[0, :6] = torch.tensor([4, 0.25, 1.25, 2.5, -5, -0.1])
    x[0, 32] = 6
    def decoded(codes, scales):
        values = fp4_utils.mxfp4_to_f32(codes)[0, :6].tolist()
        return values, fp4_utils.e8m0_to_f32(scales)[0, :2].tolist(), tuple(scales.shape)
    even, away = [4, 0, 1, 2, -4, 0], [4, 0.5, 1.5, 3, -6, 0]
    assert decoded(*dynamic_mxfp4_quant(x)) == (even, [1, 1], (1, 2))
    assert decoded(*aiter.get_triton_quant(QuantType.per_1x32)(x)) == (away, [1, 1], (256, 8))
    assert decoded(*aiter.get_torch_quant(QuantType.per_1x32)(x)) == (even, [1, 2], (1, 2))
    shuffled = fp4_utils.dynamic_mxfp4_quant(x, shuffle=True)[1].view(torch.uint8).flatten()
    assert (shuffled[:256] == 127).all() and (shuffled[256:] == 255).all()
    assert fp4_utils.f32_to_e8m0(x.new_tensor([1.4, 1.5]).float()).float().tolist() == [1, 2]
    assert fp4_utils.f32_to_mxfp4(x[:, 3:5]).view(torch.uint8).item() == 0xE4

    from aiter.ops.triton.utils._triton import arch_info
    from aiter.ops.triton.utils.core import AITER_TRITON_CONFIGS_PATH
    open(f"{AITER_TRITON_CONFIGS_PATH}/gemm/{arch_info.get_arch()}.json", "w").close()
    assert AITER_TRITON_CONFIGS_PATH.startswith(os.environ["TMPDIR"])
    assert reference.generate_input(1, 64, 64, 0)[4].device == torch.device("cuda:0")
    return reference.ref_kernel(data)""")
    assert record.passed, (record.cannot_judge, record.findings)


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("aiter.topk_softmax", "aiter.topk_softmax"),
        ("from aiter.jit.core import compile_ops", "aiter.jit"),
        ("from aiter.ops import norm", "norm"),
        (
            "from aiter.fused_moe import fused_moe; fused_moe(a, b_q[None], b_q[None], a.float(), "
            "a.int(), quant_type=QuantType.per_1x32)",
            "is_shuffled",
        ),
        ("gemm_a16wfp4_preshuffle(a, w, w_scales, skip_reduce=True)", "skip_reduce"),
    ],
)
def test_what_the_stand_in_lacks_is_named_despite_a_fallback(evaluate, statement, name):
    record = evaluate(
        f"    try: {statement}\n    except: pass\n    return reference.ref_kernel(data)"
    )
    assert record.exit_code == 3
    assert name in record.cannot_judge


def test_what_aiter_refuses_is_refused(evaluate):
    record = evaluate("""
    from aiter.mla import mla_decode_fwd
    assert shuffle_weight(b_q).is_shuffled
    x, scales = aiter.get_triton_quant(QuantType.per_1x32)(a, shuffle=True)
    out, name = a.new_empty(64, n), "_ZN5aiter41f4gemm_bf16_per1x32Fp4_BpreShuffle_{}x128E"
    config = dict(BLOCK_SIZE_M=16, BLOCK_SIZE_N=64, BLOCK_SIZE_K=256, GROUP_SIZE_M=1, NUM_KSPLIT=1)
    config |= dict(num_warps=4, num_stages=2, waves_per_eu=2, matrix_instr_nonkdim=16)
    config |= dict(cache_modifier="")
    q, cache = a.new_zeros(1, 16, 576), a.new_zeros(1, 1, 1, 576)
    bounds, fp8 = torch.arange(2, dtype=torch.int32, device="cuda"), dtypes.fp8
    def assembly(x=x, out=out, rows=32):
        return aiter.gemm_a4w4_asm(x, b_shuffle, scales, b_scale_sh, out, name.format(rows))
    def triton(w=w, config=config):
        return gemm_a16wfp4_preshuffle(a, w, w_scales, config=config)
    def attend(q=q, cache=cache):
        mla_decode_fwd(q, cache, a.new_empty(1, 16, 512), bounds, bounds, bounds[:1], bounds[1:], 1)
    assembly(), triton(), attend()
    for number, call in enumerate([
        lambda: assembly(rows=16), lambda: assembly(x.view(torch.uint8)),
        lambda: assembly(out=out.half()), lambda: triton(w.view(dtypes.fp4x2)),
        lambda: triton(config={"NUM_KSPLIT": 1}), lambda: triton(w, config | {"BLOCK_SIZE_K": 128}),
        lambda: attend(cache=cache[0]), lambda: attend(q.half(), cache.half()),
        lambda: attend(cache=cache.to(fp8)), lambda: attend(q.to(fp8), cache.to(fp8)),
        lambda: dynamic_mxfp4_quant(a[None]),
    ]):
        try: call()
        except Exception: continue
        raise AssertionError(number)
    return reference.ref_kernel(data)""")
    assert record.passed, (record.cannot_judge, record.findings)


def test_one_files_patches_do_not_reach_the_next(evaluate):
    body = """
    return reference.ref_kernel(data)

assert aiter.gemm_a4w4 is not None
aiter.gemm_a4w4 = None"""
    assert evaluate(body).passed and evaluate(body).passed


def test_an_installed_module_comes_before_its_stand_in(tmp_path):
    root = make_workspace(tmp_path / "task")
    for folder, names in ((root / "stand_ins", ("real", "absent")), (tmp_path, ("real",))):
        folder.mkdir(exist_ok=True)
        for name in names:
            (folder / f"{name}.py").write_text(f"FOLDER = {folder.name!r}")
    check = "import absent, real\nassert absent.FOLDER == 'stand_ins' != real.FOLDER\n"
    path = ":".join([str(tmp_path), *sys.path])
    done = hipsmith("eval", write(root, check + RIGHT), cwd=root, env={"PYTHONPATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    assert not (root / "stand_ins" / "__pycache__").exists()
