// The chip. `native.py` defines these macros from the GPU's description in `target.py`.
#pragma once

#include "lanes.hpp"

namespace hipsmith::timing {

// Workgroups go to the dies in turn, and within a die to its shader engines in turn. So an engine
// is known by the first workgroup that it gets, and a set of engines is a mask of those numbers.
constexpr u32 kDies = GPU_DIES, kEngines = GPU_ENGINES_PER_DIE;
constexpr u32 kUnits = GPU_COMPUTE_UNITS / kDies;  // in a die
constexpr u32 kSimds = GPU_SIMDS, kSlots = kSimds * GPU_WAVES_PER_SIMD;
static_assert(kDies <= 8 && kDies * kEngines <= 32 && kSlots <= 32, "each needs a bit of a mask");

constexpr u32 kLineBytes = GPU_LINE_BYTES;
constexpr u32 kL1Lines = GPU_L1_BYTES / kLineBytes, kL2Lines = GPU_L2_BYTES / kLineBytes;
constexpr u32 kInfinityCacheLines = GPU_INFINITY_CACHE_BYTES / kLineBytes;
constexpr u32 kScalarLines = GPU_SCALAR_BYTES / kLineBytes;
constexpr u32 kPageLines = GPU_PAGE_BYTES / kLineBytes;
constexpr u32 kTagBanks = GPU_L1_TAG_BANKS, kChannels = GPU_L2_CHANNELS;
static_assert(kLineBytes == 2 * 64, "a line's bytes are marked in two 64-bit masks");

// A mask with bit 0 and every `step`-th after it, `count` in all.
constexpr u32 every(u32 step, u32 count) { return count ? every(step, count - 1) << step | 1 : 0; }

constexpr u32 kAllEngines = every(1, kDies* kEngines);
constexpr u32 kEnginesOfFirstDie = every(kDies, kEngines);

}  // namespace hipsmith::timing
