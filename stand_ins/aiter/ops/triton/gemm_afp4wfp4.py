"""The older path of this module, which aiter still serves."""

from aiter.ops.triton.gemm.basic.gemm_afp4wfp4 import gemm_afp4wfp4, gemm_afp4wfp4_preshuffle

__all__ = ["gemm_afp4wfp4", "gemm_afp4wfp4_preshuffle"]
