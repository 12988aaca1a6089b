"""Whose fault a failed build is: the submission's, or that of a gap in our stand-ins."""

import ctypes
import importlib.util
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.places import SourceMap, is_library

_MESSAGE = re.compile(
    r"^(?:(?P<file>[^\n]+?):(?P<line>\d+):\d+: |[\w.+ -]+: )?"
    r"(?P<kind>fatal error|error|warning|note|remark): (?P<text>.*)(?P<excerpt>(?:\n +\d* \|.*)*)",
    re.MULTILINE,
)
_TOOL_TROUBLE = re.compile(
    r".*(?:No space left|Disk quota|IO failure|cannot open|out of memory"
    r"|unable to (?:open|rename|make temp)"
    r"|Unknown command line argument|error in backend|LLVM ERROR|no libcall|ended with status"
    r"|undefined \w* ?symbol: __o(?:cml|ckl)_|PLEASE submit a bug report).*"
)
_LIBRARY_HEADER = re.compile(
    r"(?:hip|roc|cu|nv|hsa|rccl|nccl|miopen|ck|thrust|amd|aiter|opus|kittens|mma|cooperative"
    r"|ATen|c10|torch|pybind11|Python|numpy|omp|bits/).*"
)
_UNKNOWN_NAME = re.compile(
    r"(?:use of undeclared identifier|unknown type name|no (?:member|type|template) named"
    r"|no namespace named|no matching function for call to) '(?P<name>\w+)'"
    r"(?: in (?:namespace )?'(?P<scope>[^']+)')?"
)
_HIP_NAME = re.compile(
    r"(?:hip|cuda|roc)(?:[A-Z_]|rtc|blas|cub|prim|wmma|rand|sparse|fft|solver)\w*|HIP(?:RTC|BLAS)?_\w+"
    r"|__(?!builtin_)\w+|(?:un)?(?:safeA|a)tomic[A-Z]\w*|cooperative_groups|thrust|ck(?:_tile)?|caffe2"
)
_HIP_FUNCTION = re.compile(
    r"make_\w+[1-4]|clock|malloc|free|u?l?l(?:min|max)|h2?(?:sin|cos|tanh|trunc|log10|exp10)"
    r"|(?:rcbrt|rhypot|r?norm(?:[34]d|cdf|cdfinv)?|erfc?inv|erfcx|(?:sin|cos|sincos)pi|powi)f?"
)
# What torch's headers include differs between ROCm versions, so a missing include is no sure fault.
_HOMES = {
    "hip_bfloat16.h": "^hip_bfloat16",
    "hip_bf16.h": "bfloat16",
    "hip_fp8.h": "^__hip_fp8",
    "hip_fp16.h": "half",
}
_TORCH_SCOPE = re.compile(r"(?:const )?(?:torch|at|c10|py|pybind11)\b")
_TORCH_MACRO = re.compile(r"(?:TORCH|AT|C10|PYBIND11)_\w+|Py[A-Z_]\w+")
_TORCH_HEADERS = (
    *("c10/**/*.h", "ATen/*.h", "ATen/core/*.h", "ATen/cuda/*.h", "pybind11/*.h", "torch/*.h"),
    *("torch/headeronly/**/*.h", "torch/csrc/api/include/torch/**/*.h"),
)
_CONTEXT_NOTE = re.compile(r"expanded from|in instantiation|while substituting|called by")
_ADVICE = "If ROCm has it, this file can be judged only on a GPU"
_HOST_PASS_HINT = (
    "\ngfx950 also allows 12 and 16, but clang checks the call again when it compiles for the "
    "host: put it under `#if defined(__gfx950__)`"
)


@dataclass
class Message:
    file: str
    line: int
    text: str
    excerpt: str
    notes: list["Message"] = field(default_factory=list)


def diagnose(output: str, sources: SourceMap) -> HipsmithError:
    """Judge by the first error alone: the later ones often follow from it."""
    error = _first_error(output)
    trouble = _TOOL_TROUBLE.search(error.text if error else output)
    if trouble or error is None:
        cause = trouble[0] if trouble else output[-2000:]
        return CannotJudgeError(f"the compiler here cannot build this file: {cause.strip()}")
    users = next((each for each in (error, *error.notes) if _is_users(each)), error)
    file, line = sources.place(users.file, users.line)
    if gap := _gap(error):
        return CannotJudgeError(f"{gap}. {_ADVICE}", file=file, line=line)
    # The excerpt's line numbers are those of the generated file.
    excerpt = re.sub(r"(?m)^ +\d* \|", "   ", users.excerpt)
    reasons = [f"\n{note.text}" for note in error.notes[:3] if not _CONTEXT_NOTE.match(note.text)]
    if "\nsize must be 1, 2, or 4" in reasons:
        reasons.append(_HOST_PASS_HINT)
    return SubmissionError(error.text + excerpt + "".join(reasons), file=file, line=line)


