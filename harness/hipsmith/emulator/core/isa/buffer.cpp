// Memory reached through a buffer descriptor. Lanes beyond its range read 0 and write nothing.
#include "atomics.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

struct Descriptor {
  u64 base;
  u32 stride, records;
  bool swizzled;

  explicit Descriptor(const u32* words)
      : base(words[0] | u64{words[1] & 0xFFFF} << 32),
        stride(words[1] >> 16 & 0x3FFF),
        records(words[2]),
        swizzled(words[1] >> 31 || words[3] >> 23 & 1) {}
};

// The range check goes dword by dword, so lanes that cross the limit move what lies before it.
void transfer_partly(Wave& wave, const Instruction& in, Transfer& whole, int lane, u32 words) {
  Transfer part(whole.direction, 4 * words, lane_bit(lane));
  std::memcpy(part.address, whole.address, sizeof part.address);
  u32 *in_whole = whole.data + lane * whole.bytes / 4, *in_part = part.data + lane * words;
  std::memcpy(in_part, in_whole, part.bytes);
  transfer_global(wave, in, part);
  std::memcpy(in_whole, in_part, part.bytes);
}

u64 at_most(const Lanes& values, u32 added, u32 limit) {
  Lanes holds;
  holds.all() = bit_cast<Vector<u32, kLanes>>(values.all() + added <= limit);
  return nonzero(holds);
}

// The operands from `slot` on are the lanes' index and offset, the descriptor and a scalar offset.
struct Buffer {
  static void run(Wave& wave, const Instruction& in, int slot, Transfer& transfer) {
    const Descriptor buffer(&wave.scalars[in.operands[slot + 1].index]);
    if (buffer.swizzled) return wave.refuse(in, "lacks swizzled buffers");
    const bool indexed = in.has(Instruction::kIdxen), offset = in.has(Instruction::kOffen);
    static constexpr Lanes kZeros = {};
    const Lanes& indices = indexed ? *wave.registers(in.operands[slot]) : kZeros;
    const Lanes& offsets = offset ? wave.registers(in.operands[slot])[indexed] : kZeros;
    const u32 scalar_offset = wave.uniform(in.operands[slot + 2]);
    add_offsets(buffer.base + scalar_offset, offsets, in.offset, transfer);
    const bool structured = indexed && buffer.stride;
    for (int lane = 0; structured && lane < kLanes; ++lane) {
      transfer.address[lane] += u64{indices[lane]} * buffer.stride;
    }

    // The lanes whose own offset leaves room for so many bytes.
    const auto with_room = [&](u64 bytes) {
      return bytes <= buffer.records ? at_most(offsets, in.offset, buffer.records - bytes) : 0;
    };
    const u64 fits = !structured      ? with_room(u64{scalar_offset} + transfer.bytes)
                     : buffer.records ? at_most(indices, 0, buffer.records - 1)
                                      : 0;
    const u64 refused = transfer.lanes & ~fits;
    if (!refused) return transfer_global(wave, in, transfer);

    const u64 doubtful = structured || !scalar_offset ? 0 : refused & with_room(transfer.bytes);
    if (doubtful) wave.report({"range-check-doubt", in.index, .lane = first_lane(doubtful)});
    if (transfer.direction == Direction::kRead) {
      std::memset(transfer.data, 0, kLanes * max<u32>(transfer.bytes, 4));
    }
    if (transfer.direction == Direction::kAtomic) {
      for (int lane : LanesOf{refused})
        std::memset(transfer.data + lane * kMaxLaneBytes / 4, 0, kMaxLaneBytes);
    } else if (!structured && transfer.bytes > 4) {
      for (int lane : LanesOf{refused & with_room(u64{scalar_offset} + 4)}) {
        const u32 room = buffer.records - scalar_offset - (offsets[lane] + in.offset);
        transfer_partly(wave, in, transfer, lane, room / 4);
      }
    }
    transfer.lanes &= ~refused;
    transfer_global(wave, in, transfer);
  }
};

// With sc0, the old value replaces the operand.
template <size_t kIndex>
void buffer_atomic(Wave& wave, const Instruction& in) {
  constexpr const Atomic& kAtomic = kAtomics[kIndex];
  Lanes* data = wave.registers(in.operands[0]);
  run_atomic<Buffer>(
      wave, in, kAtomic,
      {.value = data,
       .expected = kAtomic.effect == Effect::kCompareSwap ? data + kAtomic.bytes / 4 : nullptr,
       .result = in.has(Instruction::kSc0) ? data : nullptr,
       .address_slot = 1});
}

void load_scalars(Wave& wave, const Instruction& in) {
  const Descriptor buffer(&wave.scalars[in.operands[1].index]);
  if (buffer.stride) return wave.refuse(in, "lacks scalar loads from buffers with a stride");
  const u64 offset = u32(wave.uniform(in.operands[2]) + in.offset) & ~3;
  const u32 room = buffer.records - min<u64>(offset, buffer.records);
  load_scalars_from(wave, in, buffer.base + offset, min<u32>(room / 4, in.operands[0].count));
}

}  // namespace

void add_buffer(Table& table) {
  for (const char* width : kScalarWidths) {
    table.add(Text("s_buffer_load_dword") + width, "=b32 b32 offset", Unit::kScalarMemory,
              load_scalars, "offset glc", Effect::kLoad);
  }
  const auto add = [&](const Text& name, const char* signature, Handler execute, Effect effect) {
    table.add(Text("buffer_") + name, signature, Unit::kVectorMemory, execute,
              "offset offen idxen sc0 sc1 nt", effect);
  };
  for_each_load([&]<u32 kBytes, Part kPart>(const char* suffix, const char*) {
    add(Text("load_") + suffix, "=b32 b32 b32 b32", load<Buffer, kBytes, kPart>, Effect::kLoad);
  });
  for_each_load_to_lds([&]<u32 kBytes, Part kPart>(const char* suffix) {
    add(Text("load_") + suffix + " lds", "b32 b32 b32 m0", load_to_lds<Buffer, kBytes, kPart>,
        Effect::kLoadToLds);
  });
  for_each_store([&]<u32 kBytes, Part kPart>(const char* suffix, const char*) {
    add(Text("store_") + suffix, "b32 b32 b32 b32", store<Buffer, kBytes, kPart, 1, 0>,
        Effect::kStore);
  });
  for_each_atomic([&]<size_t kIndex>() {
    const Atomic& atomic = kAtomics[kIndex];
    if (!atomic.global_name) return;
    const Text name = Text("atomic_") + atomic.global_name;
    add(name, "b32 b32 b32 b32", buffer_atomic<kIndex>, atomic.effect);
    add(name + " sc0", "+b32 b32 b32 b32", buffer_atomic<kIndex>, atomic.effect);
  });
}

}  // namespace hipsmith
