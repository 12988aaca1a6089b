# Bugs that were written after the rules, for `wrong_numbers.py --list`. The patterns are model-labelled.

- name: accumulator reset each pass
  in: submissions/baseline.py
  case: m=16,n=64,k=1024
  change: {"const uint32_t first_block = pass + wave": "sums = {}; const uint32_t first_block = pass + wave"}
  pattern: unread-input
- name: one partial added twice
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"other = 1; other < Parts": "other = 0; other < Parts"}
  pattern: null
- name: tile.a ignores first_row
  in: submissions/baseline.py
  case: m=32,n=64,k=512
  change: {"a = p.a + size_t{first_row} * k;": "a = p.a;"}
  pattern: permuted
- name: B codes ignore first_column
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"b = p.b + size_t{first_column} * (k / 2);": "b = p.b;"}
  pattern: wrong-input
- name: abs mask missing in amax
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"[i % 4] & 0x7FFF7FFF)": "[i % 4])"}
  pattern: null
- name: amax over half a block
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"i < 4 * kPieces; ++i": "i < 2 * kPieces; ++i"}
  pattern: rounding
- name: stored as fp16
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"__builtin_convertvector(x, Vector<__bf16, 4>)": "__builtin_convertvector(x, Vector<_Float16, 4>)"}
  pattern: null
- name: relu
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"to_bf16(quad);": "to_bf16(__builtin_elementwise_max(quad, f32x4{}));"}
  pattern: null
- name: accumulator starts at 1
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"quads[i] = partials[team][index][0][lane_id()];": "quads[i] = 1.0f + partials[team][index][0][lane_id()];"}
  pattern: scaled
- name: A's scale is constant 127
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"return {block.codes(scale), scale};": "return {block.codes(scale), 127};"}
  pattern: null
- name: partials of one wave from the next lane
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"[index][other][lane_id()];": "[index][other][lane_id() ^ (other == 3)];"}
  pattern: wrong-input
- name: scales change operands
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"XByte, x.scale, YByte, y.scale": "YByte, y.scale, XByte, x.scale"}
  pattern: wrong-input
- name: only three of four values stored
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"sum[first + 2], sum[first + 3]}": "sum[first + 2], 0.0f}"}
  pattern: region
- name: a quarter of each block of A is not loaded
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"offset + i * sizeof(u32x4), valid)": "offset + i * sizeof(u32x4), valid && i < 3)"}
  pattern: unread-input
- name: every wave does the same K
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"pass + wave * B::kBlocks;": "pass;"}
  pattern: unread-input
- name: C's row stride is 16 short
  in: submissions/baseline.py
  case: m=16,n=64,k=512
  change: {"(row * tile.n + column) * 2": "(row * (tile.n - 16) + column) * 2"}
  pattern: permuted
- name: Triton, B does not advance
  in: benchmarks/support/triton_gemm.py
  case: m=16,n=64,k=1024
  change: {"b + start // 2": "b"}
  pattern: wrong-input
- name: Triton, shuffled B read as plain
  in: benchmarks/support/triton_gemm.py
  case: m=16,n=64,k=1024
  change: {"a, _, b, _, b_scales = data": "a, _, _, b, b_scales = data"}
  pattern: wrong-input
- name: Triton, C cast through fp8
  in: benchmarks/support/triton_gemm.py
  case: m=16,n=64,k=1024
  change: {"total.to(tl.bfloat16)": "total.to(tl.float8e4nv).to(tl.bfloat16)"}
  pattern: rounding
