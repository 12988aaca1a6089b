"""What a submission sees without ROCm: headers, the HIP runtime, `load_inline`, `cuda` tensors."""

from hipsmith.host.headers import INCLUDE_DIR, compile_kernels

STAND_INS = "stand_ins"  # a workspace's folder of modules that take the place of the server's

__all__ = ["INCLUDE_DIR", "STAND_INS", "compile_kernels"]
