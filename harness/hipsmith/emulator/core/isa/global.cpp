// Memory reached through a pointer: global, flat, scratch and scalar accesses, and cache control.
#include "atomics.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

constexpr const char* kModifiers = "offset sc0 sc1 nt";

void add_pointers(const Lanes* pointer, i32 offset, Transfer& __restrict transfer) {
  for (int lane = 0; lane < kLanes; ++lane) {
    transfer.address[lane] = (pointer[0][lane] | u64{pointer[1][lane]} << 32) + offset;
  }
}

// The scalar base is the last operand that the assembly shows: before M0, in a load to LDS.
const Operand& scalar_base(const Instruction& in) {
  return in.operands[in.operand_count - 1 - (in.opcode->effect == Effect::kLoadToLds)];
}

struct Flat {
  static constexpr const char *kPrefix = "flat_", *kBase = "";
  static constexpr Unit kUnit = Unit::kFlat;

  static void run(Wave& wave, const Instruction& in, int slot, Transfer& transfer) {
    add_pointers(wave.registers(in.operands[slot]), in.offset, transfer);
    transfer_flat(wave, in, transfer);
  }
};

// A 64-bit pointer in each lane, or a scalar pointer plus an unsigned 32-bit offset in each lane.
struct Global {
  static constexpr const char *kPrefix = "global_", *kBase = " b64";
  static constexpr Unit kUnit = Unit::kVectorMemory;

  static void run(Wave& wave, const Instruction& in, int slot, Transfer& transfer) {
    const Lanes* lanes = wave.registers(in.operands[slot]);
    if (scalar_base(in).file == File::kNone) {
      add_pointers(lanes, in.offset, transfer);
    } else {
      add_offsets(wave.uniform(scalar_base(in)) + in.offset, *lanes, 0, transfer);
    }
    transfer_global(wave, in, transfer);
  }
};

// Either offset may be `off`, which reads as 0.
struct Scratch {
  static constexpr const char *kPrefix = "scratch_", *kBase = " b32";
  static constexpr Unit kUnit = Unit::kVectorMemory;

  static void run(Wave& wave, const Instruction& in, int slot, Transfer& transfer) {
    Lanes spare;
    const Lanes& offsets = read_plain(wave, in.operands[slot], 0, spare);
    add_offsets(0, offsets, wave.uniform(scalar_base(in)) + in.offset, transfer);
    transfer_scratch(wave, in, transfer);
  }
};

template <class Mode>
void add_row(Table& table, const Text& name, const Text& signature, Handler execute,
             Effect effect) {
  const Text implicit = effect == Effect::kLoadToLds ? " m0" : "";
  table.add(Text(Mode::kPrefix) + name, signature + Mode::kBase + implicit, Mode::kUnit, execute,
            kModifiers, effect);
}

template <class Mode>
void add_loads_and_stores(Table& table) {
  for_each_load([&]<u32 kBytes, Part kPart>(const char* suffix, const char*) {
    add_row<Mode>(table, Text("load_") + suffix, "=b32 b64", load<Mode, kBytes, kPart>,
                  Effect::kLoad);
  });
  for_each_store([&]<u32 kBytes, Part kPart>(const char* suffix, const char*) {
    add_row<Mode>(table, Text("store_") + suffix, "b64 b32", store<Mode, kBytes, kPart, 0, 1>,
                  Effect::kStore);
  });
}

template <class Mode, size_t kIndex, bool kReturns>
void pointer_atomic(Wave& wave, const Instruction& in) {
  constexpr const Atomic& kAtomic = kAtomics[kIndex];
  const Lanes* data = wave.registers(in.operands[kReturns + 1]);
  run_atomic<Mode>(
      wave, in, kAtomic,
      {.value = data,
       .expected = kAtomic.effect == Effect::kCompareSwap ? data + kAtomic.bytes / 4 : nullptr,
       .result = kReturns ? wave.registers(in.operands[0]) : nullptr,
       .address_slot = kReturns});
}

template <class Mode>
void add_atomics(Table& table) {
  for_each_atomic([&]<size_t kIndex>() {
    const Atomic& atomic = kAtomics[kIndex];
    if (!atomic.global_name) return;
    const Text name = Text("atomic_") + atomic.global_name;
    add_row<Mode>(table, name, "b64 b32", pointer_atomic<Mode, kIndex, false>, atomic.effect);
    add_row<Mode>(table, name, "=b32 b64 b32", pointer_atomic<Mode, kIndex, true>, atomic.effect);
  });
}

void load_scalars(Wave& wave, const Instruction& in) {
  const u64 address = wave.uniform(in.operands[1]) + wave.uniform(in.operands[2]) + in.offset;
  load_scalars_from(wave, in, address, in.operands[0].count);
}

}  // namespace

void add_global(Table& table) {
  add_loads_and_stores<Flat>(table);
  add_loads_and_stores<Global>(table);
  add_loads_and_stores<Scratch>(table);
  add_atomics<Flat>(table);
  add_atomics<Global>(table);
  for_each_load_to_lds([&]<u32 kBytes, Part kPart>(const char* suffix) {
    add_row<Global>(table, Text("load_lds_") + suffix, "b64", load_to_lds<Global, kBytes, kPart>,
                    Effect::kLoadToLds);
  });
  for (const char* width : kScalarWidths) {
    table.add(Text("s_load_dword") + width, "=b32 b64 offset", Unit::kScalarMemory, load_scalars,
              "offset glc", Effect::kLoad);
  }

  // There are no caches here. The sanitizer checks that these come where hardware needs them.
  const Handler nothing = [](Wave&, const Instruction&) {};
  table.add("buffer_wbl2", "", Unit::kVectorMemory, nothing, "sc0 sc1", Effect::kWriteBack);
  table.add("buffer_inv", "", Unit::kVectorMemory, nothing, "sc0 sc1", Effect::kInvalidate);
  for (const char* name : {"s_dcache_inv", "s_dcache_inv_vol", "s_dcache_wb", "s_dcache_wb_vol"}) {
    table.add(name, "", Unit::kScalarMemory, nothing);
  }
}

}  // namespace hipsmith
