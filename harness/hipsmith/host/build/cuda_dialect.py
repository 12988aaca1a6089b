"""Building CUDA source for the emulator, so that its logic can run where there is no card."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from hipsmith.host.build import flags as compiler_flags
from hipsmith.target import Target
from hipsmith.toolchain.cache import content_key

INCLUDE_DIR = Path(__file__).with_name("cuda")
_WANTS_HALF_OPERATORS = re.compile("__CUDA_NO_HALF2?_OPERATORS__")  # which torch defines
_HIP_BRANCH = re.compile(
    r"#\s*(?:el)?if.*\b__HIP(?:CC|_PLATFORM_AMD)?__\b.*\n((?s:.*?))#\s*(?:else|elif|endif)"
)
_ONLY_SPELLING = re.compile(r"^\s*(?:#\s*(?:include|line)\b|//|$)|\bhip[A-Z]\w+\(")


def has_hip_branch(text: str) -> bool:
    """Such a text gets HIP as it is, with its waves of 64 lanes.

    A branch that only names HIP's headers or calls its runtime does not count.
    """
    lines = (line for branch in _HIP_BRANCH.findall(text) for line in branch.splitlines())
    return not all(map(_ONLY_SPELLING.search, lines))


def flags(given: Sequence[str]) -> list[str]:
    """Of the flags for nvcc or g++, those that say what the source means."""
    standards = [flag.lstrip("-") for flag in given if re.match(r"--?std=", flag)]
    own = [
        f"-{standards[-1]}" if standards else "-std=c++20",
        *compiler_flags.for_preprocessor(given),
    ]
    return ["-D__HIP_PLATFORM_AMD__=1", "-DTORCH_EXTENSION_NAME=module", *own]


def header_flags(card: Target, text: str) -> list[str]:
    """Flags that give HIP the meaning of CUDA on that card. `text` has the source and its flags."""
    return [
        *([] if _WANTS_HALF_OPERATORS.search(text) else ["-D__HIP_NO_HALF_OPERATORS__"]),
        "-DHIPSMITH_CUDA_ARCH={}{}0".format(*card.capability),
        f"-DHIPSMITH_CUDA_HEADERS={_headers_key()}",  # so that a build's key covers them
        "-Wno-c++11-narrowing",  # nvcc only warns
        f"-isystem{INCLUDE_DIR}",
        *("-include", "cuda_on_hip.h"),
    ]


@functools.cache
def _headers_key() -> str:
    return content_key(*(file.read_bytes() for file in sorted(INCLUDE_DIR.rglob("*.h"))))
