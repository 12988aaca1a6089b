"""What a submission sees without ROCm: headers, the HIP runtime, `load_inline`, `cuda` tensors."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hipsmith.host.build.headers import INCLUDE_DIR, compile_kernels

STAND_INS = "stand_ins"  # a workspace's folder of modules that take the place of the server's

__all__ = ["INCLUDE_DIR", "STAND_INS", "compile_kernels"]


def __getattr__(name: str) -> Any:
    """Import on first use: a GPU's machine may lack what the compiler needs."""
    if name in __all__:
        return getattr(importlib.import_module(f"{__name__}.build.headers"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
