// Each function writes a block's 16 registers in the order in which the tensor cores read them.
#include <cstring>

#include "operands.h"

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
