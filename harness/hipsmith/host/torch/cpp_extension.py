"""The module `torch.utils.cpp_extension`. Importing the real one takes a third of a second."""

import sys
import types
from typing import Any

import torch

from hipsmith.host.build import flags
from hipsmith.host.sandbox.patches import Patches
from hipsmith.host.torch.cuda import Unsupported
from hipsmith.host.torch.extension import Extensions

_NAME = "torch.utils.cpp_extension"


def patch_cpp_extension(patches: Patches, extensions: Extensions, unsupported: Unsupported) -> None:
    def missing(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        unsupported(f"{_NAME}.{name}")

    module = types.ModuleType(_NAME)
    vars(module).update(
        __getattr__=missing,
        load=extensions.load,
        load_inline=extensions.load_inline,
        ROCM_HOME="/opt/rocm",
        CUDA_HOME=None,
        IS_HIP_EXTENSION=True,
        # What torch.cuda._compile_kernel asks for.
        include_paths=lambda *_, **__: [],
        COMMON_NVCC_FLAGS=[],
        COMMON_HIPCC_FLAGS=list(flags.FOR_HIP),
    )
    patches.set_item(sys.modules, _NAME, module)
    patches.set(torch.utils, cpp_extension=module)
