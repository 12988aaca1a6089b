"""Matrix instructions against NumPy's product, on values whose sums are exact."""

import itertools
import re

import numpy as np
import pytest
from device import Device
from emulator.formats import decode, encode, pack, unpack, width
from emulator.snippets import LANES, SOME, Snippets, State
from hipsmith.emulator import opcode_names

A, B, SCALES, C, D = 0, 8, 16, 20, 20  # first registers
FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")  # in the order of cbsz and blgp
EXACT = [0, 0.5, 1, 1.5, 2, 3, 4, 6]  # in every format


def span(first, words, file="v"):
    return f"{file}{first}" if words == 1 else f"{file}[{first}:{first + words - 1}]"


class Tiles:
    """The layout of an instruction with `tiles` products of `edge` x `depth` x `edge`."""

    def __init__(self, edge, depth, tiles, formats, sum_format="f32"):
        self.edge, self.depth, self.tiles = edge, depth, tiles
        self.formats, self.sum_format = formats, sum_format
        self.held = edge * depth * tiles // 64
        self.outputs = edge * edge * tiles // 64

    @classmethod
    def of(cls, name):
        pattern = r"v_mfma_(\w+?)_(\d+)x\d+x(\d+)(?:_(\d+)b)?_(\w+)"
        sum_format, edge, depth, tiles, formats = re.fullmatch(pattern, name).groups()
        return cls(int(edge), int(depth), int(tiles or 1), (formats.split("_") * 2)[:2], sum_format)

    def operands(self, file="v"):
        sums = span(D, self.outputs * width(self.sum_format) // 32, file)
        a, b = (self.held * width(each) // 32 for each in self.formats)
        return f"{sums}, {span(A, a)}, {span(B, b)}, {sums}"

    def factor_places(self, name):
        """By lane and element: the tile, the row of A or column of B, and k."""
        lane, element = np.ogrid[:64, : self.held]
        group = lane // self.edge // self.tiles
        k = self.held * group + element
        if self.held == 32 and width(name) == 8:
            k = 16 * group + element % 16 + element // 16 * self.depth // 2
        return lane // self.edge % self.tiles, lane % self.edge, k

    def sum_places(self):
        """By lane and element: the tile, the row and the column."""
        lane, element = np.ogrid[:64, : self.outputs]
        group, column = lane // self.edge, lane % self.edge
        if self.sum_format == "f64":
            return group % self.tiles, group // self.tiles + 4 * element, column
        if self.edge == 4:
            return group, element, column
        if self.edge == 16:
            return element // 4, 4 * group + element % 4, column
        return element // 16, 8 * (element % 16 // 4) + 4 * group + element % 4, column

    def fill(self, state, seed=0):
        """Puts random A, B and C into the registers, and returns them. B is transposed."""
        chance, matrices = np.random.default_rng(seed), []
        for register, name in zip((A, B), self.formats, strict=True):
            choices = np.arange(-128.0, 128) if name == "i8" else [*EXACT, *np.negative(EXACT)]
            matrix = chance.choice(choices, (self.tiles, self.edge, self.depth))
            state.put(register, pack(encode(name, matrix[self.factor_places(name)]), width(name)))
            matrices.append(matrix)
        c = chance.integers(-99, 99, (self.tiles, self.edge, self.edge)).astype(float)
        state.put(C, pack(encode(self.sum_format, c[self.sum_places()]), width(self.sum_format)))
        return *matrices, c

    def check(self, state, a, b, c):
        codes = unpack(state.get(D, np.uint32, 32), width(self.sum_format), self.outputs)
        expected = c + np.einsum("tik,tjk->tij", a, b)
        np.testing.assert_array_equal(decode(self.sum_format, codes), expected[self.sum_places()])


def blocks(edge, first, second):
    """The tiles, name and modifiers of an instruction on blocks of 32."""
    tiles = Tiles(edge, 2048 // edge, 1, (first, second))
    formats = f"cbsz:{FORMATS.index(first)} blgp:{FORMATS.index(second)}"
    return tiles, f"f32_{edge}x{edge}x{tiles.depth}_f8f6f4", formats


def unscaled(*choice):
    tiles, name, formats = blocks(*choice)
    return f"v_mfma_{name} {tiles.operands()} {formats}"


def scaled(*choice, scales=f"v{SCALES}, v{SCALES + 1}"):
    tiles, name, formats = blocks(*choice)
    return f"v_mfma_scale_{name} {tiles.operands()}, {scales} op_sel_hi:[0,0,0] {formats}"


def apply_scales(matrix, scale_bytes):
    """Lane `i + edge * b` has the scale of row i in block b."""
    factors = np.where(scale_bytes == 255, np.nan, 2.0 ** (scale_bytes.astype(int) - 127))
    return matrix * factors.reshape(-1, matrix.shape[1]).T.repeat(32, axis=1)


def dense(name, modifiers=""):
    return f"{name} {Tiles.of(name).operands()} {modifiers}"


def sparse(name):
    """The indices are in v16. Those of the second set count, where there are several."""
    tiles = Tiles.of(name.replace("smfmac", "mfma"))
    words = tiles.held * width(tiles.formats[0]) // 32
    sums = span(D, tiles.outputs)
    return tiles, f"{name} {sums}, {span(A, words // 2)}, {span(B, words)}, v{SCALES} abid:1"


SPARSE = sorted(name for name in opcode_names() if name.startswith("v_smfmac"))
# Only gfx942 has those on xf32.
DENSE = sorted(name for name in opcode_names() if re.match("v_mfma(?!.*(f8f6f4|xf32))", name))
BLOCKS = list(itertools.product((16, 32), FORMATS, FORMATS))
FOUR_TILES, DOUBLE, HALF = (
    "v_mfma_f32_16x16x4_4b_f16",
    "v_mfma_f64_16x16x4_f64",
    "v_mfma_f32_16x16x32_f16",
)
# The tile of B that each of four tiles gets.
B_PATTERNS = {
    1: [0, 1, 0, 1],
    2: [2, 3, 2, 3],
    3: [1, 2, 3, 0],
    **{4 + t: [t] * 4 for t in range(4)},
}
ACCUMULATORS = f"{HALF} a[4:7], v[0:3], v[8:11], 2.0;" + ";".join(
    f"v_accvgpr_read_b32 v{D + index}, a{4 + index}" for index in range(4)
)
SNIPPETS = Snippets(
    [*map(dense, DENSE), dense(DOUBLE, "neg:[1,0,1]"), ACCUMULATORS]
    + [sparse(name)[1] for name in SPARSE]
    + [dense(FOUR_TILES, f"cbsz:1 abid:1 blgp:{pattern}") for pattern in B_PATTERNS]
    + [form(*choice) for choice in BLOCKS for form in (scaled, unscaled)]
)


@pytest.mark.parametrize("name", DENSE)
def test_dense_products_ignore_exec(name):
    tiles, state = Tiles.of(name), State.random()
    matrices = tiles.fill(state)
    tiles.check(SNIPPETS.run(dense(name), state, SOME), *matrices)


@pytest.mark.parametrize("name", SPARSE)
def test_a_sparse_a_holds_two_of_every_four_elements(name):
    (tiles, text), state = sparse(name), State.random()
    a, b, c = tiles.fill(state)
    kept, bits = tiles.held // 2, width(tiles.formats[0])
    lane, element = np.ogrid[:64, :kept]
    pairs = np.random.default_rng(1).random((64, kept // 2, 4)).argsort()[..., :2]
    indices = np.sort(pairs).reshape(64, kept)
    state.put(SCALES, pack(np.pad(indices, ((0, 0), (kept % 16, 0))), 2))
    places = 0, lane % tiles.edge, lane // tiles.edge * tiles.held + element // 2 * 4 + indices
    state.put(A, pack(encode(tiles.formats[0], a[places]), bits))
    thinned = np.zeros_like(a)
    thinned[places] = a[places]

    # Each four registers of B hold a run from one half of K.
    run, (lane, element) = 128 // bits, np.ogrid[:64, : tiles.held]
    k = element // run * tiles.depth // 2 + lane // tiles.edge * run + element % run
    state.put(B, pack(encode(tiles.formats[1], b[0, lane % tiles.edge, k]), bits))
    tiles.check(SNIPPETS.run(text, state, SOME), thinned, b, c)


@pytest.mark.parametrize("pattern", B_PATTERNS)
def test_tiles_of_a_and_b_are_broadcast(pattern):
    tiles, state = Tiles.of(FOUR_TILES), State.random()
    a, b, c = tiles.fill(state)
    after = SNIPPETS.run(dense(FOUR_TILES, f"cbsz:1 abid:1 blgp:{pattern}"), state)
    tiles.check(after, a[[1, 1, 3, 3]], b[B_PATTERNS[pattern]], c)


def test_f64_operands_are_negated():
    tiles, state = Tiles.of(DOUBLE), State.random()
    a, b, c = tiles.fill(state)
    tiles.check(SNIPPETS.run(dense(DOUBLE, "neg:[1,0,1]"), state), -a, b, -c)


def test_sums_may_start_from_a_constant_and_end_in_accumulator_registers():
    tiles, state = Tiles.of(HALF), State.random()
    a, b, _ = tiles.fill(state)
    tiles.check(SNIPPETS.run(ACCUMULATORS, state), a, b, 2)


@pytest.mark.parametrize("choice", BLOCKS, ids=str)
def test_each_block_of_32_has_its_own_scale(choice):
    tiles, state = blocks(*choice)[0], State.random()
    a, b, c = tiles.fill(state)
    scales = np.random.default_rng(1).integers(126, 130, (2, 64), np.uint32)
    scales[0, 37] = 255
    state.v[SCALES : SCALES + 2] = state.v[SCALES : SCALES + 2] << 8 | scales
    tiles.check(SNIPPETS.run(unscaled(*choice), state), a, b, c)
    after = SNIPPETS.run(scaled(*choice), state, SOME)
    tiles.check(after, apply_scales(a, scales[0]), apply_scales(b, scales[1]), c)


BUILTIN = """
template <class T, int kCount> using Vector = T __attribute__((ext_vector_type(kCount)));
#define KERNEL(name, edge, depth, ...) \\
  extern "C" __global__ void name(int (*v)[64]) { \\
    Vector<int, 8> a = 0, b = 0; \\
    Vector<int, edge * edge / 64> c; \\
    const int lane = threadIdx.x, scale_a = v[16][lane], scale_b = v[17][lane]; \\
    for (int i = 0; i < 4; ++i) a[i] = v[i][lane], b[i] = v[8 + i][lane]; \\
    for (int i = 0; i < edge * edge / 64; ++i) c[i] = v[20 + i][lane]; \\
    c = (decltype(c))__builtin_amdgcn_mfma_scale_f32_##edge##x##edge##x##depth##_f8f6f4( \\
        a, b, (Vector<float, edge * edge / 64>)c, 4, 4, __VA_ARGS__); \\
    for (int i = 0; i < edge * edge / 64; ++i) v[20 + i][lane] = c[i]; \\
  }
KERNEL(zero_scales, 16, 128, 0, 0, 0, 0)
KERNEL(constant_scales, 16, 128, 0, 127, 0, 127)
KERNEL(scalar_scale, 16, 128, 1, 0x8180, 0, 0x7f | scale_b << 8)
"""
SELECTS = list(itertools.product((16, 32), range(4), range(4)))


@pytest.fixture(scope="module")
def builtins():
    kernels = (
        f"KERNEL(select_{edge}_{a}_{b}, {edge}, {2048 // edge}, {a}, scale_a, {b}, scale_b)"
        for edge, a, b in SELECTS
    )
    return Device(BUILTIN + "\n".join(kernels))


@pytest.mark.parametrize(("edge", "byte_a", "byte_b"), SELECTS)
def test_the_builtins_selectors_pick_the_scales_bytes(builtins, edge, byte_a, byte_b):
    """Clang 20 drops them silently, so this pins the compiler as well as the emulator."""
    tiles, state = blocks(edge, "fp4", "fp4")[0], State.random()
    a, b, c = tiles.fill(state)
    scales = np.random.default_rng(2).permuted(
        np.tile(np.arange(126, 130, dtype=np.uint8), (2, 64, 1)), axis=2
    )
    state.put(SCALES, scales[0])
    state.put(SCALES + 1, scales[1])
    builtins.run(f"select_{edge}_{byte_a}_{byte_b}", state.words)
    tiles.check(
        state,
        apply_scales(a, scales[0, LANES, byte_a]),
        apply_scales(b, scales[1, LANES, byte_b]),
        c,
    )


@pytest.mark.parametrize(
    ("name", "factor"), [("zero_scales", 1), ("constant_scales", 1), ("scalar_scale", 4)]
)
def test_the_builtins_constant_scales_are_bytes_but_two_zeros_mean_none(builtins, name, factor):
    tiles, state = blocks(16, "fp4", "fp4")[0], State.random()
    a, b, c = tiles.fill(state)
    builtins.run(name, state.words)
    tiles.check(state, factor * a, b, c)
