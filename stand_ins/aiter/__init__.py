"""A stand-in for AMD's aiter at commit f3be04a, in plain torch: what the MXFP4 and MLA tasks call.

hipsmith imports it only where the real one is absent. Module paths, signatures, strides and padding
are aiter's. Padding that aiter leaves uninitialised is 0xFF, which is NaN as a scale.
"""

import aiter.ops.shuffle
import aiter.ops.triton.quant  # noqa: F401
from aiter.ops.attention import get_mla_metadata_info_v1, get_mla_metadata_v1
from aiter.ops.gemm_op_a4w4 import gemm_a4w4, gemm_a4w4_asm, gemm_a4w4_blockscale
from aiter.ops.quant import (
    ActivationType,
    QuantType,
    get_hip_quant,
    get_torch_quant,
    get_triton_quant,
    per_1x32_f4_quant,
    per_1x32_f4_quant_hip,
    per_1x32_f4_quant_triton,
)
from aiter.utility import dtypes, fp4_utils

__all__ = [
    "ActivationType",
    "QuantType",
    "dtypes",
    "fp4_utils",
    "gemm_a4w4",
    "gemm_a4w4_asm",
    "gemm_a4w4_blockscale",
    "get_hip_quant",
    "get_mla_metadata_info_v1",
    "get_mla_metadata_v1",
    "get_torch_quant",
    "get_triton_quant",
    "per_1x32_f4_quant",
    "per_1x32_f4_quant_hip",
    "per_1x32_f4_quant_triton",
]
