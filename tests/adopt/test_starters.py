"""The templates for mixed-mla and moe-mxfp4, against small tasks built on the aiter stand-in."""

import pytest
from hipsmith.adopt.scaffold import building_blocks, shipped_kernels
from hipsmith.render import resolve_submission
from hipsmith.run.options import Options
from hipsmith.run.session import Session
from hipsmith.starters import create_workspace, stand_ins_for
from hipsmith.target import MI355X
from hipsmith.workspace import Workspace
from workspaces import edit

CHECK = """
def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), rtol=0.02, atol=0.02), ""
"""
MLA = """
import torch
from aiter.mla import mla_decode_fwd

def generate_input(batchsize, qseqlen, kvseqlen, seed):
    generator = torch.Generator().manual_seed(seed)
    draw = lambda *shape: torch.randn(*shape, generator=generator, device="cuda").bfloat16()
    steps = torch.arange(batchsize + 1, dtype=torch.int32, device="cuda")
    cache = {"bf16": draw(batchsize * kvseqlen, 1, 576)}
    config = dict(batch_size=batchsize, q_seq_len=qseqlen, kv_seq_len=kvseqlen, v_head_dim=512,
                  sm_scale=0.1)
    return draw(batchsize * qseqlen, 16, 576), cache, steps * qseqlen, steps * kvseqlen, config

def ref_kernel(data):
    q, cache, queries, keys, config = data
    output, rows = q.new_empty(len(q), 16, 512), torch.arange(len(cache["bf16"]))
    mla_decode_fwd(q, cache["bf16"], output, queries, keys, rows, None, 1, sm_scale=0.1)
    return output
"""
MOE = """
import torch, aiter
from aiter.fused_moe import fused_moe
from aiter.ops.shuffle import shuffle_weight

def generate_input(bs, seed):
    generator = torch.Generator().manual_seed(seed)
    draw = lambda *shape: torch.randn(*shape, generator=generator, device="cuda").bfloat16()
    up, up_scales = aiter.per_1x32_f4_quant(draw(4, 512, 256) / 16)
    down, down_scales = aiter.per_1x32_f4_quant(draw(4, 256, 256) / 16)
    weights, ids = draw(bs, 4).float().softmax(1).topk(3)
    config = dict(bs=bs, d_hidden=256, d_expert=256, n_routed_experts=3, n_shared_experts=1,
                  n_experts_per_token=2)
    return draw(bs, 256), up, down, up_scales, down_scales, weights, ids.int(), config

def ref_kernel(data):
    x, up, down, up_scales, down_scales, weights, ids, _ = data
    shuffle = aiter.fp4_utils.e8m0_shuffle
    return fused_moe(x, shuffle_weight(up), shuffle_weight(down), weights, ids,
                     quant_type=aiter.QuantType.per_1x32,
                     w1_scale=shuffle(up_scales), w2_scale=shuffle(down_scales))
"""


@pytest.mark.parametrize(
    ("name", "reference", "case", "template", "bug"),
    [
        (
            *("mixed-mla", MLA, "batchsize: 2, qseqlen: 2, kvseqlen: 300", "decode.hip"),
            ("sums[panel][c] * decay", "sums[panel][c]"),
        ),
        ("moe-mxfp4", MOE, "bs: 30", "experts.hip", ("pair << 16 | 0x8000", "pair << 16")),
    ],
    ids=["mla", "moe"],
)
def test_the_template_passes_and_a_planted_bug_fails(
    tmp_path, name, reference, case, template, bug
):
    texts = {
        "leaderboard.yaml": f"name: {name}\ngpu: MI355X\ntests: [{{{case}, seed: 1}}]",
        "reference.py": reference + CHECK,
        "task.py": "input_t = output_t = object",
    }
    files = {file: text.encode() for file, text in texts.items()}
    files |= stand_ins_for(files.values()) | building_blocks(MI355X)
    create_workspace(tmp_path, files | shipped_kernels((name,), MI355X))
    workspace = Workspace.find(tmp_path)
    with Session(workspace, Options(backend="emu", explain=False)) as session:
        record = session.evaluate(resolve_submission(workspace, "baseline"))
        assert record.passed and not record.findings, (record.cannot_judge, record.findings)
        edit(tmp_path / "kernels" / template, *bug)
        assert session.evaluate(resolve_submission(workspace, "baseline")).cases[0].passed is False
