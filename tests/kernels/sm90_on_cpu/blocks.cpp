// Each function writes a block's 16 registers in the order in which the tensor cores read them.
#include <cstring>

#include "int8.h"

using namespace sm90;

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT void quantize_a(const uint4 (*blocks)[kWords], Pair (*registers)[16], int count) {
  for (int i = 0; i < count; ++i) std::memcpy(registers[i], ABlock(blocks[i]).pairs, 64);
}

EXPORT void unpack_b(const uint4* codes, const uint8_t* scales, Pair (*registers)[16], int count) {
  for (int i = 0; i < count; i += 2) {
    BBlocks blocks{.scales = {scales[i], scales[i + 1]}};
    std::memcpy(blocks.codes, codes + i, sizeof(blocks.codes));
    Slice slices[2 * kWords];
    blocks.unpack(0, slices);
    for (int j = 0; j < 32; ++j) registers[i + j % 2][j / 2] = slices[j / 4][j % 4];
  }
}

// These write a block's values in the order of K, or NaN where int8 would not be exact.
static void widen_quads(const Quad* quads, Window window, bool is_exact, float (&values)[32]) {
  for (int i = 0; i < 32; ++i) {
    values[i] = is_exact ? static_cast<int8_t>(quads[i / 4] >> i % 4 * 8) * window.unit() : NAN;
  }
}

EXPORT void int8_a(const uint4 (*blocks)[kWords], const uint8_t* typical, float (*values)[32],
                   int count) {
  for (int i = 0; i < count; ++i) {
    const Window window = Window::around(typical[i]);
    const AQuads a(blocks[i], window);
    Quad quads[8];
    std::memcpy(quads, a.quads, sizeof(quads));
    widen_quads(quads, window, a.is_exact, values[i]);
  }
}

EXPORT void int8_b(const uint4* codes, const uint8_t* scales, const uint8_t* typical,
                   float (*values)[32], int count) {
  for (int i = 0; i < count; ++i) {
    BBlocks blocks{.scales = {typical[i], typical[i]}};
    const Window window = b_window(blocks);
    const int row = i % 2;
    blocks.scales[row] = scales[i];
    std::memcpy(blocks.codes[row], codes + i, sizeof(uint4));
    uint32_t shifts = 0;
    Slice slices[kWords];
    BQuads(blocks, window, shifts).unpack(0, slices);
    Quad quads[8];
    for (int j = 0; j < 8; ++j) quads[j] = slices[j / 2][row + j % 2 * 2];
    widen_quads(quads, window, window.is_usable() && Window::holds(shifts), values[i]);
  }
}
