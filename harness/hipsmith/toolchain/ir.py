"""Mends what clang 21's IR says differently from that of ROCm's clang."""

import itertools
import re

_THREAD_INDEX = b"i32 @llvm.amdgcn.workitem.id."
# What comes before a private address that is used as a generic one, the address, and the rest.
_AS_GENERIC = [
    re.compile(rb"\n(  %b)ptr addrspace\(5\) (%%[^\s,]+)(%b)" % around)
    for around in (
        (rb"store ", rb", ptr [^,]+, align 8"),
        (rb"%\S+ = ptrtoint ", rb" to i64"),
        (rb"%\S+ = icmp \w+ ", rb", ptr "),
    )
]


def as_rocms_clang_writes_it(ir: bytes) -> bytes:
    return _with_generic_results(_with_thread_ranges(ir))


def _with_thread_ranges(ir: bytes) -> bytes:
    """Say at each call that a thread's index is below 1024.

    Clang 21 says so on the intrinsic's declaration, whose attributes LLVM 20 replaces by its own.
    """
    return ir.replace(b"call " + _THREAD_INDEX, b"call noundef range(i32 0, 1024) " + _THREAD_INDEX)


def _with_generic_results(ir: bytes) -> bytes:
    """Cast the address of a struct that a function builds in its caller's memory.

    Clang 21 passes it as a private address of 32 bits, and then stores or compares it as a generic
    one of 64, as when a lambda captures the struct.
    """
    numbers = itertools.count()

    def cast(use: re.Match[bytes]) -> bytes:
        before, private, after = use.groups()
        generic = b"%%generic.%d" % next(numbers)
        casting = b"\n  %b = addrspacecast ptr addrspace(5) %b to ptr" % (generic, private)
        return b"%b\n%bptr %b%b" % (
            casting,
            before,
            generic,
            b", " if after == b", ptr " else after,
        )

    for pattern in _AS_GENERIC if b"%agg.result" in ir else ():
        ir = pattern.sub(cast, ir)
    return ir
