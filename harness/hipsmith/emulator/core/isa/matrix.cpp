// The matrix instructions on FP8, FP6 and FP4 blocks: D = C + A * B on square tiles. They ignore
// EXEC.
//
// Lane l serves row l % kEdge of A and column l % kEdge of B, and its group l / kEdge picks a part
// of K. The hardware's adder is not documented; sums here are at least as precise as f32.
#include "fp4_dot.hpp"
#include "operands.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

using Row = Vector<f64, 16>;

// Calls `sum(row, column)` for each run of 16 outputs and adds the result to C.
template <int kEdge, class Sum>
[[gnu::always_inline]] void accumulate(Wave& wave, const Instruction& in, Sum sum) {
  constexpr int kRegisters = kEdge * kEdge / kLanes;
  Lanes result[kRegisters];
  for (int index = 0; index < kRegisters; ++index) {
    const Operand& c = in.operands[3];
    const Lanes& old = read_plain(wave, c, c.file == File::kVector ? index : 0, result[index]);
    for (int lane = 0; lane < kLanes; lane += 16) {
      const int row = 8 * (index / 4) + 4 * (lane / kEdge) + index % 4;
      using Floats = Vector<f32, 16>;
      const Floats before = *reinterpret_cast<const Floats*>(&old.value[lane]);
      const Row total = __builtin_convertvector(before, Row) + sum(row, lane % kEdge);
      *reinterpret_cast<Floats*>(&result[index].value[lane]) =
          __builtin_convertvector(total, Floats);
    }
  }
  std::memcpy(wave.registers(in.operands[0]), result, sizeof result);
}

// Lane i + kEdge * b holds the scale of row or column i in block b. op_sel picks the byte.
[[gnu::always_inline]] Lanes scale_bytes(const Wave& wave, const Instruction& in, int side) {
  Lanes bytes;
  if (in.operand_count < 6) return bytes.all() = 127, bytes;
  const Operand& operand = in.operands[4 + side];
  // Anything but a VGPR is read as a float, of which the exponent field counts.
  const bool has_bytes = operand.file == File::kVector;
  const int byte = (in.op_sel >> side & 1) + 2 * (in.op_sel_hi >> side & 1);
  bytes.all() = read_plain(wave, operand, 0, bytes).all() >> (has_bytes ? 8 * byte : 23) & 0xFF;
  return bytes;
}

struct Scales {
  alignas(64) f64 value[kLanes];

  Scales(const Wave& wave, const Instruction& in, int side, f64 factor) {
    const Lanes bytes = scale_bytes(wave, in, side);
    for (int lane = 0; lane < kLanes; ++lane) value[lane] = decode_scale(bytes[lane]) * factor;
  }

  Row row(int lane) const { return *reinterpret_cast<const Row*>(&value[lane]); }
};

// `dot(row lane, column lane)` gives one block's products for 16 columns, `factor` times too small.
template <int kEdge, class Dot>
[[gnu::always_inline]] void accumulate_scaled(Wave& wave, const Instruction& in, f64 factor,
                                              Dot dot) {
  const Scales a(wave, in, 0, factor), b(wave, in, 1, 1);
  accumulate<kEdge>(wave, in, [&](int row, int column) __attribute__((always_inline)) {
    Row total = 0;
    for (int group = 0; group < kLanes; group += kEdge) {
      const Row products = __builtin_convertvector(dot(group + row, group + column), Row);
      total += products * a.value[group + row] * b.row(group + column);
    }
    return total;
  });
}

// An operand as floats: element e of the block that each lane's scale belongs to.
template <int kEdge>
struct Elements {
  alignas(64) f32 value[32][kLanes];

