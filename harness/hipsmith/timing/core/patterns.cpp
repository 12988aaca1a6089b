#include "patterns.hpp"

#include <array>

namespace hipsmith::timing {
namespace {

constexpr int kQuad = 4;  // lanes whose addresses are looked up together

// The sets of lanes that LDS serves at once. Only lanes of one set can conflict.
struct Phases {
  u32 banks, count;
  u64 lanes[8];
};

constexpr Phases runs(u32 banks, u32 count) {
  Phases phases = {banks, count, {}};
  const u32 width = kLanes / count;
  for (u32 i = 0; i < count; ++i) phases.lanes[i] = kAllLanes >> (kLanes - width) << i * width;
  return phases;
}

constexpr Phases in_both_halves(Phases lower) {
  for (u32 i = 0; i < lower.count; ++i) lower.lanes[lower.count + i] = lower.lanes[i] << 32;
  lower.count *= 2;
  return lower;
}

Phases phases_of(const Access& access) {
  if (access.bytes <= 4) return runs(32, 2);
  if (access.direction != Direction::kRead) return runs(32, access.bytes == 8 ? 4 : 8);
  if (access.bytes == 8) return runs(64, 2);
  if (access.bytes == 12)
    return in_both_halves({32, 4, {0xF0000F, 0xF00F0, 0xF0000F00, 0xF00F000}});
  return in_both_halves({64, 2, {0x0FF0F00F, 0xF00F0FF0}});
}

// The most words that one bank must serve. Lanes share a word, unless they update it.
u32 passes(const Access& access, u64 lanes, u32 banks) {
  u32 words[kLanes][kLanes], counts[kLanes] = {}, most = 1;
  for (int lane : LanesOf{lanes}) {
    const u32 first = access.address[lane] / 4;
    for (u32 word = first; word < first + (access.bytes + 3) / 4; ++word) {
      u32 *seen = words[word % banks], &count = counts[word % banks];
      bool shared = false;
      for (u32 i = 0; i < count; ++i) shared |= seen[i] == word;
      if (!shared || access.direction == Direction::kAtomic) seen[count++] = word;
      most = max(most, count);
    }
  }
  return most;
}

void analyse_lds(const Access& access, Pattern& pattern) {
  const Phases phases = phases_of(access);
  pattern.cycles = phases.count;
  for (u32 i = 0; i < phases.count; ++i) {
    pattern.conflicts += passes(access, access.lanes & phases.lanes[i], phases.banks) - 1;
  }
}

constexpr i64 line_of(i64 offset) { return offset >> __builtin_ctz(kLineBytes); }

void touch(Pattern& pattern, i64 offset, u32 bytes) {
  for (i64 byte = offset; byte < offset + bytes; ++byte) {
    const i32 line = line_of(byte);
    size_t i = pattern.lines.size();
    while (i && pattern.lines[i - 1] != line) --i;
    if (!i) {
      pattern.lines.push_back(line);
      pattern.touched.push_back({});
      i = pattern.lines.size();
    }
    u64& sector = pattern.touched[i - 1].sector[byte >> 6 & 1];
    pattern.sectors += !sector;
    sector |= u64{1} << (byte & 63);
  }
}

// The address unit takes 64 bytes a cycle from lanes that are neighbours in memory, and otherwise
// four lanes a cycle. Each further line among those four is a further look-up, and look-ups in
// one tag bank follow each other.
void analyse_global(const Access& access, u64 origin, Pattern& pattern) {
  bool neighbours = true;
  for (int quad = 0; quad < kLanes; quad += kQuad) {
    i64 offsets[kQuad];
    int count = 0;
    u32 in_bank[kTagBanks] = {}, most_in_a_bank = 1;
    for (int lane : LanesOf{access.lanes & u64{0xF} << quad}) {
      const i64 offset = offsets[count++] = access.address[lane] - origin;
      touch(pattern, offset, access.bytes);
      neighbours &= max(offset - offsets[0], offsets[0] - offset) < kQuad * access.bytes;
      bool is_new = true;
      for (int i = 0; i < count - 1; ++i) is_new &= line_of(offsets[i]) != line_of(offset);
      if (!is_new) continue;
      pattern.conflicts += count > 1;
      most_in_a_bank = max(most_in_a_bank, ++in_bank[u64(line_of(offset)) % kTagBanks]);
    }
    pattern.tag_conflicts += most_in_a_bank - 1;
  }
  pattern.cycles = neighbours ? min(max(access.bytes, 4u), 16u) : kLanes / kQuad;
}

// Hardware interleaves the lanes' scratch word by word.
void analyse_scratch(const Access& access, Pattern& pattern) {
  const u32 words = (access.bytes + 3) / 4;
  for (int lane : LanesOf{access.lanes}) {
    for (u32 word = 0; word < words; ++word) {
      touch(pattern, ((access.address[lane] / 4 + word) * kLanes + lane) * 4, 4);
    }
  }
  pattern.cycles = max<u32>(4 * words, pattern.lines.size());
}

u32 most_at_one_address(const Access& access) {
  u32 most = 0;
  for (int lane : LanesOf{access.lanes}) {
    u64 same = 0;
    for (int other = 0; other < kLanes; ++other) {
      same |= u64{access.address[other] == access.address[lane]} << other;
    }
    most = max<u32>(most, __builtin_popcountll(same & access.lanes));
  }
  return most;
}

constexpr u64 mix(u64 value) {
  value = (value ^ value >> 31) * 0x9E3779B97F4A7C15;
  value = (value ^ value >> 29) * 0xBF58476D1CE4E5B9;
  return value ^ value >> 32;
}

constexpr auto kWeights = [] {
  std::array<u64, kLanes> weights;
  for (int lane = 0; lane < kLanes; ++lane) weights[lane] = mix(lane + 1) | 1;
  return weights;
}();

u64 key_of(const Access& access, u64 origin) {
  Lanes active;
  spread(access.lanes, active);
  u64 sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    sum += (active[lane] ? access.address[lane] - origin : 0) * kWeights[lane];
  }
  const u64 kind = access.bytes << 8 | u32(access.space) << 4 | u32(access.direction);
  return mix(sum + mix(access.lanes + mix(kind)));
}

}  // namespace

const Pattern* Patterns::find(const Access& access, u64 origin) {
  const u64 key = key_of(access, origin);
  Slot& slot = recent_[key >> (64 - kSlotBits)];
  if (slot.pattern && slot.key == key) return slot.pattern;

  const u32 lanes = __builtin_popcountll(access.lanes);
  Pattern& pattern = *made.emplace_back(new Pattern{.space = access.space,
                                                    .direction = access.direction,
                                                    .lanes = lanes,
                                                    .bytes = lanes * access.bytes,
                                                    .repeats = most_at_one_address(access)});
  if (access.space == Space::kLds) analyse_lds(access, pattern);
  if (access.space == Space::kGlobal) analyse_global(access, origin, pattern);
  if (access.space == Space::kScratch) analyse_scratch(access, pattern);
  bytes_made += sizeof pattern + pattern.lines.capacity() * (sizeof(i32) + sizeof(LineBytes));
  slot = {key, &pattern};
  return &pattern;
}

}  // namespace hipsmith::timing
