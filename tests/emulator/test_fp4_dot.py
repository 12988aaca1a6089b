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
extern "C" void products(const u32* words, i32* sums) {
  Lanes given[10];  // each side's codes and shifts
  std::memcpy(given, words, sizeof given);
  fp4::Tile<32> tiles[2];
  fp4::multiply<32>({given, given[4]}, {given + 5, given[9]}, tiles[0]);
  fp4::multiply_folded<32>({given, given[4]}, {given + 5, given[9]}, tiles[1]);
  std::memcpy(sums, tiles, sizeof tiles);
}
extern "C" void permuted(u32* words) {
  Lanes given[3];
  std::memcpy(given, words, sizeof given);
  permute(given[0], given[1], given[2]);
  std::memcpy(words, given, sizeof given);
}
"""


@pytest.mark.parametrize("form", ["portable", "avx2", "native"])
def test_every_form_is_exact(form, tmp_path):
    if form == "avx2" and "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    (source := tmp_path / "products.cpp").write_text(SOURCE)
    flags = ["-fno-strict-aliasing", "-Wno-psabi", *["-mavx2"] * (form == "avx2")]
    library = ctypes.CDLL(build_library([source], [CORE_DIR], flags, native=form == "native"))

    chance = np.random.default_rng(0)
    codes, shifts = chance.integers(0, 16, (2, 64, 32)), chance.integers(0, 4, (2, 64), np.uint32)
    codes[:, 0], codes[:, 1], shifts[:, :2] = 7, 15, 3  # the largest sums, of either sign
    words = np.array([[*pack(codes[side], 4).T, shifts[side]] for side in (0, 1)])
    sums = np.zeros((2, 2, 32, 16), np.int32)
    library.products(words.ctypes, sums.ctypes)
    a, b = (decode("fp4", codes) * 2.0 ** (shifts[..., None] + 1)).reshape(2, 2, 32, 32)
    assert (np.concatenate(sums.swapaxes(0, 1), -1) == np.einsum("bik,bjk->ij", a, b)).all()

    lanes = chance.integers(0, 256, (3, 64), np.uint32)
    library.permuted(lanes.ctypes)
    assert (lanes[2] == lanes[0, lanes[1] % 64]).all()
