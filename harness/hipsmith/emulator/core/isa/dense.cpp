// The dense and sparse matrix instructions without block scales: D = C + A * B on one or more
// square tiles. They ignore EXEC. The hardware's adder is not documented; here sums are made in f64
// and rounded once.
#include <algorithm>

#include "fnuz.hpp"
#include "operands.hpp"
#include "table.hpp"

namespace hipsmith {
namespace {

// Lane `i + edge * (tile + tiles * group)` serves row i of A and column i of B, for one run of K.
struct Shape {
  int edge, tiles;
  int run;  // elements that each lane holds

  constexpr int groups() const { return kLanes / edge / tiles; }
};

struct Factor {
  alignas(64) f64 value[32][kLanes];

  // Each lane takes the elements of lane `source(lane)`.
  template <class Source>
  void broadcast(int run, Source source) {
    for (int element = 0; element < run; ++element) {
      f64 held[kLanes];
      std::memcpy(held, value[element], sizeof held);
      for (int lane = 0; lane < kLanes; ++lane) value[element][lane] = held[source(lane)];
    }
  }
};

template <class T>
struct Plain {
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr f64 decode(u32 bits) {
    return bit_cast<T>(std::conditional_t<kBits == 8, u8, BitsOf<T>>(bits));
  }
};

// An f32 of which only 10 bits of the mantissa count.
struct Xf32 {
  static constexpr int kBits = 32;
  static constexpr f64 decode(u32 bits) { return bit_cast<f32>(bits & 0xFFFFE000); }
};

template <class Format>
constexpr bool kIsF32 = std::is_same_v<Format, Plain<f32>>;

template <class Format>
[[gnu::noinline]] void decode(const Lanes* registers, int run, Factor& __restrict out) {
  for (int element = 0; element < run; ++element) {
    const Lanes& codes = registers[element * Format::kBits / 32];
    const int shift = element * Format::kBits % 32;
#pragma clang loop vectorize_width(kHostLanes)
    for (int lane = 0; lane < kLanes; ++lane)
      out.value[element][lane] = Format::decode(codes[lane] >> shift);
  }
}

// In each run of 2^cbsz tiles, all take the A of tile abid. blgp moves B by halves or quarters.
void broadcast(const Instruction& in, Shape shape, Factor& a, Factor& b) {
  const int run = shape.run, edge = shape.edge, size = edge << in.cbsz, pattern = in.blgp;
  if (in.cbsz) {
    a.broadcast(run, [&](int lane) { return lane / size * size + in.abid * edge + lane % edge; });
  }
  if (!pattern) return;
  b.broadcast(run, [&](int lane) {
    if (pattern == 3) return (lane + 16) % kLanes;
    return pattern < 3 ? lane % 32 + 32 * (pattern - 1) : lane % 16 + 16 * (pattern - 4);
  });
}

// Four rows lie in four successive registers. Further rows, then further tiles, first fill the
// lanes and then follow in later registers. `column(k, lane of A, first lane of the columns)` is
// where the elements of B lie that element k of that lane multiplies.
template <class Sum, int kColumns, class Column>
[[gnu::always_inline]] void multiply(Wave& wave, const Instruction& in, Shape shape,
                                     const Operand& c, const Factor& a, Column column) {
  using Row = Vector<f64, kColumns>;
  using Sums = Vector<Sum, kColumns>;
  using Exact = Vector<std::conditional_t<kIsFloat<Sum>, f64, i64>, kColumns>;
  Lanes uniform, result[32];
  const Lanes* addends = &read_plain(wave, c, 0, uniform);
  for (int first = 0; first < in.operands[0].count; first += 4) {
    for (int lane = 0; lane < kLanes; lane += kColumns) {
      const int row = (first / 4 * kLanes + lane) / shape.edge * 4;
      const int first_column = row / shape.edge * shape.edge + lane % shape.edge;
      Row totals[4];
      for (int i = 0; i < 4; ++i) {
        const Lanes& old = addends[c.file == File::kVector ? first + i : 0];
        totals[i] = __builtin_convertvector(*reinterpret_cast<const Sums*>(&old.value[lane]), Row);
      }
      for (int group = 0; group < kLanes; group += shape.edge * shape.tiles) {
        for (int k = 0; k < shape.run; ++k) {
#pragma unroll
          for (int i = 0; i < 4; ++i) {
#pragma clang fp contract(fast)  // the products are exact, so this changes no bit
            const f64* elements = column(k, group + row + i, group + first_column);
            totals[i] += a.value[k][group + row + i] * *reinterpret_cast<const Row*>(elements);
          }
        }
      }
      for (int i = 0; i < 4; ++i) {
        *reinterpret_cast<Sums*>(&result[first + i].value[lane]) =
            __builtin_convertvector(__builtin_convertvector(totals[i], Exact), Sums);
      }
    }
  }
  std::copy_n(result, in.operands[0].count, wave.registers(in.operands[0]));
}

template <class Sum, int kEdge>
[[gnu::noinline]] void multiply_dense(Wave& wave, const Instruction& in, int tiles, int run,
                                      const Factor& a, const Factor& b) {
  multiply<Sum, min(kEdge, 16)>(wave, in, {kEdge, tiles, run}, in.operands[3], a,
                                [&](int k, int, int first) { return &b.value[k][first]; });
}

// A holds two of every four elements along K, each with two bits that say which. The wide forms'
// B has one run in each half of K. The destination is also the addend.
template <class Sum, int kEdge>
[[gnu::noinline]] void multiply_sparse(Wave& wave, const Instruction& in, int run, const Factor& a,
                                       const Factor& b) {
  const int set = in.cbsz % 4 ? 0 : in.abid % (16 / run), groups = kLanes / kEdge;
  const int b_run = 2 * run / (in.operands[2].count / 4);
  const Lanes& indices = *wave.registers(in.operands[3]);
  const auto column = [&](int element, int lane, int first) {
    const int which = indices[lane] >> 2 * (set * run + element) & 3;
    const int k = lane / kEdge * 2 * run + element / 2 * 4 + which, part = k / b_run;
    return &b.value[part / groups * b_run + k % b_run][part % groups * kEdge + first % kEdge];
  };
  multiply<Sum, 16>(wave, in, {kEdge, 1, run}, in.operands[0], a, column);
}

template <class Format>
using SumOf = std::conditional_t<std::is_same_v<Format, Plain<i8>>, i32, f32>;

// Only f32 factors follow the mode for denormals.
void flush(Factor& factor) {
  for (f64& value : factor.value[0]) value = flushed(value);
}

template <class A, class B, Shape kShape>
void execute(Wave& wave, const Instruction& in) {
  if (1 << in.cbsz > kShape.tiles || in.abid >> in.cbsz) {
    return wave.refuse(in, "lacks a meaning for this cbsz and abid");
  }
  Factor a, b;
  decode<A>(wave.registers(in.operands[1]), kShape.run, a);
  decode<B>(wave.registers(in.operands[2]), kShape.run, b);
  if (kIsF32<A> && !(wave.mode() & Mode::kDenormalInputs)) flush(a), flush(b);
  broadcast(in, kShape, a, b);
  multiply_dense<SumOf<A>, kShape.edge>(wave, in, kShape.tiles, kShape.run, a, b);
}

template <class A, class B, int kEdge, int kRun>
void execute_sparse(Wave& wave, const Instruction& in) {
  Factor a, b;
  decode<A>(wave.registers(in.operands[1]), kRun, a);
  decode<B>(wave.registers(in.operands[2]), 2 * kRun, b);
  multiply_sparse<SumOf<A>, kEdge>(wave, in, kRun, a, b);
}

// In f64, a lane's place among those of its tile and column is its row in D, as it is its k in A.
template <Shape kShape>
void execute_f64(Wave& wave, const Instruction& in) {
  constexpr int kStride = kShape.edge * kShape.tiles;
  const Source<f64> a(wave, in, 1), b(wave, in, 2);
  const f64 product_sign = (in.neg_lo ^ in.neg_lo >> 1) & 1 ? -1 : 1;
  Lanes result[8], spare[2];
  for (int index = 0; index < kShape.edge / 4; ++index) {
    const int word = in.operands[3].file == File::kVector ? 2 * index : 0;
    const Lanes& low = read_plain(wave, in.operands[3], word, spare[0]);
    const Lanes& high = read_plain(wave, in.operands[3], word + 1, spare[1]);
    for (int lane = 0; lane < kLanes; ++lane) {
      const int column = lane % kStride;
      const int row = column / kShape.edge * kShape.edge + lane / kStride + 4 * index;
      f64 total = from_bits<f64>(low[lane] | u64{high[lane]} << 32) * (in.neg_lo & 4 ? -1 : 1);
      for (int k = 0; k < kLanes; k += kStride) {
        total = fused(product_sign * a[k + row], b[k + column], total);
      }
      result[2 * index][lane] = to_bits(total);
      result[2 * index + 1][lane] = to_bits(total) >> 32;
    }
  }
  std::memcpy(wave.registers(in.operands[0]), result, in.operands[0].count * sizeof(Lanes));
}

// "16x16x4", or "4x4x4_16b" for 16 tiles.
Text name_of(Shape shape) {
  const Text size = Text::of(shape.edge) + "x" + Text::of(shape.edge) + "x" +
                    Text::of(shape.run * shape.groups());
  return shape.tiles == 1 ? size : size + "_" + Text::of(shape.tiles) + "b";
}

template <class A, class B, Shape kShape>
void add(Table& table, const char* formats, int cycles) {
  const Text sum = std::is_same_v<A, Plain<i8>> ? "i32" : "f32";
  Opcode& row =
      table.add("v_mfma_" + sum + "_" + name_of(kShape) + "_" + formats, "=b32 b32 b32 b32",
                Unit::kMatrix, execute<A, B, kShape>, kShape.tiles > 1 ? "cbsz abid blgp" : "blgp");
  row.cycles = cycles;
}

template <class A, class B, int kEdge, int kRun>
void add_sparse_shape(Table& table, const char* formats) {
  const Text sum = std::is_same_v<A, Plain<i8>> ? "i32" : "f32";
  const Text name = "v_smfmac_" + sum + "_" + name_of({kEdge, 1, 2 * kRun}) + "_" + formats;
  table.add(name, "+b32 b32 b32 b32", Unit::kMatrix, execute_sparse<A, B, kEdge, kRun>, "cbsz abid")
      .cycles = kEdge;
}

// A takes two registers, or in the wide forms four.
template <class A, class B>
void add_sparse(Table& table, const char* formats) {
  add_sparse_shape<A, B, 16, 64 / A::kBits>(table, formats);
  add_sparse_shape<A, B, 32, 64 / A::kBits>(table, formats);
  add_sparse_shape<A, B, 16, 128 / A::kBits>(table, formats);
  add_sparse_shape<A, B, 32, 128 / A::kBits>(table, formats);
}

template <class A, class B, int kRun>
void add_one_tile(Table& table, const char* formats) {
  const int slowness = kIsF32<A> ? 2 : 1;
  add<A, B, Shape{16, 1, kRun}>(table, formats, 16 * slowness);
  add<A, B, Shape{32, 1, kRun}>(table, formats, 32 * slowness);
}

template <class A, class B>
void add_eight_bits(Table& table, const char* formats) {
  add_one_tile<A, B, 8>(table, formats);
  add_sparse<A, B>(table, formats);
}

template <class T, int kRun>
void add_several_tiles(Table& table, const char* format) {
  add<Plain<T>, Plain<T>, Shape{4, 16, kRun}>(table, format, 8);
  add<Plain<T>, Plain<T>, Shape{16, 4, kRun}>(table, format, 32);
  add<Plain<T>, Plain<T>, Shape{32, 2, kRun}>(table, format, 64);
}

template <Shape kShape>
void add_f64(Table& table, int cycles) {
  Opcode& row = table.add("v_mfma_f64_" + name_of(kShape) + "_f64", "=f64 f64 f64 f64",
                          Unit::kMatrix, execute_f64<kShape>, "neg");
  row.cycles = cycles;
}

}  // namespace

void add_dense(Table& table) {
  add_one_tile<Plain<f32>, Plain<f32>, 1>(table, "f32");
  add_one_tile<Plain<f16>, Plain<f16>, 4>(table, "f16");
  add_one_tile<Plain<f16>, Plain<f16>, 8>(table, "f16");
  add_one_tile<Plain<bf16>, Plain<bf16>, 4>(table, "bf16");
  add_one_tile<Plain<bf16>, Plain<bf16>, 8>(table, "bf16");
  add_one_tile<Plain<i8>, Plain<i8>, 8>(table, "i8");
  add_one_tile<Plain<i8>, Plain<i8>, 16>(table, "i8");
  add_eight_bits<Fp8, Fp8>(table, "fp8_fp8");
  add_eight_bits<Fp8, Bf8>(table, "fp8_bf8");
  add_eight_bits<Bf8, Fp8>(table, "bf8_fp8");
  add_eight_bits<Bf8, Bf8>(table, "bf8_bf8");
  add_eight_bits<Fp8Fnuz, Fp8Fnuz>(table, "fp8_fp8 fnuz");
  add_eight_bits<Fp8Fnuz, Bf8Fnuz>(table, "fp8_bf8 fnuz");
  add_eight_bits<Bf8Fnuz, Fp8Fnuz>(table, "bf8_fp8 fnuz");
  add_eight_bits<Bf8Fnuz, Bf8Fnuz>(table, "bf8_bf8 fnuz");
  add_one_tile<Xf32, Xf32, 2>(table, "xf32");  // gfx942 alone has these

  add_sparse<Plain<f16>, Plain<f16>>(table, "f16");
  add_sparse<Plain<bf16>, Plain<bf16>>(table, "bf16");
  add_sparse<Plain<i8>, Plain<i8>>(table, "i8");

  add_several_tiles<f32, 1>(table, "f32");
  add_several_tiles<f16, 4>(table, "f16");
  add_several_tiles<bf16, 4>(table, "bf16");
  add_several_tiles<i8, 4>(table, "i8");
  add_f64<Shape{16, 1, 1}>(table, 64);
  add_f64<Shape{4, 4, 1}>(table, 32);
}

}  // namespace hipsmith
