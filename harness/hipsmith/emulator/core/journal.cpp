#include "journal.hpp"

#include <cstdlib>
#include <utility>

namespace hipsmith {
namespace {

constexpr u64 kChunkBytes = 1 << 16;
constexpr u64 kLineBytes = 64;           // a claim has a bit for each
constexpr size_t kMostClaims = 1 << 22;  // of one workgroup, which may be in an endless loop

u64 chunk_count(const Allocation& allocation) { return allocation.size / kChunkBytes + 1; }

// Bytes as they once were. Fresh memory is all alike, and is kept as one byte.
class Copy {
 public:
  Copy(u8* from, u64 size) : from_(from), size_(from ? size : 0) {
    if (!size_) return;
    const bool alike = !std::memcmp(from, from + 1, size - 1);
    bytes_.assign(from, from + (alike ? 1 : size));
  }

  void restore() const {
    if (bytes_.size() == 1) std::memset(from_, bytes_[0], size_);
    if (bytes_.size() > 1) std::memcpy(from_, bytes_.data(), size_);
  }

 private:
  u8* from_;
  u64 size_;
  std::vector<u8> bytes_;
};

}  // namespace

// A piece of an allocation before the launch.
struct Journal::Chunk {
  Copy content, undefined;
};

// What the launch has done to one allocation.
struct Journal::Usage {
  std::atomic<bool> read, written;
  bool by_byte = false;
  std::unique_ptr<std::atomic<Chunk*>[]> chunks;
  u64* settled[2] = {};  // for each line, the bytes that were read and those that were written

  void forget(const Allocation& allocation) {
    for (u64 chunk = 0; written && chunk < chunk_count(allocation); ++chunk) {
      delete chunks[chunk].exchange(nullptr);
    }
    for (u64*& lines : settled) std::free(lines), lines = nullptr;
    read = written = false;
  }
};

Journal::Journal(const Launch& launch)
    : launch_(launch), usages_(new Usage[launch.allocation_count]) {
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    usages_[i].chunks.reset(new std::atomic<Chunk*>[chunk_count(launch.allocations[i])]);
  }
}

Journal::~Journal() {
  for (u32 i = 0; i < launch_.allocation_count; ++i) usages_[i].forget(launch_.allocations[i]);
}

bool Journal::holds(bool condition) {
  if (!condition) give_up();
  return condition;
}

bool Journal::note_read(const Wave& wave, const Access& access) {
  if (launch_.ordered && !wave.workgroup->is_ahead) return true;
  Usage& usage = usages_[access.allocation - launch_.allocations];
  if (usage.by_byte) return claim(wave, access);
  if (!usage.read) usage.read = true;
  return holds(!usage.written);
}

bool Journal::note_write(const Wave& wave, const Access& access) {
  const Allocation& allocation = *access.allocation;
  Usage& usage = usages_[&allocation - launch_.allocations];
  if (!usage.written) usage.written = true;
  if (!holds(usage.by_byte || !usage.read)) return false;
  u64 saved = ~u64{0};
  for_each_piece(access, [&]<u32 kBytes>(int lane) {
    const u64 offset = access.address[lane] - allocation.address;
    for (u64 chunk : {offset / kChunkBytes, (offset + kBytes - 1) / kChunkBytes}) {
      if (chunk != saved && !usage.chunks[saved = chunk]) save(allocation, usage, chunk);
    }
  });
  return (launch_.ordered && !usage.by_byte) || claim(wave, access);
}

bool Journal::claim(const Wave& wave, const Access& access) {
  const u32 step = access.is_coalesced ? 4 : 1, size = step * access.bytes;
  const u64 origin = access.allocation->address, all = ~u64{0} >> (kLineBytes - size);
  const u32 allocation = access.allocation - launch_.allocations;
  const bool writes = access.direction != Direction::kRead;
  Claim made[2 * kLanes];
  u32 count = 0, open_line = 0;
  u64 open_bytes = 0;
  const auto close = [&] {
    if (open_bytes) made[count++] = {allocation, u32(wave.id), writes, open_line, open_bytes};
  };
  const auto add = [&](u32 line, u64 bytes) {
    if (line != open_line) close(), open_line = line, open_bytes = 0;
    open_bytes |= bytes;
  };
  for (int lane : LanesOf{access.is_coalesced ? kAllLanes / 0xF : access.lanes}) {
    const u64 offset = access.address[lane] - origin, within = offset % kLineBytes;
    if (offset >= access.allocation->size) continue;  // an over-read
    add(offset / kLineBytes, all << within);
    if (within + size > kLineBytes) add(open_line + 1, all >> (kLineBytes - within));
  }
  close();
  std::vector<Claim>& claims = wave.workgroup->claims;
  claims.insert(claims.end(), made, made + count);
  return holds(claims.size() < kMostClaims);
}

