"""The task's Python half, which every rendered submission ends with."""

import torch

from task import input_t, output_t


def launch(
    q: torch.Tensor,
    cache: torch.Tensor,
    kv_indptr: torch.Tensor,
    output: torch.Tensor,
    batchsize: int,
    qseqlen: int,
    kvseqlen: int,
    sm_scale: float,
) -> None:
    """Rendering replaces this body. The arguments fill decode.hip's struct, in order."""


def custom_kernel(data: input_t) -> output_t:
    q, kv_data, _, kv_indptr, config = data
    if (*q.shape[1:], config["v_head_dim"]) != (16, 576, 512):
        raise ValueError("the kernel takes 16 heads, keys of 576 and values of 512")
    output = torch.empty((len(q), 16, 512), dtype=torch.bfloat16, device=q.device)
    sizes = config["batch_size"], config["q_seq_len"], config["kv_seq_len"]
    launch(q, kv_data["bf16"], kv_indptr, output, *sizes, config["sm_scale"])
    return output
