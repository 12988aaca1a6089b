"""Whose fault a failed build is: the submission's, or that of a gap in our stand-ins."""

import ctypes
import re
from dataclasses import dataclass, field
from pathlib import Path

from hipsmith.errors import CannotJudgeError, HipsmithError, SubmissionError
from hipsmith.host.build import rocm_libraries
from hipsmith.host.build.hipify import GARBLED
from hipsmith.host.build.places import SourceMap, is_library
from hipsmith.host.build.real_names import may_be_in_hip, may_be_in_torch
from hipsmith.toolchain.back_end import UNCONVERTED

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
    r"(?:hip|roc|hsa|rccl|nccl|miopen|ck|thrust|amd|aiter|opus|kittens"
    r"|ATen|c10|torch|pybind11|Python|numpy|omp|bits/).*"
)
_UNKNOWN_NAME = re.compile(
    r"(?:use of undeclared identifier|unknown type name|no (?:member|type|template) named"
    r"|no namespace named|no matching function for call to) '(?P<name>\w+)'"
    r"(?: in (?:namespace )?'(?P<scope>[^']+)')?"
)
_HIP_NAME = re.compile(
    r"(?:hip|roc)(?:[A-Z_]|rtc|blas|cub|prim|wmma|rand|sparse|fft|solver)\w*|HIP(?:RTC|BLAS)?_\w+"
    r"|__(?!builtin_)\w+|(?:un)?(?:safeA|a)tomic[A-Z]\w*|cooperative_groups|thrust|ck(?:_tile)?|caffe2"
)
_HIP_FUNCTION = re.compile(
    r"make_hip\w+|malloc|free|(?:tex|surf)\w+"
    r"|(?:rcbrt|rhypot|r?norm(?:[34]d|cdf|cdfinv)?|erfc?inv|erfcx|(?:sin|cos|sincos)pi|powi)f?"
)
# What torch's headers include differs between ROCm versions, so a missing include is no sure fault.
_HOMES = {
    "hip_bfloat16.h": "^hip_bfloat16",
    "hip_bf16.h": "bfloat16",
    "hip_fp8.h": "^__hip_fp8",
    "hip_fp16.h": "half",
    "hip_cooperative_groups.h": "^cooperative_groups",
}
# What these of our headers refuse, HIP's refuse too. tests/host/test_real_headers.py sees to that.
_EXACT_HEADERS = {
    *("atomics.h", "attributes.h", "bits.h", "conversions.h", "min_max.h", "workgroup.h"),
    *("wave.h", "wave_sync.h", "float16.h", "hip_fp16.h", "hip_bf16.h", "hip_bfloat16.h"),
    *("hip_runtime.h", "hip_runtime_api.h", "hip_vector_types.h", "hip_cooperative_groups.h"),
}
_EXACT_TYPES = re.compile(r"__half|(?:__)?hip_bfloat16|HIP_vector_type|__hip_builtin")
_INEXACT_TYPES = re.compile(r"\b(?:at|c10|torch|py|pybind11|hipsmith)::|fp8")
_OPERATOR_ERROR = re.compile(r"invalid operands|use of overloaded operator|no viable overloaded")
_SURE_ERROR = re.compile(r"^static assertion failed|did you mean|fp8_type_of_another_gpu")
_TORCH_SCOPE = re.compile(r"(?:const )?(?:torch|at|c10|py|pybind11)\b")
_TORCH_MACRO = re.compile(r"(?:TORCH|AT|C10|PYBIND11)_\w+|Py[A-Z_]\w+")
_CONTEXT_NOTE = re.compile(r"expanded from|in instantiation|while substituting|called by")
_ADVICE = "If ROCm has it, this file can be judged only on a GPU"
# Advice for an error whose message, excerpt and notes match.
_HINTS = {
    "fp8_type_of_another_gpu": "device code for gfx950 has only __hip_fp8_e4m3 and _e5m2, and "
    "that for gfx942 only the _fnuz types",
    r"\nsize must be 1, 2, or 4": "gfx950 also allows 12 and 16, but clang checks the call again "
    "when it compiles for the host: put it under `#if defined(__gfx950__)`",
    r"^(?:invalid (?:operands|argument)|no viable overloaded '\S=)[^\n]*'__half": "torch's flags "
    "take the operators from __half: use __hmul and its kin, or pass -U__HIP_NO_HALF_OPERATORS__",
    r"^(?:assigning|cannot|no (?:viable|matching) conv)[^\n]*'__half'": "torch's flags take the "
    "casts from __half: use __half2float and __float2half, or pass -U__HIP_NO_HALF_CONVERSIONS__",
    r"(?s)^no matching [\w ]+'atomicAdd'.*from '[^\n]*(?:__half|__hip_bfloat16)": "HIP 7.1 "
    "has no atomicAdd for 16-bit floats or their pairs: use unsafeAtomicAdd",
    r"(?s)^(?=.*\bwarpSize\b)(?=.*(?:'operator int'|explicitly-specified))": "from HIP 7 on, "
    "warpSize is no constant, and only a kernel can read it",
    r"^(?:expected|extraneous)[^\n]*\n.*hipLaunchKernelGGL\(\(.*dim3\(": GARBLED,
    r"^array subscript is not an integer\n.*\b(?:min|max)\(": "HIP's min and max of two different "
    "types give a double: cast one operand",
    r"(?<![\w>])::(?:min|max)\(": "torch's hipify makes ::min of std::min, and ::max of std::max",
    r"^[^\n]*'(?:cuda[A-Z_]|_*nv_|device_launch_p)": "ROCm lacks this name of CUDA's, and torch's "
    "hipify does not translate it",
}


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
    if (caller := _caller(error, sources)) is not error:
        error.text += f" (inside {Path(error.file).name}:{error.line})"
        users = caller
    file, line = sources.place(users.file, users.line)
    if error.text.startswith(UNCONVERTED):  # the server's optimiser may find the call dead
        return CannotJudgeError(error.text, file=file, line=line)
    if gap := _gap(error):
        return CannotJudgeError(f"{gap}. {_ADVICE}", file=file, line=line)
    # The excerpt's line numbers are those of the generated file.
    excerpt = re.sub(r"(?m)^ +\d* \|", "   ", users.excerpt)
    reasons = [f"\n{note.text}" for note in error.notes[:3] if not _CONTEXT_NOTE.match(note.text)]
    shown = "\n".join([error.text + excerpt, *(note.text for note in error.notes)])
    reasons += [f"\n{hint}" for pattern, hint in _HINTS.items() if re.search(pattern, shown)]
    return SubmissionError(error.text + excerpt + "".join(reasons), file=file, line=line)


