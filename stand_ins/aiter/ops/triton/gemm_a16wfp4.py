"""The older path of this module, which aiter still serves."""

from aiter.ops.triton.gemm.basic.gemm_a16wfp4 import gemm_a16wfp4, gemm_a16wfp4_preshuffle

__all__ = ["gemm_a16wfp4", "gemm_a16wfp4_preshuffle"]
