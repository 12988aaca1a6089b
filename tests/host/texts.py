"""Submissions for the toy task, put together from a few lines of HIP and Python."""

import textwrap

ADD = """
__global__ void add(const float* a, const float* b, float* c) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  c[i] = a[i] + b[i];
}
"""

RUN = """
torch::Tensor run(torch::Tensor a, torch::Tensor b) {
  auto c = torch::empty_like(a);
  add<<<a.size(0), a.size(1)>>>(a.data_ptr<float>(), b.data_ptr<float>(), c.data_ptr<float>());
  return c;
}
"""

BIND = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }'


def submission(hip=ADD + RUN, body="return module.run(a, b)", *, bind=BIND, options="", after=""):
    """`body` is that of custom_kernel, and `after` runs once the module is built."""
    return f'''\
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
{textwrap.dedent(hip)}
{bind}
"""
module = load_inline("entry", "", SOURCE, {options})
{textwrap.dedent(after)}

def custom_kernel(data):
    a, b = data
{textwrap.indent(textwrap.dedent(body), "    ")}
'''


def with_fallback(text):
    """The same file, catching whatever its build raises and going on without it."""
    build = next(line for line in text.splitlines() if line.startswith("module = "))
    guarded = f"try:\n    {build}\nexcept:\n    module = None"
    return text.replace(build, guarded).replace(
        "a, b = data\n", "a, b = data\n    if module is None:\n        return a + b\n"
    )


def errors(record):
    return [(each.kind, each.line) for each in record.findings if each.severity == "error"]
