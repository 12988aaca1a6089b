"""The glue, template and recipe with which work on an adopted task starts."""

from hipsmith.adopt.arguments import Argument, Signature
from hipsmith.starters import kernel_files
from hipsmith.target import AMD, Target

_TYPES = {
    **{"float64": "double", "float32": "float", "bool": "bool"},
    **{"float16": "uint16_t", "bfloat16": "uint16_t"},
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}

STARTER_FILES = ("kernels/glue.py", "submissions/baseline.yaml")  # besides its template

_LINE = 96
_GLUE = '''\
"""The task's Python half, which every rendered submission ends with."""

import ctypes

import torch

import reference


def launch(
{parameters}
    count: ctypes.c_int64,
) -> None:
    """Rendering replaces this body. The arguments fill the template's struct, in order."""


def custom_kernel(data):
{body}
    return {ending}
'''

_TEMPLATE = """\
// A start. This kernel only {effect} `{output}`: make it compute the task, and then let
// custom_kernel() in glue.py return its result.

/* hipsmith
parameters:
  threads: {{default: 256, values: [64, 128, 256, 512, 1024]}}
  items: {{default: 1, values: [1, 2, 4, 8]}}  # for each thread
*/

#include "common/basics.h"

namespace starter {{

// The members follow the arguments of launch() in glue.py.
struct Problem {{
{members}
  int64_t count;  // of the elements of {output}
}};

template <class Config>
__global__ __launch_bounds__(Config::threads) void kernel(Problem p) {{
  const int64_t first = int64_t{{blockIdx.x}} * Config::items * Config::threads + threadIdx.x;
#pragma unroll
  for (int item = 0; item < Config::items; ++item) {{
    const int64_t i = first + item * Config::threads;
    if (i < p.count) p.{output}[i] {assignment} 0;
  }}
}}

template <class Config>
void launch(Problem p) {{
  constexpr int kSpan = Config::threads * Config::items;
  kernel<Config><<<(p.count + kSpan - 1) / kSpan, Config::threads>>>(p);
}}

}}  // namespace starter
"""

_RECIPE = """\
version: 1
target: {target}
description: One kernel for every shape.
fallback:
  template: {template}
"""


def shipped_kernels(names: tuple[str, ...], target: Target) -> dict[str, bytes]:
    """The glue, templates and recipes that hipsmith has for a problem of one of these names."""
    return next(filter(None, (kernel_files(name, target) for name in names)), {})


def generate_kernels(
    signature: Signature, target: Target, *, has_reference: bool
) -> dict[str, bytes]:
    template = "kernels/starter.hip" if target.platform is AMD else "kernels/starter.cu"
    output = next(each for each in signature.tensors if each.is_output)
    members = [*map(_member, signature.tensors)]
    if signature.dimensions:
        members.append(f"  int {', '.join(each.name for each in signature.dimensions)};")
    # The reference runs after the kernel, and may read an input that it also writes.
    effect, assignment = ("adds 0 to", "+=") if output.has_values else ("clears", "=")
    texts = {
        "kernels/glue.py": _glue(signature, output, has_reference),
        template: _TEMPLATE.format(
            members="\n".join(members), output=output.name, effect=effect, assignment=assignment
        ),
        "submissions/baseline.yaml": _RECIPE.format(target=target.architecture, template=template),
    }
    return {name: text.encode() for name, text in texts.items()}


def _member(tensor: Argument) -> str:
    assert tensor.layout is not None
    kind = "const " * (not tensor.is_output) + _TYPES.get(tensor.layout.dtype, "uint8_t")
    notes = [" x ".join(tensor.shape).replace("//", "/") or "one value", tensor.layout.dtype]
    if not tensor.layout.is_contiguous:
        notes.append("not contiguous")
    return f"  {kind}* {tensor.name};  // {', '.join(notes)}"


def _glue(signature: Signature, output: Argument, has_reference: bool) -> str:
    parameters = [f"    {each.name}: torch.Tensor," for each in signature.tensors]
    parameters += [f"    {each.name}: int," for each in signature.dimensions]
    body = []
    if names := signature.unpacked:
        body.append(f"{', '.join(names)}{',' * (len(names) == 1)} = data")
    body += [f"{each.name} = {each.value}" for each in signature.dimensions]
    body += [f"{name} = {value}" for name, value in signature.allocations.items()]
    values = [each.value for each in signature.tensors] + [d.name for d in signature.dimensions]
    values.append(f"{output.value}.numel()")
    call = f"launch({', '.join(values)})"
    body += [call] if len(call) < _LINE else ["launch(", *(f"    {each}," for each in values), ")"]
    if has_reference:
        body.append(f"# Once the kernel computes it: return {signature.result}")
    text = _GLUE.format(
        parameters="\n".join(parameters),
        body="\n".join(f"    {line}" for line in body),
        ending="reference.ref_kernel(data)" if has_reference else signature.result,
    )
    return text if has_reference else text.replace("\nimport reference\n", "")
