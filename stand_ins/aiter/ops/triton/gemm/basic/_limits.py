"""What Triton refuses when aiter launches one of its GEMM kernels."""

import torch
from torch import Tensor

_BLOCKS = ("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K")
_REQUIRED = {
    *(*_BLOCKS, "GROUP_SIZE_M", "NUM_KSPLIT", "num_warps", "num_stages"),
    *("waves_per_eu", "matrix_instr_nonkdim", "cache_modifier"),
}
_OPTIONAL = {"SPLITK_BLOCK_SIZE", "kpack"}
# Past these, only the compiler can tell whether a kernel builds and fits.
_USUAL = {
    "BLOCK_SIZE_M": range(1, 257),
    "BLOCK_SIZE_N": range(16, 257),
    "BLOCK_SIZE_K": range(64, 1025),
    "GROUP_SIZE_M": range(1, 65),
    "NUM_KSPLIT": range(1, 33),
    "num_warps": range(1, 17),
    "num_stages": range(1, 4),
    "matrix_instr_nonkdim": (16, 32),
    "cache_modifier": (None, "", ".cg", ".ca"),
}
_LDS_BYTES = 160 * 1024


def check_launch(
    x: Tensor, *quantized: Tensor, config: dict | None, is_preshuffled: bool = False
) -> None:
    """`x` is the left operand, quantised or not."""
    for tensor in (x, *quantized):
        if tensor.dtype in (torch.float4_e2m1fn_x2, torch.float8_e8m0fnu):
            raise KeyError(f"Triton has no type {tensor.dtype}; view the tensor as uint8")
        if tensor.dim() != 2:
            raise ValueError(f"a GEMM's operand has 2 dimensions, not {tensor.dim()}")
    if config is None:
        return
    if missing := sorted(_REQUIRED - config.keys()):
        raise KeyError(f"the config has no {', '.join(missing)}")
    if unknown := sorted(config.keys() - _REQUIRED - _OPTIONAL):
        raise NotImplementedError(f"{', '.join(unknown)} in the config")
    for key, usual in _USUAL.items():
        is_size = key in (*_BLOCKS, "num_warps")
        if config[key] not in usual or (is_size and config[key].bit_count() != 1):
            raise NotImplementedError(f"{key} = {config[key]!r}")
    m, n, k = (config[key] for key in _BLOCKS)
    if is_preshuffled and k < 256:
        raise RuntimeError(
            "shuffled scales come in tiles of 256 along K, so BLOCK_SIZE_K is too small"
        )
    x_bytes = 0.5 if x.dtype == torch.uint8 else x.itemsize
    if (m * x_bytes + n / 2) * k * max(config["num_stages"] - 1, 1) > _LDS_BYTES:
        raise NotImplementedError("tiles that may not fit in LDS")
