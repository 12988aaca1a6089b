"""Torch's translation of an extension's source for ROCm, done by the installed torch's own code.

It works on the text alone. It renames the CUDA names in its table, turns each `<<<>>>` into
`hipLaunchKernelGGL`, and in a .cu file makes `::min` of `std::min`. Every line keeps its number.
"""

import functools
import importlib
import importlib.util
import re
import sys
import threading
from pathlib import Path
from types import ModuleType

from hipsmith.errors import CannotJudgeError, SubmissionError
from hipsmith.toolchain.cache import cached, content_key

GARBLED = (
    "torch's hipify rewrites each <<<>>> as text, and garbles braces, subscripts, `>>` and commas "
    "in templates: put such parts in variables first"
)

# What later tables rename and that of the server's torch 2.10 does not.
_RENAMED_LATER = re.compile(
    r"HIP_CHECK|mixed_utils|Gpu\w+|top_k_\w+|(?:device_functions|driver_types|library_types)\.h"
    r"|cu(?:ModuleGetGlobal|LaunchCooperativeKernel)|nvrtcGetCUBIN\w*|nvtxRange(?:Push|Start)"
    r"|cudaEvent(?:Record(?:WithFlags|Default|External)|Wait\w+)|cudaStreamCaptureStatusInvalidated"
    r"|cudaDevAttr(?:MaxBlocksPerMultiprocessor|Cooperative\w+|MemoryPoolsSupported)"
    r"|cudaDevice(?:SetLimit|[GS]etMemPool)|cudaMallocFromPoolAsync|cudaMemPool(?:Create|Destroy)"
    r"|hip/hip/"
)
_NEEDED = (
    "RE_PYTORCH_PREPROCESSOR",
    "PYTORCH_MAP",
    "processKernelLaunches",
    "replace_math_functions",
)
_PACKAGE, _WORD = "torch_hipify", re.compile(r"\w+")
_importing = threading.Lock()


def hipify(text: str, name: str, *, only_names: bool = False) -> str:
    """Translate a file's text. Only the ending of its `name` matters.

    `only_names` is for a file that will never meet the real one, and so is spared its faults.
    """
    is_cuda = name.endswith((".cu", ".cuh"))

    def translate(folder: Path) -> None:
        translated = _translated(text, is_cuda, only_names)
        (folder / "text").write_bytes(translated.encode(errors="replace"))

    key = content_key(_version(), text.encode(errors="replace"), str((is_cuda, only_names)))
    return (cached("hipify", key, translate) / "text").read_bytes().decode()


def _translated(text: str, is_cuda: bool, only_names: bool) -> str:
    with _importing:
        tool = _tool_for(text)

    def rename(found: re.Match[str]) -> str:
        return found[0] if _RENAMED_LATER.fullmatch(found[0]) else str(tool.PYTORCH_MAP[found[0]])

    # It finds a name only between two other characters. Torch's own includes supply the first.
    renamed = tool.RE_PYTORCH_PREPROCESSOR.sub(rename, f"\n{text}\n")
    if only_names:
        return str(renamed[1:-1])
    try:
        launched: str = tool.processKernelLaunches(renamed, {"kernel_launches": []})
    except Exception:  # on the server, load_inline raises it
        raise SubmissionError(f"a kernel launch cannot be translated\n{GARBLED}") from None
    result: str = tool.replace_math_functions(launched) if is_cuda else launched
    return result.replace("\n", "", 1).removesuffix("\n")


@functools.cache
def _folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise CannotJudgeError("torch is not installed")
    return Path(spec.origin).parent / "utils" / "hipify"


@functools.cache
def _version() -> str:
    sources = [*sorted(_folder().glob("*.py")), Path(__file__)]
    return content_key(*(path.read_bytes() for path in sources))


def _tool_for(text: str) -> ModuleType:
    """Imported as a package of its own, since it needs nothing of torch.

    Its import compiles the table into one expression, which takes 0.1 s. So it is imported anew for
    each text, with a table of only the names that occur there, which takes 0.006 s.
    """
    for name in [each for each in sys.modules if each.startswith(_PACKAGE)]:
        del sys.modules[name]
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [str(_folder())]
    words = {"cudaMalloc", *_WORD.findall(text)}  # the table must not be empty
    try:
        tables = importlib.import_module(f"{_PACKAGE}.cuda_to_hip_mappings")
        vars(tables)["CUDA_TO_HIP_MAPPINGS"] = [
            {name: value for name, value in table.items() if words.issuperset(_WORD.findall(name))}
            for table in tables.CUDA_TO_HIP_MAPPINGS
        ]
        tool = importlib.import_module(f"{_PACKAGE}.hipify_python")
    except (ImportError, AttributeError):
        tool = package
    if not all(hasattr(tool, name) for name in _NEEDED):
        raise CannotJudgeError("this version of torch has an unknown hipify; install torch 2.10")
    return tool
