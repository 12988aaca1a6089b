"""Our headers must accept, refuse and return what HIP 7.1's do."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from device import Device
from hipsmith.emulator import Program
from hipsmith.host import INCLUDE_DIR
from hipsmith.target import MI355X
from hipsmith.toolchain import Clang, ToolError, compile_device
from host import real_hip

CORPUS = Path(__file__).with_name("corpus")
TORCH_FLAGS = ["-D__HIP_NO_HALF_OPERATORS__", "-D__HIP_NO_HALF_CONVERSIONS__"]
PRELUDE = """
template <class T> struct Type;
template <long long> struct Value;
template <class T> __host__ __device__ T& a();
__global__ void kernel(int*) {}
__device__ int variable;
"""


def corpus(name):
    """Each line, once for every choice of its «alternatives|between bars»."""
    lines = (CORPUS / name).read_text(encoding="utf-8").splitlines()
    for line in (each for each in lines if each and not each.startswith("//")):
        parts = re.split("«(.*?)»", line)
        choices = [part.split("|") if at % 2 else [part] for at, part in enumerate(parts)]
        yield from ("".join(each).replace("¦", "|") for each in itertools.product(*choices))


def outcomes(lines, side, flags, folder):
    """What the compiler makes of each line: None if it refuses it, else its type or its value.

    A line is an expression, a constant after `=`, or statements that end with `;`. Naming an
    incomplete template makes the compiler print the answer, so one run serves all the lines.
    """

    def body(line):
        if line.endswith(";"):
            return f"{line} Type<void> shown;"
        if line.startswith("="):
            return f"Value<(long long)({line[1:]})> shown;"
        return f"(void)({line}); Type<decltype({line})> shown;"

    functions = [f"__{side}__ void f{at}() {{ {body(line)} }}" for at, line in enumerate(lines)]
    (folder / "corpus.hip").write_text(PRELUDE + "#line 1\n" + "\n".join(functions))
    clang = Clang.find()
    language = ["-x", "hip", "--offload-arch=gfx950", f"--cuda-{side}-only", "-nogpuinc"]
    quiet = ["-nogpulib", "-fsyntax-only", "-w", "-ferror-limit=0", "-fno-caret-diagnostics"]
    fast = ["-fno-spell-checking", "-fshow-overloads=best"]
    with pytest.raises(ToolError) as failure:
        clang.run([*language, *quiet, *fast, *flags, *clang.system_flags, "corpus.hip"], folder)
    answers, refused = {}, set()
    for error in re.split(r"(?m)^(?=\S+ (?:fatal )?error: )", failure.value.output)[1:]:
        place = re.search(r"corpus\.hip:(\d+):\d+: ", error)
        assert place, error
        if shown := re.search(r"undefined template '(?:Type|Value)<(.*)>'", error):
            answers[int(place[1]) - 1] = shown[1]
        else:
            refused.add(int(place[1]) - 1)
    return {line: None if at in refused else answers.get(at) for at, line in enumerate(lines)}


def assert_same_outcomes(lines, side, both_flags, folder, extra=()):
    lines = list(dict.fromkeys(lines))
    real, ours = (outcomes(lines, side, [*flags, *extra], folder) for flags in both_flags)
    assert None in real.values() and any(real.values())
    differences = [
        f"{line}: {real[line]}, not {ours[line]}" for line in lines if real[line] != ours[line]
    ]
    assert not differences, "\n".join(differences)


def test_device_code_has_the_same_types_and_errors(tmp_path):
    assert_same_outcomes(corpus("device.txt"), "device", real_hip.device_flags(), tmp_path)


@pytest.mark.parametrize("extra", [TORCH_FLAGS, ["-DHIP_ENABLE_EXTRA_WARP_SYNC_TYPES"]])
def test_flags_take_away_and_add_the_same(tmp_path, extra):
    assert_same_outcomes(corpus("flags.txt"), "device", real_hip.device_flags(), tmp_path, extra)


def test_host_code_has_the_same_types_errors_and_numbers(tmp_path):
    types = (INCLUDE_DIR / "hipsmith" / "runtime_types.h").read_text()
    calls = (INCLUDE_DIR / "hip" / "hip_runtime_api.h").read_text()
    lines = [*corpus("host.txt")]
    lines += [f"={name}" for name in re.findall(r"X\((hip\w+),", types)]
    lines += [f"=hipDeviceAttribute{name}" for name in re.findall(r"X\(([A-Z]\w+),", types)]
    for struct, body in re.findall(r"(?ms)^struct (\w+) \{(.*?)^\}", types):
        fields = re.findall(r"\b(?!unknown)([a-z]\w+)(?:\[\d+\])?[,;]", body)
        lines += [f"=__builtin_offsetof({struct}, {each})" for each in fields]
    declared, _, overloaded = calls.partition("template")
    names = set(re.findall(r"(?m)^hipError_t (hip\w+)", declared)) - set(
        re.findall(r"\w+", overloaded)
    )
    lines += [f"&{name}" for name in sorted(names - {"hipGetDeviceProperties"})]
    assert_same_outcomes(lines, "host", real_hip.host_flags(), tmp_path)


def test_device_functions_return_the_same_values():
    expressions = list(corpus("values.txt"))
    stores = "\n".join(
        f"out[{at} * 64 + lane] = bits({each});" for at, each in enumerate(expressions)
    )
    source = f"""
    namespace cg = cooperative_groups;
    template <class T> __device__ long bits(T value) {{
      long all = 0;
      return __builtin_memcpy(&all, &value, sizeof value), all;
    }}
    extern "C" __global__ void k(const uint* words, const float* reals, long* out) {{
      const int lane = threadIdx.x, i = words[lane], j = words[63 - lane];
      const uint u = i, v = j;
      const float x = reals[lane], y = reals[63 - lane];
      const __half g = __float2half(x), h = __float2half(y);
      const ullong quarter = 0xFFFFull << (lane & 48), alternate = ~0ull / 3 << lane % 2;
      {stores}
    }}"""
    settings = {
        "wavefrontsize64": "bool = true",
        "ISA_version": "int = 9500",
        "ABI_version": "int = 600",
    }
    settings |= dict.fromkeys(("finite_only_opt", "unsafe_math_opt", "daz_opt"), "bool = false")
    constants = "".join(
        f'extern "C" __constant__ const {value.replace(" =", f" __oclc_{name} =")};\n'
        for name, value in settings.items()
    )
    libraries = (real_hip.triton_folder() / "lib" / f"{name}.bc" for name in ("ocml", "ockl"))
    linked = [
        flag
        for each in libraries
        for flag in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(each))
    ]
    real_flags, our_flags = real_hip.device_flags()
    ours = Device(source, our_flags)
    real = Device("")
    real.program = Program(
        compile_device(constants + source, [*real_flags, *linked], target=MI355X), real.memory
    )

    random = np.random.default_rng(0)
    words = random.integers(0, 2**32, 64, np.uint32) >> random.integers(0, 2, 64, np.uint32) * 20
    words[:3] = 0, 2**31, 2**32 - 1
    reals = random.normal(0, 30, 64).astype(np.float32)
    reals[:4] = 0, 2.5, -0.5, 1e-9
    results = [np.zeros((len(expressions), 64), np.int64) for _ in range(2)]
    for device, out in zip((real, ours), results, strict=True):
        device.run("k", words, reals, out)
    assert [each for each, a, b in zip(expressions, *results, strict=True) if (a != b).any()] == []
