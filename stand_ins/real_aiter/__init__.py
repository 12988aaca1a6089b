"""How the real aiter runs on the emulator. docs/formats.md describes what this folder must define.

Its Python, Triton kernels, tuning tables and prebuilt code objects run as they are. Only what it
would compile with hipcc is replaced.
"""

VARIABLE = "HIPSMITH_AITER"
SERVER_FOLDER = "/home/runner/aiter"
SERVER_COMMIT = "f3be04a"
IMPORTED = ("aiter", "csrc/cpp_itfs", "aiter_meta/csrc/cpp_itfs")  # the last is a wheel's
BUILT = ("aiter.jit.", "aiter._version")
REQUIRES = ("triton", "pandas", "einops", "pybind11")

UNCHECKED = "its own kernels and tuning files went unchecked"
URL = "https://github.com/ROCm/aiter"