  // In FP8 a lane holds 16 elements from each half of K, so it has halves of two blocks.
  template <class Format>
  void decode(const Lanes* registers) {
    constexpr int kGroups = kLanes / kEdge;
    for (int element = 0; element < 32; ++element) {
      Lanes codes;
      unpack(registers, Format::kBits, element, codes);
      for (int group = 0; group < kGroups; ++group) {
        const int k = Format::kBits == 8 ? (element / 16 * kGroups + group) * 16 + element % 16
                                         : 32 * group + element;
#pragma clang loop vectorize_width(kHostLanes) unroll(disable)
        for (int i = 0; i < kEdge; ++i) {
          value[k % 32][k / 32 * kEdge + i] = Format::decode(codes[group * kEdge + i]);
        }
      }
    }
  }

  [[gnu::noinline]] Elements(const Lanes* registers, int format) {
    switch (format) {
      case 0:
        decode<Fp8>(registers);
        break;
      case 1:
        decode<Bf8>(registers);
        break;
      case 2:
        decode<Fp6>(registers);
        break;
      case 3:
        decode<Bf6>(registers);
        break;
      default:
        decode<Fp4>(registers);
    }
  }
};

template <int kEdge>
[[gnu::noinline]] void multiply_floats(Wave& wave, const Instruction& in, const Lanes* left,
                                       const Lanes* right) {
  using Floats = Vector<f32, 16>;
  constexpr int kRows =
      kHostLanes / 2;  // at a time, so that each element of B is loaded once for all
  const Elements<kEdge> a(left, in.cbsz), b(right, in.blgp);
  Floats sums[kEdge / 16][kLanes];
  for (int run = 0; run < kEdge / 16; ++run) {
    for (int lane = 0; lane < kLanes; lane += kRows) {
      Floats totals[kRows] = {};
#pragma nounroll
      for (int k = 0; k < 32; ++k) {
        const auto columns =
            *reinterpret_cast<const Floats*>(&b.value[k][lane / kEdge * kEdge + 16 * run]);
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
#pragma clang fp contract(fast)  // the products are exact, so this changes no bit
          totals[i] += a.value[k][lane + i] * columns;
        }
      }
      std::memcpy(&sums[run][lane], totals, sizeof totals);
    }
  }
  accumulate_scaled<kEdge>(wave, in, 1, [&](int row, int column) __attribute__((always_inline)) {
    return sums[column % kEdge / 16][row];
  });
}

constexpr int kFp4 = 4;

// Each scale as a shift, from the least scale of its row or column.
template <int kEdge>
struct Shifts {
  using Line = Vector<u32, kEdge>;

  [[gnu::always_inline]] explicit Shifts(const Lanes& bytes) {
    const Line* blocks = reinterpret_cast<const Line*>(bytes.value);
    Line least = blocks[0], most = blocks[0];
    for (int block = 1; block < kLanes / kEdge; ++block) {
      least = __builtin_elementwise_min(least, blocks[block]);
      most = __builtin_elementwise_max(most, blocks[block]);
    }
    for (int block = 0; block < kLanes / kEdge; ++block) {
      reinterpret_cast<Line*>(shift.value)[block] = blocks[block] - least;
    }
    // A scale so large that a sum could overflow counts as too wide a span, unless all are NaN.
    span = __builtin_reduce_max(((most > 220) & (least != 255)) ? Line(255) : most - least);
    // 2^-127 is a denormal, and so exact.
    const Line bits = least == 255 ? Line(~0u >> 1) : least == 0 ? Line(1 << 22) : least << 23;
    std::memcpy(base, &bits, sizeof base);
  }

  Lanes shift;
  f32 base[kEdge];
  u32 span;
};

