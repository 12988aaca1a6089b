#include "journal.hpp"

#include <cstdlib>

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

struct Journal::Entry {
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
    : launch_(launch), entries_(new Entry[launch.allocation_count]) {
  for (u32 i = 0; i < launch.allocation_count; ++i) {
    entries_[i].chunks.reset(new std::atomic<Chunk*>[chunk_count(launch.allocations[i])]);
  }
}

Journal::~Journal() {
  for (u32 i = 0; i < launch_.allocation_count; ++i) entries_[i].forget(launch_.allocations[i]);
}

bool Journal::holds(bool condition) {
  if (!condition) give_up();
  return condition;
}

bool Journal::note_read(Workgroup& workgroup, const Access& access) {
  if (launch_.ordered && !workgroup.is_ahead) return true;
  Entry& entry = entries_[access.allocation - launch_.allocations];
  if (entry.by_byte) return claim(workgroup, access);
  if (!entry.read) entry.read = true;
  return holds(!entry.written);
}

bool Journal::note_write(Workgroup& workgroup, const Access& access) {
  const Allocation& allocation = *access.allocation;
  Entry& entry = entries_[&allocation - launch_.allocations];
  if (!entry.written) entry.written = true;
  if (!holds(entry.by_byte || !entry.read)) return false;
  u64 saved = ~u64{0};
  for (int lane : LanesOf{access.lanes}) {
    const u64 offset = access.address[lane] - allocation.address;
    for (u64 chunk : {offset / kChunkBytes, (offset + access.bytes - 1) / kChunkBytes}) {
      if (chunk == saved) continue;
      if (!entry.chunks[saved = chunk]) save(allocation, entry, chunk);
    }
  }
  return (launch_.ordered && !entry.by_byte) || claim(workgroup, access);
}

bool Journal::claim(Workgroup& workgroup, const Access& access) {
  const u64 origin = access.allocation->address, all = ~u64{0} >> (kLineBytes - access.bytes);
  Claim open = {.allocation = u32(access.allocation - launch_.allocations),
                .writes = access.direction != Direction::kRead};
  const auto add = [&](u32 line, u64 bytes) {
    if (line != open.line && open.bytes) workgroup.claims.push_back(open), open.bytes = 0;
    open.line = line;
    open.bytes |= bytes;
  };
  for (int lane : LanesOf{access.lanes}) {
    const u64 offset = access.address[lane] - origin, within = offset % kLineBytes;
    if (offset >= access.allocation->size) continue;  // an over-read
    add(offset / kLineBytes, all << within);
    if (within + access.bytes > kLineBytes) add(open.line + 1, all >> (kLineBytes - within));
  }
  workgroup.claims.push_back(open);
  return holds(workgroup.claims.size() < kMostClaims);
}

bool Journal::settle(Workgroup& workgroup) {
  if (workgroup.claims.empty()) return !lost_;
  monitor_.lock();
  u64 clashes = 0;
  for (const Claim& claim : workgroup.claims) {
    const auto [read, written] = entries_[claim.allocation].settled;
    if (read && claim.writes) clashes |= read[claim.line] & claim.bytes;
    if (written && !(claim.writes && launch_.ordered)) clashes |= written[claim.line] & claim.bytes;
  }
  for (const Claim& claim : workgroup.claims) {
    u64*& lines = entries_[claim.allocation].settled[claim.writes];
    const u64 count = launch_.allocations[claim.allocation].size / kLineBytes + 2;
    if (!lines) lines = static_cast<u64*>(std::calloc(count, sizeof(u64)));
    if (holds(lines)) lines[claim.line] |= claim.bytes;
  }
  monitor_.unlock();
  workgroup.claims.clear();
  return holds(!clashes) && !lost_;
}

void Journal::save(const Allocation& allocation, Entry& entry, u64 chunk) {
  monitor_.lock();
  if (!entry.chunks[chunk]) {
    const u64 offset = chunk * kChunkBytes, size = min(kChunkBytes, allocation.size - offset);
    entry.chunks[chunk] =
        new Chunk{{reinterpret_cast<u8*>(allocation.address + offset), size},
                  {allocation.undefined ? allocation.undefined + offset : nullptr, size}};
  }
  monitor_.unlock();
}

bool Journal::undo() {
  bool finer = false;
  for (u32 i = 0; i < launch_.allocation_count; ++i) {
    Entry& entry = entries_[i];
    for (u64 chunk = 0; chunk < chunk_count(launch_.allocations[i]); ++chunk) {
      if (const Chunk* saved = entry.chunks[chunk])
        saved->content.restore(), saved->undefined.restore();
    }
    if (entry.read && entry.written) finer = entry.by_byte = true;
    entry.forget(launch_.allocations[i]);
  }
  lost_ = false;
  return finer;
}

}  // namespace hipsmith
