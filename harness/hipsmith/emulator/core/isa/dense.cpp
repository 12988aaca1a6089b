// The matrix instructions without block scales: D = C + A * B on one or more square tiles. They
// ignore EXEC. The hardware's adder is not documented; here sums are made in f64 and rounded once.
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
  alignas(64) f64 value[16][kLanes];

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
    Lanes codes;
    unpack(registers, Format::kBits, element, codes);
    for (int lane = 0; lane < kLanes; ++lane)
      out.value[element][lane] = Format::decode(codes[lane]);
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
// lanes and then follow in later registers.
template <class Sum, int kColumns>
[[gnu::noinline]] void multiply(Wave& wave, const Instruction& in, Shape shape, const Factor& a,
                                const Factor& b) {
  using Row = Vector<f64, kColumns>;
  using Sums = Vector<Sum, kColumns>;
  const Operand& c = in.operands[3];
  Lanes result[32];
  for (int index = 0; index < in.operands[0].count; ++index) {
    const Lanes& old = read_plain(wave, c, c.file == File::kVector ? index : 0, result[index]);
    for (int lane = 0; lane < kLanes; lane += kColumns) {
      const int position = (index / 4 * kLanes + lane) / shape.edge * 4 + index % 4;
      const int first_column = position / shape.edge * shape.edge + lane % shape.edge;
      Row total = __builtin_convertvector(*reinterpret_cast<const Sums*>(&old.value[lane]), Row);
      for (int group = 0; group < kLanes; group += shape.edge * shape.tiles) {
        for (int k = 0; k < shape.run; ++k) {
          total += a.value[k][group + position] *
                   *reinterpret_cast<const Row*>(&b.value[k][group + first_column]);
        }
      }
      using Exact = Vector<std::conditional_t<kIsFloat<Sum>, f64, i64>, kColumns>;
      *reinterpret_cast<Sums*>(&result[index].value[lane]) =
          __builtin_convertvector(__builtin_convertvector(total, Exact), Sums);
    }
  }
  std::memcpy(wave.registers(in.operands[0]), result, in.operands[0].count * sizeof(Lanes));
}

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
  using Sum = std::conditional_t<std::is_same_v<A, Plain<i8>>, i32, f32>;
  multiply<Sum, min(kShape.edge, 16)>(wave, in, kShape, a, b);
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

template <class A, class B, int kRun>
void add_one_tile(Table& table, const char* formats) {
  const int slowness = kIsF32<A> ? 2 : 1;
  add<A, B, Shape{16, 1, kRun}>(table, formats, 16 * slowness);
  add<A, B, Shape{32, 1, kRun}>(table, formats, 32 * slowness);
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
  add_one_tile<Fp8, Fp8, 8>(table, "fp8_fp8");
  add_one_tile<Fp8, Bf8, 8>(table, "fp8_bf8");
  add_one_tile<Bf8, Fp8, 8>(table, "bf8_fp8");
  add_one_tile<Bf8, Bf8, 8>(table, "bf8_bf8");
  add_one_tile<Fp8Fnuz, Fp8Fnuz, 8>(table, "fp8_fp8 fnuz");
  add_one_tile<Fp8Fnuz, Bf8Fnuz, 8>(table, "fp8_bf8 fnuz");
  add_one_tile<Bf8Fnuz, Fp8Fnuz, 8>(table, "bf8_fp8 fnuz");
  add_one_tile<Bf8Fnuz, Bf8Fnuz, 8>(table, "bf8_bf8 fnuz");
  add_one_tile<Xf32, Xf32, 2>(table, "xf32");  // gfx942 alone has these

  add_several_tiles<f32, 1>(table, "f32");
  add_several_tiles<f16, 4>(table, "f16");
  add_several_tiles<bf16, 4>(table, "bf16");
  add_several_tiles<i8, 4>(table, "i8");
  add_f64<Shape{16, 1, 1}>(table, 64);
  add_f64<Shape{4, 4, 1}>(table, 32);
}

}  // namespace hipsmith