def diagnose_link(symbol: str, sources: SourceMap) -> HipsmithError:
    file, line = sources.fallback
    bare = symbol.partition("(")[0]
    if _HIP_NAME.fullmatch(bare) or _TORCH_SCOPE.match(bare) or re.search(r"\bstd::", bare):
        return CannotJudgeError(f"hipsmith's runtime lacks {symbol}", file=file, line=line)
    message = f"{symbol} is declared, but nothing with this signature is defined"
    return SubmissionError(message, file=file, line=line)


def _caller(error: Message, sources: SourceMap) -> Message:
    """A header's static_assert is mostly about what the template asked of it."""
    if not (_is_users(error) and error.text.startswith("static assertion failed")):
        return error
    stack = [error, *(note for note in error.notes if note.text.startswith("in instantiation"))]
    by_line = {(each.file, each.line): each for each in stack if _is_users(each)}
    return by_line[sources.without_headers(list(by_line))[0]]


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
    if library := _rocm_library(error):
        if folder := rocm_libraries.find(library):
            return f"the {library} in {folder} may differ from the server's (clang: {error.text})"
        return f"the headers of {library} are missing: {rocm_libraries.HOW_TO_GET}"
    if header := re.match(r"'(.+)' file not found", error.text):
        is_real = _LIBRARY_HEADER.fullmatch(header[1]) or header[1].startswith("/")
        return f"hipsmith has no stand-in for the header {header[1]}" if is_real else None
    if unknown := _UNKNOWN_NAME.match(error.text):
        name, scope = unknown["name"], unknown["scope"] or ""
        is_overload = error.text.startswith("no matching")
        candidates = [note for note in error.notes if note.text.startswith("candidate")]
        is_own = any(map(_is_users, candidates))
        is_exact = not (any(map(_is_inexact, candidates)) or _is_host_math(name, candidates))
        if is_overload and candidates and is_exact:
            return None
        if not is_own and _might_exist(name, scope, error.excerpt):
            what = f"{scope}::{name}" if scope else f"this form of {name}" if is_overload else name
            hint = next(
                (f"; is <hip/{h}> included?" for h, p in _HOMES.items() if re.search(p, name)), ""
            )
            return f"hipsmith's stand-in headers lack {what} (clang: {error.text}{hint})"
        if not is_overload or is_own:
            return None
    if re.match(r"undefined \w* ?symbol: operator (?:new|delete)", error.text):
        return "hipsmith has no heap on the device"
    if _SURE_ERROR.search(error.text):
        return None
    if _OPERATOR_ERROR.match(error.text) and not _INEXACT_TYPES.search(error.text):
        return None  # its notes list every operator that there is
    involved = [error, *(note for note in error.notes if not _CONTEXT_NOTE.match(note.text))]
    if any(map(_is_inexact, involved)):
        return f"hipsmith's stand-in headers do not allow this (clang: {error.text})"
    return None


def _rocm_library(error: Message) -> str | None:
    """The one that the error is in, or about."""
    files = (each.file for each in (error, *error.notes) if is_library(each.file))
    found = rocm_libraries.NAMES.search(" ".join([error.text, *files]))
    return found[0] if found else None


def _is_inexact(message: Message) -> bool:
    """Whether it is about a header of ours that has less than the real one."""
    file = Path(message.file)
    return file.is_relative_to(Path(__file__).parent) and file.name not in _EXACT_HEADERS


def _might_exist(name: str, scope: str, excerpt: str) -> bool:
    if _TORCH_SCOPE.match(scope) or _TORCH_MACRO.fullmatch(name):
        return may_be_in_torch(name, scope)
    if _EXACT_TYPES.match(scope):
        return False
    if re.match(r"hip[A-Z_]|cooperative_groups", scope):
        return may_be_in_hip(name)
    if scope:
        return bool(re.match(r"std$|hipsmith::|__h", scope))
    if re.search(rf"\b{name}\s*\(", excerpt) and (
        _HIP_FUNCTION.fullmatch(name) or _is_in_libm(name)
    ):
        return True
    return bool(_HIP_NAME.fullmatch(name)) and may_be_in_hip(name)


def _is_host_math(name: str, candidates: list[Message]) -> bool:
    """Whether only <cmath>'s function fits. HIP has each of those for the device too."""
    return _is_in_libm(name) and any("call to __host__ function" in it.text for it in candidates)


def _is_in_libm(name: str) -> bool:
    is_in_libc = name != "modf" and hasattr(ctypes.CDLL("libc.so.6"), name)  # both have that one
    return not is_in_libc and hasattr(ctypes.CDLL("libm.so.6"), name)
