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
struct Scales {
  alignas(64) f64 value[kLanes];

  Scales(const Wave& wave, const Instruction& in, int side, f64 factor) {
    Lanes spare;
    const Lanes* bytes = &spare;
    int shift = 0;
    if (in.operand_count < 6) {
      spare.all() = 127;
    } else {
      const Operand& operand = in.operands[4 + side];
      bytes = &read_plain(wave, operand, 0, spare);
      // Anything but a VGPR is read as a float, of which the exponent field counts. The decoder
      // marks the exceptions.
      const bool has_bytes = operand.file == File::kVector || operand.modifiers & Operand::kSelect;
      const int byte = (in.op_sel >> side & 1) + 2 * (in.op_sel_hi >> side & 1);
      shift = has_bytes ? 8 * byte : 23;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      value[lane] = decode_scale((*bytes)[lane] >> shift & 0xFF) * factor;
    }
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
struct Elements {
  alignas(64) f32 value[32][kLanes];

  template <class Format>
  void decode(const Lanes* registers, int edge) {
    for (int element = 0; element < 32; ++element) {
      Lanes codes;
      unpack(registers, Format::kBits, element, codes);
      for (int lane = 0; lane < kLanes; ++lane) value[element][lane] = Format::decode(codes[lane]);
    }
    if (Format::kBits == 8) gather_blocks(edge);
  }

  // In FP8 a lane holds 16 elements from each half of K, so it has halves of two blocks.
  void gather_blocks(int edge) {
    const Elements held = *this;
    const int groups = kLanes / edge;
    for (int element = 0; element < 32; ++element) {
      for (int group = 0; group < groups; ++group) {
        const int k = element / 16 * 16 * groups + 16 * group + element % 16;
        std::memcpy(&value[k % 32][k / 32 * edge], &held.value[element][group * edge], 4 * edge);
      }
    }
  }

  Elements(const Lanes* registers, int format, int edge) {
    switch (format) {
      case 0:
        decode<Fp8>(registers, edge);
        break;
      case 1:
        decode<Bf8>(registers, edge);
        break;
      case 2:
        decode<Fp6>(registers, edge);
        break;
      case 3:
        decode<Bf6>(registers, edge);
        break;
      default:
        decode<Fp4>(registers, edge);
    }
  }
};

constexpr int kFp4 = 4;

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
  if (in.cbsz == kFp4 && in.blgp == kFp4) {
    const fp4::Blocks a(left, 0), b(right, fp4::kLift);
    Lanes excess;
    a.excess(excess);
    accumulate_scaled<kEdge>(wave, in, 0.25,
                             [&](int row, int column) __attribute__((always_inline)) {
                               return fp4::dot(a, row, b, column) - i32(excess[row]);
                             });
  } else {
    const Elements a(left, in.cbsz, kEdge), b(right, in.blgp, kEdge);
    accumulate_scaled<kEdge>(wave, in, 1, [&](int row, int column) __attribute__((always_inline)) {
      Vector<f32, 16> total = 0;
      for (int k = 0; k < 32; ++k) {
        total += a.value[k][row] * *reinterpret_cast<const Vector<f32, 16>*>(&b.value[k][column]);
      }
      return total;
    });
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
