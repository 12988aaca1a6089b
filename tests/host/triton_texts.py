"""The toy task in Triton, with places for tests to put their own lines."""

_ADD = """\
import torch
import triton
import triton.language as tl
{top}

@triton.jit
def put(pointers, values, mask):
    {helper}
    tl.store(pointers, values, mask)

{decorator}
@triton.jit
def add(a, b, c, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(a + at, at < n) + tl.load(b + at, at < n)
    {body}
    put(c + at, total, at < n)

def custom_kernel(data):
    a, b = data
    c, n = {output}, a.numel()
    {launch}
    return c
"""

_DEFAULTS = {
    "top": "",
    "helper": "pass",
    "decorator": "",
    "body": "pass",
    "output": "torch.empty_like(a)",
    "launch": "add[(4,)](a, b, c, n, BLOCK=64, num_warps=1)",
}


def add(**lines):
    return _ADD.format(**_DEFAULTS | lines)


def errors(record):
    return [each for each in record.findings if each.severity == "error"]