// The bytes of a claim on which it would have to come before or after one that is settled.
u64 Journal::clashes(const Claim& claim) const {
  const auto [read, written] = usages_[claim.allocation].settled;
  u64 taken = read && claim.writes ? read[claim.line] : 0;
  if (written && !(claim.writes && launch_.ordered)) taken |= written[claim.line];
  return taken & claim.bytes;
}

bool Journal::settle(Workgroup& workgroup) {
  if (workgroup.claims.empty()) return !lost_;
  monitor_.lock();
  u64 with_others = 0, with_itself = 0;
  for (const Claim& claim : workgroup.claims) with_others |= clashes(claim);
  for (const Claim& claim : workgroup.claims) {
    with_itself |= clashes(claim);
    u64*& lines = usages_[claim.allocation].settled[claim.writes];
    const u64 count = launch_.allocations[claim.allocation].size / kLineBytes + 2;
    if (!lines) lines = static_cast<u64*>(std::calloc(count, sizeof(u64)));
    if (holds(lines)) lines[claim.line] |= claim.bytes;
  }
  monitor_.unlock();
  holds(!with_others && !(with_itself && waves_clash(workgroup)));
  workgroup.claims.clear();
  return !lost_;
}

// Whether two waves do so between the same two barriers. Their claims meet in a hash table.
bool Journal::waves_clash(const Workgroup& workgroup) const {
  std::vector<Claim> table;
  const auto clash_within = [&](const Claim* first, const Claim* last) {
    const int bits = 64 - __builtin_clzll(2 * (last - first) + 1);
    table.assign(size_t{1} << bits, {});
    for (const Claim* claim = first; claim != last; ++claim) {
      u64 slot = (u64{claim->allocation} << 32 | claim->line) * 0x9E3779B97F4A7C15 >> (64 - bits);
      Claim* alike = nullptr;
      for (; table[slot].bytes; slot = (slot + 1) & (table.size() - 1)) {
        Claim& known = table[slot];
        if (known.line != claim->line || known.allocation != claim->allocation) continue;
        const int writers = known.writes + claim->writes;
        if (known.wave == claim->wave) {
          if (writers != 1) alike = &known;
        } else if (known.bytes & claim->bytes && (launch_.ordered ? writers == 1 : writers > 0)) {
          return true;
        }
      }
      if (alike) {
        alike->bytes |= claim->bytes;
      } else {
        table[slot] = *claim;
      }
    }
    return false;
  };
  const Claim *claims = workgroup.claims.data(), *first = claims;
  for (u32 count : workgroup.claims_at_barriers) {
    if (clash_within(std::exchange(first, claims + count), claims + count)) return true;
  }
  return clash_within(first, claims + workgroup.claims.size());
}

void Journal::save(const Allocation& allocation, Usage& usage, u64 chunk) {
  monitor_.lock();
  if (!usage.chunks[chunk]) {
    const u64 offset = chunk * kChunkBytes, size = min(kChunkBytes, allocation.size - offset);
    usage.chunks[chunk] =
        new Chunk{{reinterpret_cast<u8*>(allocation.address + offset), size},
                  {allocation.undefined ? allocation.undefined + offset : nullptr, size}};
  }
  monitor_.unlock();
}

bool Journal::undo() {
  bool again = starts_over_.exchange(false);
  for (u32 i = 0; i < launch_.allocation_count; ++i) {
    Usage& usage = usages_[i];
    for (u64 chunk = 0; chunk < chunk_count(launch_.allocations[i]); ++chunk) {
      if (const Chunk* saved = usage.chunks[chunk])
        saved->content.restore(), saved->undefined.restore();
    }
    if (usage.read && usage.written) again = usage.by_byte = true;
    usage.forget(launch_.allocations[i]);
  }
  lost_ = false;
  return again;
}

}  // namespace hipsmith
