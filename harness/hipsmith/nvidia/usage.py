"""What ptxas reports of each kernel, and which of a build's images a GPU can load."""

import re
import shutil
import subprocess

from hipsmith.nvidia.sass import Listings
from hipsmith.results.record import KernelUsage
from hipsmith.target import Target

_ENTRY = re.compile(r"Compiling entry function '(\S+)' for 'sm_(\w+)'")
_IMAGE = re.compile(r"kind=(elf|ptx),sm=(\d+)([a-z]?)")
_FIGURES = {
    "registers": r"Used (\d+) registers",
    "spill_stores": r"(\d+) bytes spill stores",
    "spill_loads": r"(\d+) bytes spill loads",
    "stack": r"(\d+) bytes stack frame",
    "shared": r"(\d+) bytes smem",
}
_LIBRARY_KERNEL = re.compile(r"_ZN3cub.*EmptyKernel")  # comes with torch's headers


def read_usage(output: str, target: Target, listings: Listings) -> list[KernelUsage]:
    """Of a build for several GPUs, the figures for the one that is nearest to the target."""
    _, *parts = _ENTRY.split(output)
    entries = list(zip(parts[::3], parts[1::3], parts[2::3], strict=True))
    entries = [entry for entry in entries if not _LIBRARY_KERNEL.match(entry[0])]
    number = _number(target)
    nearest = min(
        (code for _, code, _ in entries),
        key=lambda code: (abs(number - int(code.rstrip("af"))), code.isdecimal()),
        default="",
    )
    reports = {symbol: report for symbol, code, report in entries if code == nearest}
    return [
        KernelUsage(
            name,
            **{key: _figure(pattern, reports[symbol]) for key, pattern in _FIGURES.items()},
            sass=listings.get((symbol, nearest.rstrip("af")), ()),
        )
        for name, symbol in zip(_demangled(list(reports)), reports, strict=True)
    ]


def unloadable_images(output: str, target: Target) -> list[str]:
    """All architectures that `nvcc -v` packed, if the target can run the code of none."""
    images, number = _IMAGE.findall(output), _number(target)

    def loads(kind: str, code: int, suffix: str) -> bool:
        if suffix == "a":
            return code == number
        return code <= number and (code // 10 == number // 10 or (kind, suffix) == ("ptx", ""))

    if any(loads(kind, int(code), suffix) for kind, code, suffix in images):
        return []
    return list(dict.fromkeys(f"sm_{code}{suffix}" for _, code, suffix in images))


def _number(target: Target) -> int:
    return 10 * target.capability[0] + target.capability[1]


def _figure(pattern: str, report: str) -> int:
    return int(found[1]) if (found := re.search(pattern, report)) else 0


def _demangled(symbols: list[str]) -> list[str]:
    """Without their parameters. c++filt comes with the compiler that nvcc needs."""
    if not (symbols and (tool := shutil.which("c++filt"))):
        return symbols
    done = subprocess.run([tool, "-p", *symbols], capture_output=True, text=True, check=False)
    names = done.stdout.splitlines()
    return names if len(names) == len(symbols) else symbols
