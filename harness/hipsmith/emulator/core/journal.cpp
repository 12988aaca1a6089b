#include "journal.hpp"

#include <sched.h>

#include "launch.hpp"

namespace hipsmith {
namespace {

constexpr u64 kChunkBytes = 1 << 16;

// A piece of an allocation as it was before the launch, and which bytes have been written since.
struct Chunk {
  u8 content[kChunkBytes];
  u8 undefined[kChunkBytes];
  u8 written[kChunkBytes];
};

u64 chunk_count(const Allocation& allocation) { return allocation.size / kChunkBytes + 1; }

u64 chunk_size(const Allocation& allocation, u64 chunk) {
  return min(kChunkBytes, allocation.size - chunk * kChunkBytes);
}

u8* chunk_memory(const Allocation& allocation, u64 chunk) {
  return reinterpret_cast<u8*>(allocation.address + chunk * kChunkBytes);
}

}  // namespace

struct Journal::Entry {
  std::atomic<bool> read, written;
  std::unique_ptr<std::atomic<Chunk*>[]> chunks;
};

Journal::Journal(const Allocation* allocations, u32 count)
    : allocations_(allocations), count_(count), entries_(new Entry[count]) {
  for (u32 i = 0; i < count; ++i) {
    entries_[i].chunks.reset(new std::atomic<Chunk*>[chunk_count(allocations[i])]);
  }
}

Journal::~Journal() {
  for (u32 i = 0; i < count_; ++i) {
    for (u64 chunk = 0; chunk < chunk_count(allocations_[i]); ++chunk) {
      delete entries_[i].chunks[chunk].load();
    }
  }
}

bool Journal::note_read(const Allocation& allocation) {
  Entry& entry = entries_[&allocation - allocations_];
  if (!entry.read) entry.read = true;
  return !entry.written;
}

bool Journal::note_write(const Access& access) {
  const Allocation& allocation = *access.allocation;
  Entry& entry = entries_[&allocation - allocations_];
  if (!entry.written) entry.written = true;
  for (int lane : LanesOf{access.lanes}) {
    u64 offset = access.address[lane] - allocation.address;
    for (const u64 end = offset + access.bytes; offset < end;) {
      const u64 chunk = offset / kChunkBytes;
      if (!entry.chunks[chunk]) save(allocation, entry, chunk);
      u8* written = entry.chunks[chunk].load()->written;
      for (const u64 stop = min(end, (chunk + 1) * kChunkBytes); offset < stop; ++offset) {
        __atomic_store_n(&written[offset % kChunkBytes], 1, __ATOMIC_RELAXED);
      }
    }
  }
  return !entry.read;
}

void Journal::save(const Allocation& allocation, Entry& entry, u64 chunk) {
  while (saving_.test_and_set()) sched_yield();
  if (!entry.chunks[chunk]) {
    Chunk* saved = new Chunk;
    const u64 size = chunk_size(allocation, chunk);
    std::memcpy(saved->content, chunk_memory(allocation, chunk), size);
    if (allocation.undefined) {
      std::memcpy(saved->undefined, allocation.undefined + chunk * kChunkBytes, size);
    }
    std::memset(saved->written, 0, size);
    entry.chunks[chunk] = saved;
  }
  saving_.clear();
}

u64 Journal::distinct_bytes_written() const {
  u64 total = 0;
  for (u32 i = 0; i < count_; ++i) {
    for (u64 chunk = 0; chunk < chunk_count(allocations_[i]); ++chunk) {
      const Chunk* saved = entries_[i].chunks[chunk];
      const u64 size = saved ? chunk_size(allocations_[i], chunk) : 0;
      for (u64 byte = 0; byte < size; ++byte) total += saved->written[byte];
    }
  }
  return total;
}

void Journal::undo() const {
  for (u32 i = 0; i < count_; ++i) {
    const Allocation& allocation = allocations_[i];
    for (u64 chunk = 0; chunk < chunk_count(allocation); ++chunk) {
      const Chunk* saved = entries_[i].chunks[chunk];
      if (!saved) continue;
      const u64 size = chunk_size(allocation, chunk);
      std::memcpy(chunk_memory(allocation, chunk), saved->content, size);
      if (allocation.undefined) {
        std::memcpy(allocation.undefined + chunk * kChunkBytes, saved->undefined, size);
      }
    }
  }
}

}  // namespace hipsmith
