"""Imports aiter as the server's evaluator has, before it gets to a submission."""

import enum
import importlib
import logging
import os
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

from .assembly_gemm import AssemblyGemm
from .mla_assembly import AssemblyMla
from .mla_splits import Metadata, Reduce

# The official reference.py imports these, so a file that edits them on disk comes too late.
PRELOADED = ("aiter.ops.shuffle", "aiter.ops.triton.quant", "aiter.utility.fp4_utils")

QuantType = enum.IntEnum(
    "QuantType", "No per_Tensor per_Token per_1x32 per_1x128 per_128x128", start=0
)
ActivationType = enum.IntEnum("ActivationType", "No Silu Gelu Swiglu", start=-1)


def start(folder: Path, gpu) -> None:
    """`folder` is a copy of the checkout that this process has to itself."""
    os.environ.update(
        GPU_ARCHS=gpu.target.architecture,
        CU_NUM=str(gpu.target.compute_units),
        AITER_ROOT_DIR=str(folder / ".aiter"),
    )
    for name in ("AITER_JIT_DIR", "AITER_META_DIR", "AITER_REBUILD"):  # of the user's own builds
        os.environ.pop(name, None)
    gpu.redirect("/tmp/aiter_configs", folder / ".configs")  # where it merges tuning tables
    sources = folder / "aiter_meta" if (folder / "aiter_meta").is_dir() else folder
    # Listing a folder fills it, for C++ that opens a code object under AITER_ASM_DIR.
    for kernels in ("f4gemm", "mla"):
        list(sources.glob(f"hsa/{gpu.target.architecture}/{kernels}/*"))
    sys.path[:0] = [str(folder), str(sources)]

    _provide("module_aiter_enum", QuantType=QuantType, ActivationType=ActivationType)
    _provide("module_gemm_common", get_padded_m=get_padded_m)
    _provide("module_gemm_a4w4_asm", gemm_a4w4_asm=AssemblyGemm(gpu))
    _provide("module_mla_asm", mla_decode_stage1_asm_fwd=AssemblyMla(gpu))
    _provide("module_mla_metadata", get_mla_metadata_v1=Metadata(gpu))
    _provide("module_mla_reduce", mla_reduce_v1=Reduce(gpu))
    sys.modules["cpp_extension"] = _builder(gpu)
    _import_without_tools("csrc.cpp_itfs.utils")

    _set_up_logging()
    for name in PRELOADED:
        importlib.import_module(name)
    core = sys.modules["aiter.jit.core"]
    core.check_numa = lambda: None  # a warning about this machine
    core.build_module = lambda name, *_, **__: gpu.lack(f"aiter's compiled {name}")


def get_padded_m(M: int, N: int, K: int, gl: int) -> int:
    """The M under which to look a shape up in the tuning table: a fine step first, then coarse."""
    if gl == 0:
        step = 16 if M <= 256 else 32 if M <= 1024 else 64 if M <= 4096 else 128
        return M + -M % step
    if gl == 1:
        return 8192 if M > 8192 and N > 4096 else 1 << max(M - 1, 0).bit_length()
    return M


def _set_up_logging() -> None:
    """Left to itself, aiter would import all of torch's compiler for this, which takes seconds."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("[%(name)s] %(message)s"))
    handler.addFilter(lambda record: not str(record.msg).startswith("import ["))  # of our modules
    logger = logging.getLogger("aiter")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)


def _provide(name: str, **functions) -> None:
    module = types.ModuleType(name)
    vars(module).update(functions, __file__=__file__)
    for function in functions.values():
        function.__doc__ = "Members:"  # otherwise aiter reads pybind11's signature from it
    sys.modules[name] = sys.modules[f"aiter.jit.{name}"] = module


def _builder(gpu) -> types.ModuleType:
    """In place of aiter's copy of torch's builder, whose import needs hipconfig."""
    module = types.ModuleType("cpp_extension")
    module.get_hip_version = lambda: gpu.target.software.rocm
    module.executable_path = gpu.lack
    module._jit_compile = lambda name, *_, **__: gpu.lack(f"aiter's compiled {name}")
    return module


def _import_without_tools(name: str) -> None:
    """The module asks git and ROCm for facts that only its own builds need."""
    nothing = subprocess.CompletedProcess([], 0, "", "")
    with (
        mock.patch.object(subprocess, "run", return_value=nothing),
        mock.patch.object(subprocess, "check_output", return_value=b""),
    ):
        importlib.import_module(name)
