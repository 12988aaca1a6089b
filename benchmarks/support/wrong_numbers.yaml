# Bugs for wrong_numbers.py. The patterns are model-labelled, from what each change does.
# A bug without a case runs on all of the task's.

- name: the halves of a tile's rows change places
  in: submissions/baseline.py
  case: m=32,n=192,k=512
  change: {"(row * tile.n + column) * 2": "((row ^ 8) * tile.n + column) * 2"}
  pattern: permuted
- name: a quad is stored backward
  in: submissions/shared_a.py
  case: m=4,n=2880,k=512
  change: {"{sum[first], sum[first + 1], sum[first + 2], sum[first + 3]}": "{sum[first + 3], sum[first + 2], sum[first + 1], sum[first]}"}
  pattern: permuted
- name: the MFMA's operands change places
  in: submissions/baseline.py
  case: m=32,n=192,k=512
  change: {"mfma<BByte, 0>(b, a, sum)": "mfma<0, BByte>(a, b, sum)"}
  pattern: permuted
- name: neighbouring tiles of C change places
  in: submissions/producer_consumer.py
  case: m=20,n=192,k=1024
  change: {"first_column + mfma_tile % Config::tiles_n * M::kEdge": "first_column + (mfma_tile % Config::tiles_n ^ 1) * M::kEdge"}
  pattern: permuted
- name: A's scale is one too large in the MFMA
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"return {block.codes(scale), scale};": "return {block.codes(scale), scale + 1};"}
  pattern: scaled
- name: the partial sums are averaged
  in: submissions/grid_split.py
  case: m=16,n=128,k=2048
  change: {"const auto values = to_bf16(quad);": "const auto values = to_bf16(quad / 3.0f);"}
  pattern: scaled
- name: odd rows get a larger scale
  in: submissions/shared_a.py
  case: m=20,n=192,k=1024
  change: {"(group, slice)] = scale;": "(group, slice)] = scale + item.row % 2 * 2;"}
  pattern: scaled
- name: the loop ends a pass early
  in: submissions/baseline.py
  case: m=8,n=2112,k=7168
  change: {"pass = 0; pass < tile.blocks();": "pass = 0; pass + Config::waves * B::kBlocks < tile.blocks();"}
  pattern: unread-input
- name: one wave's sums are left out, on every case
  in: submissions/tuned.py
  change: {"other = 1; other < Parts": "other = 2; other < Parts"}
  pattern: unread-input
- name: one workgroup's sums are left out
  in: submissions/grid_split.py
  case: m=16,n=128,k=2048
  change: {"other < Config::splits;": "other < Config::splits - 1;"}
  pattern: unread-input
- name: the last block of K is masked
  in: submissions/shared_a.py
  case: m=20,n=192,k=4416
  change: {"|| block < blocks();": "|| block + 1 < blocks();"}
  pattern: unread-input
- name: the passes are rounded down
  in: submissions/producer_consumer.py
  case: m=20,n=192,k=1344
  change: {"ceil_div(tile.blocks(), Config::pairs * kStepBlocks)": "tile.blocks() / (Config::pairs * kStepBlocks)"}
  pattern: unread-input
- name: the bytes of a scale's dword are transposed
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"block / 4 % 2 * 2 + row / 16 % 2": "block / 4 % 2 + row / 16 % 2 * 2"}
  pattern: wrong-input
- name: a row's scales come in the wrong order
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"block % 4 * 16 + row % 16": "(3 - block % 4) * 16 + row % 16"}
  pattern: wrong-input
- name: A's scales are read from LDS in the wrong order
  in: submissions/shared_a.py
  case: m=20,n=192,k=1024
  change: {"a.scale = scales[row][scale_index(M::group(), slice)];": "a.scale = scales[row][slice * M::kSliceBlocks + M::group()];"}
  pattern: wrong-input
- name: A's rows are a block too short
  in: submissions/baseline.py
  case: m=16,n=192,k=512
  change: {"(row * tile.k + block * mxfp4::kBlock) * 2": "(row * (tile.k - 32) + block * mxfp4::kBlock) * 2"}
  pattern: wrong-input
