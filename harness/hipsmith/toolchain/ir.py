"""Edits to clang's IR: mending where it differs from that of ROCm's, and dropping kernels."""

import itertools
import re

ANCHOR = "hipsmith.anchor"  # an empty kernel that `with_one_kernel` leaves behind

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
_KERNEL = re.compile(rb"\ndefine [\w ]*(amdgpu_kernel void @([\w.$]+)\(.*?)(?: comdat)?( !.*)")
_VARIABLE = re.compile(
    rb"\n@(?!__hip_cuid|llvm\.|warpSize)\S+ = [\w ]*addrspace\([14]\) (?:global|externally_init)"
)
_ANCHOR_IR = b"""
@hipsmith.never = internal addrspace(1) global i1 false
define protected amdgpu_kernel void @hipsmith.anchor(ptr addrspace(1) %%sink) {
  %%never = load i1, ptr addrspace(1) @hipsmith.never
  br i1 %%never, label %%keep, label %%end
keep:
%b  br label %%end
end:
  ret void
}
"""


def as_rocms_clang_writes_it(ir: bytes) -> bytes:
    return _with_generic_results(_with_thread_ranges(ir))


def with_one_kernel(ir: bytes, name: bytes) -> bytes | None:
    """IR from which only this kernel gets code. None if it has no others, or may share variables.

    Deleting the others would change it, as LLVM first propagates constants from all callers of a
    helper. So they hang on a branch which that same pass finds dead, and go right after it.
    """
    names = [each[2] for each in _KERNEL.finditer(ir)]
    if name not in names or len(names) == 1 or _VARIABLE.search(ir):
        return None

    def internal(kernel: re.Match[bytes]) -> bytes:
        return kernel[0] if kernel[2] == name else b"\ndefine internal " + kernel[1] + kernel[3]

    use = b"  store volatile ptr @%b, ptr addrspace(1) %%sink\n"
    return _KERNEL.sub(internal, ir) + _ANCHOR_IR % b"".join(use % n for n in names if n != name)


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