def diagnose_link(symbol: str, sources: SourceMap) -> HipsmithError:
    file, line = sources.fallback
    bare = symbol.partition("(")[0]
    if _HIP_NAME.fullmatch(bare) or _TORCH_SCOPE.match(bare) or re.search(r"\bstd::", bare):
        return CannotJudgeError(f"hipsmith's runtime lacks {symbol}", file=file, line=line)
    message = f"{symbol} is declared, but nothing with this signature is defined"
    return SubmissionError(message, file=file, line=line)


def _is_users(message: Message) -> bool:
    return message.line > 0 and not message.file.startswith("<") and not is_library(message.file)


def _first_error(output: str) -> Message | None:
    error = None
    for match in _MESSAGE.finditer(output):
        message = Message(
            match["file"] or "", int(match["line"] or 0), match["text"], match["excerpt"]
        )
        if error is None:
            error = message if match["kind"].endswith("error") else None
        elif match["kind"] == "note":
            error.notes.append(message)
        else:
            break
    return error


def _gap(error: Message) -> str | None:
    """What we lack, if the real toolchain might accept the code."""
    if header := re.match(r"'(.+)' file not found", error.text):
        is_real = _LIBRARY_HEADER.fullmatch(header[1]) or header[1].startswith("/")
        return f"hipsmith has no stand-in for the header {header[1]}" if is_real else None
    if unknown := _UNKNOWN_NAME.match(error.text):
        name, scope = unknown["name"], unknown["scope"] or ""
        is_overload = error.text.startswith("no matching")
        is_own = any(_is_users(note) and note.text.startswith("candidate") for note in error.notes)
        if not is_own and _might_exist(name, scope, error.excerpt):
            what = f"{scope}::{name}" if scope else f"this form of {name}" if is_overload else name
            hint = next(
                (f"; is <hip/{h}> included?" for h, p in _HOMES.items() if re.search(p, name)), ""
            )
            return f"hipsmith's stand-in headers lack {what} (clang: {error.text}{hint})"
        if not is_overload or is_own:
            return None
    if error.text.startswith("static assertion failed") or "did you mean" in error.text:
        return None
    involved = [error, *(note for note in error.notes if not _CONTEXT_NOTE.match(note.text))]
    ours = Path(__file__).parent
    if any(Path(message.file).is_relative_to(ours) for message in involved):
        return f"hipsmith's stand-in headers do not allow this (clang: {error.text})"
    return None


def _might_exist(name: str, scope: str, excerpt: str) -> bool:
    if _TORCH_SCOPE.match(scope) or _TORCH_MACRO.fullmatch(name):
        return _is_in_torch(name, scope)
    if scope:
        return bool(re.match(r"std$|hipsmith::|hip[A-Z_]|__h", scope))
    is_called = re.search(rf"\b{name}\s*\(", excerpt)
    is_math = _HIP_FUNCTION.fullmatch(name) or _is_in_libm(name)
    return bool(_HIP_NAME.fullmatch(name) or (is_called and is_math))


def _is_in_libm(name: str) -> bool:
    return not hasattr(ctypes.CDLL("libc.so.6"), name) and hasattr(ctypes.CDLL("libm.so.6"), name)


def _is_in_torch(name: str, scope: str) -> bool:
    """Ask the real headers, which are installed with torch, so that a typing error stays one."""
    spec = importlib.util.find_spec("torch")
    package = Path(spec.origin).parent if spec and spec.origin else Path(sys.prefix)
    folders = (package / "include", Path(sys.prefix, "include"))  # pip's, and conda's
    include = next((each for each in folders if (each / "ATen/core/TensorBody.h").is_file()), None)
    if include is None:
        return True
    if name.startswith("Py") or "hip" in name.lower():  # Python's, or made by translating CUDA's
        return True
    is_method = scope.endswith("Tensor")
    patterns = ("ATen/core/TensorB*.h",) if is_method else _TORCH_HEADERS
    word = re.compile(rf"\b{name}\b".encode())
    # The constants of the element types are made by a macro, from their names without the k.
    spelled = re.compile(rf", {name[1:]}\)".encode()) if re.match("k[A-Z]", name) else word
    texts = (file.read_bytes() for pattern in patterns for file in include.glob(pattern))
    return any(
        name[1:].encode() in text and (word.search(text) or spelled.search(text)) for text in texts
    )