- name: LDS is read without its swizzle
  in: submissions/producer_consumer.py
  case: m=16,n=192,k=1024
  change: {"swizzle(row, block * 4 + i)]": "block * 4 + i]"}
  pattern: wrong-input
- name: the last row is not stored
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"if (!tile.has_row(row) ||": "if (!tile.has_row(row + 1) ||"}
  pattern: region
- name: the grid is rounded down
  in: submissions/baseline.py
  case: m=40,n=192,k=512
  change: {"return ceil_div(m, Config::rows * kDieRows);": "return m / (Config::rows * kDieRows);"}
  pattern: region
- name: one wave stores zeros
  in: submissions/shared_a.py
  case: m=32,n=192,k=1024
  change: {"const auto values = to_bf16(quad);": "const auto values = to_bf16(threadIdx.x / kLanes == 3 ? f32x4{} : quad);"}
  pattern: region
- name: the last row of A is masked
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"wanted && tile.has_row(row) &&": "wanted && tile.first_row + row + 1 < tile.m &&"}
  pattern: region
- name: the scale is not rounded up
  in: submissions/baseline.py
  case: m=4,n=2880,k=512
  change: {"(largest + 0x20) >> 7": "largest >> 7"}
  pattern: rounding
- name: partial sums are kept in bf16
  in: submissions/baseline.py
  case: m=20,n=192,k=2048
  change: {"[part][lane_id()] = sums.quad(i);": "[part][lane_id()] = bit_cast<f32x4>(bit_cast<u32x4>(sums.quad(i)) & 0xFFFF0000);"}
  pattern: rounding
- name: bit_cast of a vector's element reads element 0
  in: submissions/baseline.py
  case: m=20,n=192,k=512
  change: {"bit_cast<Vector<__bf16, 2>>(uint32_t{pairs[i]})": "__builtin_bit_cast(Vector<__bf16, 2>, pairs[i])"}
  pattern: null

- name: Triton, the loop ends a step early
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"range(tl.cdiv(K, BK))": "range(tl.cdiv(K, BK) - 1)"}
  pattern: unread-input
- name: Triton, B's scales ignore the upper 16 rows
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {" + n % 32 // 16": ""}
  pattern: wrong-input
- name: Triton, A's scales are all those of row 0
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"a_scales + m * (K // 32) + block": "a_scales + m * 0 + block"}
  pattern: wrong-input
- name: Triton, the stored scale is one too small
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"scale.to(tl.uint8), inside": "(scale - 1).to(tl.uint8), inside"}
  pattern: scaled
- name: Triton, C is stored by columns
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"c + rows[:, None] * N + columns[None, :]": "c + rows[:, None] + columns[None, :] * M"}
  pattern: permuted
- name: Triton, ties round away from zero
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"size > 0.25": "size >= 0.25", "size > 1.25": "size >= 1.25", "size > 2.5": "size >= 2.5"}
  pattern: rounding
- name: Triton, the last columns are masked
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"(columns < N)[None, :]": "(columns < N - 8)[None, :]"}
  pattern: region
- name: Triton, the nibbles change places
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"(low | (high << 4))": "(high | (low << 4))"}
  pattern: null
- name: Triton, B's scales are read as if they were not shuffled
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1088
  change: {"b_scales + scale_row + in_tiles": "b_scales + n * (K // 32) + block"}
  pattern: wrong-input
- name: Triton, the codes are rounded toward zero
  in: benchmarks/support/triton_two_kernels.py
  case: m=20,n=192,k=1024
  change: {"size > 0.25": "size >= 0.5", "size >= 0.75": "size >= 1.0", "size > 1.25": "size >= 1.5", "size >= 1.75": "size >= 2.0", "size > 2.5": "size >= 3.0", "size >= 3.5": "size >= 4.0", "size > 5.0": "size >= 6.0"}
  pattern: rounding
