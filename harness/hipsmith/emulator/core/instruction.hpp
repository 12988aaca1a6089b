// A decoded instruction and its row of the opcode table. `abi.py` mirrors these layouts.
#pragma once

#include "lanes.hpp"

namespace hipsmith {

struct Wave;
struct Instruction;
using Handler = void (*)(Wave&, const Instruction&);

// Where an instruction executes, which decides its cost and the counters that track it.
enum class Unit : u8 {
  kScalar,
  kBranch,
  kWait,
  kBarrier,
  kScalarMemory,
  kVector,
  kTranscendental,
  kMatrix,
  kLds,
  kVectorMemory,
  kFlat,
};

// What it does to memory.
enum class Effect : u8 {
  kNone,
  kLoad,
  kStore,
  kAtomic,
  kCompareSwap,
  kLoadToLds,
  kWriteBack,
  kInvalidate,
};

// One row of the table.
//
// `signature` has a word for each operand, in the assembly's order: its type (b32, f16, f64, ...,
// which says how a constant is encoded), after `=` if it is written or `+` if it is read and
// written. Registers that the assembly does not show (scc, vcc, exec, m0) follow by name.
// `modifiers` lists those the handler honours; an instruction with any other is refused.
struct Opcode {
  char name[48];
  char signature[64];
  const char* modifiers;
  Handler execute;
  Unit unit;
  Effect effect;
  u8 cycles;  // for which it holds its unit; a matrix instruction's may double, see `cycles()`
};

// Scalar registers beyond s0 to s101, at the hardware's numbers. SCC and MODE have none.
constexpr int kVcc = 106;
constexpr int kM0 = 124;
constexpr int kExec = 126;
constexpr int kScc = 128;
constexpr int kMode = 129;
constexpr int kScalarRegisters = 130;
constexpr int kVectorRegisters = 512;  // AGPRs follow the VGPRs, from the kernel's accum_offset

// The bits of MODE that may differ from the default. Those for denormals concern f32.
struct Mode {
  enum : u32 {
    kDenormalInputs = 1 << 4,
    kDenormalOutputs = 1 << 5,
    kClampsNan = 1 << 8,  // DX10 clamp: `clamp` turns NaN into 0
    kIeee = 1 << 9,       // min and max heed signalling NaNs, and output modifiers are ignored
    kSaturate = 1 << 23,  // f16 and FP8 results stop at the largest number
    kIndexing = 1 << 27,  // M0 is added to the numbers of vector registers
  };
};

enum class File : u8 { kNone, kConstant, kScalar, kVector };

// The part of a register that SDWA or op_sel picks.
enum class Select : u8 { kDword, kByte0, kByte1, kByte2, kByte3, kWord0, kWord1 };

struct Operand {
  enum : u8 { kRead = 1, kWritten = 2 };
  enum : u8 { kNeg = 1, kAbs = 2, kSignExtend = 4, kPreserve = 8, kSelect = 16, kDpp = 32 };

  u64 value;  // of a constant
  u16 index;  // of the first register
  File file;
  u8 count;  // of registers
  u8 access;
  u8 modifiers;
  Select select;

  bool is_register() const { return file >= File::kScalar; }
};

// What most instructions need comes first, in one cache line.
struct Instruction {
  enum : u32 {
    kClamp = 1 << 0,
    kBoundCtrl = 1 << 1,
    kSc0 = 1 << 2,
    kSc1 = 1 << 3,
    kNt = 1 << 4,
    kOffen = 1 << 5,
    kIdxen = 1 << 6,
    kGlc = 1 << 7,
    kPolls = 1 << 8,  // a load that waits for a flag, or the backward branch of its loop
    kFetchInactive = 1 << 9,
    kTimes2 = 1 << 10,  // the output modifiers
    kTimes4 = 1 << 11,
    kHalved = 1 << 12,
    kOutputScale = kTimes2 | kTimes4 | kHalved,
    kCommunicates = 1 << 13,      // it writes global memory, controls the caches, or polls there
    kUnused = 1 << 14,            // a load whose value nothing reads
    kPrecedesSwap = 1 << 15,      // a load that may fetch a compare-and-swap loop's first guess
    kModified = 1 << 16,          // DPP, a select or a clamp changes an operand or the result
    kSigned = 1 << 17,            // neg or abs does
    kYields = 1 << 18,            // the other waves get a turn before it
    kRelative = Mode::kIndexing,  // M0 is added to the number of a scalar register
  };
  static constexpr u8 kNoLane = 0xFF;
  static constexpr u8 kNoWait = 0xFF;

  Handler execute;
  u32 flags;
  u8 alu_run;  // how many instructions from this one on only compute on registers
  u8 operand_count;
  u8 op_sel, op_sel_hi;  // one bit an operand
  Operand operands[6];
  u32 index;   // in the program
  u32 target;  // the index that a branch goes to
  i32 offset;  // also offset0
  u8 vmcnt, lgkmcnt;
  u8 neg_lo, neg_hi;
  const Opcode* opcode;
  const u8* lane_map;  // DPP: the lane that each lane reads, or kNoLane
  u64 dpp_lanes;       // those that row_mask and bank_mask let through
  u64 address;
  i32 offset1;
  u8 cbsz, abid, blgp, bitop3;
  u8 padding[24];  // to whole cache lines

  bool has(u32 flag) const { return flags & flag; }
  const Operand* begin() const { return operands; }
  const Operand* end() const { return operands + operand_count; }

  // The f8f6f4 instructions take twice as long when either side is FP8 (format 0 or 1).
  int cycles() const {
    const bool wide = opcode->unit == Unit::kMatrix && (cbsz < 2 || blgp < 2) &&
                      std::strstr(opcode->name, "f8f6f4");
    return opcode->cycles << wide;
  }
};

// Fills in what follows from the other fields and from each instruction's neighbours.
void link(Instruction* program, u32 size);

}  // namespace hipsmith
