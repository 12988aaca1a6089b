"""What a submission sees without ROCm: headers, the HIP runtime, `load_inline`, `cuda` tensors."""

from hipsmith.host.headers import INCLUDE_DIR, compile_kernels

__all__ = ["INCLUDE_DIR", "compile_kernels"]
