"""The core's only code that differs by CPU gives NumPy's sums, in each form that can run here."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from emulator.formats import decode, pack
from hipsmith.emulator.native import CORE_DIR
from hipsmith.toolchain import build_library

SOURCE = """
#include "isa/fp4_dot.hpp"
using namespace hipsmith;
extern "C" void products(const u32* words, i32 (*sums)[4][16]) {
  Lanes registers[8], excess;
  std::memcpy(registers, words, sizeof registers);
  const fp4::Blocks a(registers, 0), b(registers + 4, fp4::kLift);
  a.excess(excess);
  for (int row = 0; row < kLanes; row += fp4::kRows) {
    for (int run = 0; run < 4; ++run) {
      fp4::Sums some[fp4::kRows];
      fp4::dot(a, row, b, 16 * run, some);
      for (int i = 0; i < fp4::kRows; ++i) {
        some[i] -= i32(excess[row + i]);
        std::memcpy(sums[row + i][run], &some[i], sizeof some[i]);
      }
    }
  }
}
"""


@pytest.mark.parametrize("form", ["portable", "avx2", "native"])
def test_every_form_is_exact(form, tmp_path):
    if form == "avx2" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    (source := tmp_path / "products.cpp").write_text(SOURCE)
    flags = ["-fno-strict-aliasing", "-Wno-psabi", *["-mavx2"] * (form == "avx2")]
    library = ctypes.CDLL(build_library([source], [CORE_DIR], flags, native=form == "native"))

    codes = np.random.default_rng(0).integers(0, 16, (2, 64, 32))
    codes[:, 0], codes[:, 1] = 7, 15  # the largest sums, of either sign
    words = np.ascontiguousarray([pack(side, 4).T for side in codes])
    sums = np.zeros((64, 64), np.int32)
    library.products(words.ctypes, sums.ctypes)
    a, b = decode("fp4", codes)
    assert (sums == 4 * a @ b.T).all()