// A block's sum has 13 bits. If the scales along K lie close together, as those of real data do,
// the whole sum is exact in integers and in f32, and one multiply-add rounds it.
template <int kEdge>
bool multiply_fp4_in_integers(Wave& wave, const Instruction& in, const Lanes* a, const Lanes* b) {
  const Shifts<kEdge> left(scale_bytes(wave, in, 0)), right(scale_bytes(wave, in, 1));
  if (left.span + right.span > 9) return false;
  fp4::Tile<kEdge> totals;
  if (max(left.span, right.span) <= fp4::kMostFoldedShift) {
    fp4::multiply_folded<kEdge>({a, left.shift}, {b, right.shift}, totals);
  } else {
    fp4::multiply<kEdge>({a, left.shift}, {b, right.shift}, totals);
  }

  using Floats = Vector<f32, 16>;
  const Operand& c = in.operands[3];
  Lanes uniform, result[kEdge * kEdge / kLanes];
  const Lanes* addends = &read_plain(wave, c, 0, uniform);
  for (int column = 0; column < kEdge; column += 16) {
    const Floats factors = *reinterpret_cast<const Floats*>(&right.base[column]) * 0.25f;
#pragma unroll
    for (int row = 0; row < kEdge; ++row) {
      // Four rows lie in four successive registers. Further rows first fill the lanes.
      const int first = row / 4 * kEdge + column;
      const int index = first / kLanes * 4 + row % 4, lane = first % kLanes;
      const Lanes& old = addends[c.file == File::kVector ? index : 0];
      *reinterpret_cast<Floats*>(&result[index].value[lane]) = __builtin_elementwise_fma(
          __builtin_convertvector(totals[column / 16][row], Floats) * left.base[row], factors,
          Floats(*reinterpret_cast<const Floats*>(&old.value[lane])));
    }
  }
  Lanes* target = wave.registers(in.operands[0]);
#pragma unroll
  for (const Lanes& each : result) (target++)->all() = each.all();
  return true;
}

template <int kEdge>
[[gnu::noinline]] void multiply_fp4_in_floats(Wave& wave, const Instruction& in, const Lanes* left,
                                              const Lanes* right) {
  const fp4::Blocks a(left, 0), b(right, fp4::kLift);
  Lanes excess;
  a.excess(excess);
  fp4::Sums sums[kEdge / 16][kLanes / fp4::kRows][fp4::kRows];
  for (int run = 0; run < kEdge / 16; ++run) {
#pragma nounroll
    for (int lane = 0; lane < kLanes; lane += fp4::kRows) {
      fp4::dot(a, lane, b, lane / kEdge * kEdge + 16 * run, sums[run][lane / fp4::kRows]);
    }
  }
  accumulate_scaled<kEdge>(wave, in, 0.25, [&](int row, int column) __attribute__((always_inline)) {
    return sums[column % kEdge / 16][row / fp4::kRows][row % fp4::kRows] - i32(excess[row]);
  });
}

// 32 elements take as many registers as each has bits.
bool holds(const Operand& operand, int format) {
  return format <= kFp4 && operand.count >= 8 - format / 2 * 2;
}

template <int kEdge>
void multiply_f8f6f4(Wave& wave, const Instruction& in) {
  if (!holds(in.operands[1], in.cbsz) || !holds(in.operands[2], in.blgp)) {
    return wave.refuse(in, "lacks a meaning for these formats in these registers");
  }
  const Lanes *left = wave.registers(in.operands[1]), *right = wave.registers(in.operands[2]);
  if (in.cbsz != kFp4 || in.blgp != kFp4) {
    multiply_floats<kEdge>(wave, in, left, right);
  } else if (!multiply_fp4_in_integers<kEdge>(wave, in, left, right)) {
    multiply_fp4_in_floats<kEdge>(wave, in, left, right);
  }
}

template <int kEdge>
void add_f8f6f4(Table& table, const char* shape) {
  const Text name = Text("f32_") + shape + "_f8f6f4";
  const Handler execute = multiply_f8f6f4<kEdge>;
  table.add(Text("v_mfma_") + name, "=f32 b32 b32 f32", Unit::kMatrix, execute, "cbsz blgp")
      .cycles = kEdge;
  table
      .add(Text("v_mfma_scale_") + name, "=f32 b32 b32 f32 b32 b32", Unit::kMatrix, execute,
           "cbsz blgp op_sel op_sel_hi")
      .cycles = kEdge;
}

}  // namespace

void add_matrix(Table& table) {
  add_f8f6f4<16>(table, "16x16x128");
  add_f8f6f4<32>(table, "32x32x64");
}

}  // namespace hipsmith
