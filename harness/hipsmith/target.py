"""One description for each GPU that a leaderboard runs on. No other file spells their figures."""

import re
from dataclasses import dataclass, replace
from typing import Literal

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Platform:
    """What all GPUs of one vendor share."""

    vendor: str
    prefix: str  # of its architectures' names
    api: str  # the prefix of the runtime's functions
    header: str
    arch_variable: str  # without it, torch builds for the architectures of the visible GPUs


AMD = Platform("AMD", "gfx", "hip", "hip/hip_runtime.h", "PYTORCH_ROCM_ARCH")
NVIDIA = Platform("NVIDIA", "sm_", "cuda", "cuda_runtime.h", "TORCH_CUDA_ARCH_LIST")


@dataclass(frozen=True)
class Software:
    """The versions that the server runs."""

    rocm: str
    torch: str
    triton: str
    python: str


@dataclass(frozen=True)
class Caches:
    """What the timing model needs to know of the way to memory, besides L2's size."""

    line_bytes: int
    l1_bytes: int
    l1_tag_banks: int
    scalar_bytes: int  # shared by two compute units
    l2_channels: int  # of one die
    infinity_cache_bytes: int
    page_bytes: int  # what one address translation covers


@dataclass(frozen=True)
class MatrixLatencies:
    """Where the wait states after an MFMA differ between AMD's GPUs."""

    extra: int  # beyond those that gfx942 needs after an instruction of the XDL unit
    f64_passes: int  # of the 16x16x4 instruction on f64


@dataclass(frozen=True, kw_only=True)
class Target:
    """A GPU. NVIDIA's have their figures under AMD's names: a compute unit is an SM, and so on."""

    name: str
    boards: str  # a pattern for the start of the names that leaderboards give it
    device_name: str  # as the runtime reports it
    platform: Platform
    architecture: str
    capability: tuple[int, int]
    features: str = ""  # what the runtime or the compiler appends to the architecture
    elf_machine: int | None = None  # the low byte of e_flags in an AMD code object

    wave_size: int
    compute_units: int
    dies: int = 1
    engines_per_die: int = 1  # shader engines
    simds: int = 4  # in a compute unit
    waves_per_simd: int
    registers: int = 512  # vector registers a lane, shared by the waves of a SIMD
    max_threads: int = 1024  # in a workgroup
    lds_bytes: int  # the most that one workgroup can have
    lds_granule: int = 128
    l2_bytes: int  # of one die
    caches: Caches | None = None
    memory_bytes: int
    clock_mhz: int = 0  # the peak, which the runtime of an emulated GPU reports
    fp8: Literal["ocp", "fnuz"] | None
    matrix: MatrixLatencies | None = None

    software: Software | None = None
    emulated: bool = False  # only for CDNA's instruction set, whose waves have 64 lanes
    timed: bool = False  # the timing model was fitted to it
    stands_for: "Target | None" = None  # the card whose files it runs the logic of

    @property
    def full_architecture(self) -> str:
        """Such as `gfx950:sramecc+:xnack-` or `sm_90a`."""
        return self.architecture + self.features

    @property
    def threads_per_unit(self) -> int:
        return self.simds * self.waves_per_simd * self.wave_size


MI355X = Target(
    name="MI355X",
    boards="MI355",
    device_name="AMD Instinct MI355X",
    platform=AMD,
    architecture="gfx950",
    capability=(9, 5),
    features=":sramecc+:xnack-",
    elf_machine=0x4F,
    wave_size=64,
    compute_units=256,
    dies=8,
    engines_per_die=4,
    waves_per_simd=8,
    lds_bytes=160 * KIB,
    lds_granule=1280,
    l2_bytes=4 * MIB,
    caches=Caches(
        line_bytes=128,
        l1_bytes=32 * KIB,
        l1_tag_banks=4,
        scalar_bytes=16 * KIB,
        l2_channels=16,
        infinity_cache_bytes=256 * MIB,
        page_bytes=2 * MIB,
    ),
    memory_bytes=288 * GIB,
    clock_mhz=2400,
    fp8="ocp",
    matrix=MatrixLatencies(extra=1, f64_passes=16),
    software=Software(rocm="7.1.0", torch="2.10.0", triton="3.6.0", python="3.12"),
    emulated=True,
    timed=True,
)
MI350X = replace(
    MI355X,
    name="MI350X",
    boards="MI350",
    device_name="AMD Instinct MI350X",
    clock_mhz=2200,
    timed=False,
)
MI300X = replace(
    MI355X,
    name="MI300X",
    boards="MI300",
    device_name="AMD Instinct MI300X",
    architecture="gfx942",
    capability=(9, 4),
    elf_machine=0x4C,
    compute_units=304,
    lds_bytes=64 * KIB,
    lds_granule=512,
    memory_bytes=192 * GIB,
    clock_mhz=2100,
    fp8="fnuz",
    matrix=MatrixLatencies(extra=0, f64_passes=8),
    timed=False,
)
MI325X = replace(
    MI300X, name="MI325X", boards="MI325", device_name="AMD Instinct MI325X", memory_bytes=256 * GIB
)

T4 = Target(
    name="T4",
    boards="T4",
    device_name="Tesla T4",
    platform=NVIDIA,
    architecture="sm_75",
    capability=(7, 5),
    wave_size=32,
    compute_units=40,
    waves_per_simd=8,
    lds_bytes=64 * KIB,
    l2_bytes=4 * MIB,
    memory_bytes=16 * GIB,
    fp8=None,
)
L4 = Target(
    name="L4",
    boards=r"L4(?!\d)",
    device_name="NVIDIA L4",
    platform=NVIDIA,
    architecture="sm_89",
    capability=(8, 9),
    wave_size=32,
    compute_units=58,
    waves_per_simd=12,
    lds_bytes=99 * KIB,
    l2_bytes=48 * MIB,
    memory_bytes=24 * GIB,
    fp8="ocp",
)
A100 = Target(
    name="A100",
    boards="A100",
    device_name="NVIDIA A100-SXM4-80GB",
    platform=NVIDIA,
    architecture="sm_80",
    capability=(8, 0),
    wave_size=32,
    compute_units=108,
    waves_per_simd=16,
    lds_bytes=163 * KIB,
    l2_bytes=40 * MIB,
    memory_bytes=80 * GIB,
    fp8=None,
)
H100 = Target(
    name="H100",
    boards="H100",
    device_name="NVIDIA H100 80GB HBM3",
    platform=NVIDIA,
    architecture="sm_90",
    capability=(9, 0),
    features="a",
    wave_size=32,
    compute_units=132,
    waves_per_simd=16,
    lds_bytes=227 * KIB,
    l2_bytes=50 * MIB,
    memory_bytes=80 * GIB,
    fp8="ocp",
)
H200 = replace(H100, name="H200", boards="H200", device_name="NVIDIA H200", memory_bytes=141 * GIB)
B200 = replace(
    H100,
    name="B200",
    boards="B200|NVIDIA$",  # the NVFP4 boards call their B200s just NVIDIA
    device_name="NVIDIA B200",
    architecture="sm_100",
    capability=(10, 0),
    compute_units=148,
    l2_bytes=126 * MIB,
    memory_bytes=180 * GIB,
)

NVIDIA_TORCH_CUDA = "13.0"  # what torch.version.cuda says on the NVIDIA boards

TARGETS = (MI355X, MI350X, MI300X, MI325X, T4, L4, A100, H100, H200, B200)
DEFAULT = MI355X

# The first GPU of each architecture stands for it where a recipe names only that.
ARCHITECTURES = {
    name: next(target for target in TARGETS if target.architecture == name)
    for name in dict.fromkeys(target.architecture for target in TARGETS)
}


def stand_in_for(card: Target) -> Target:
    """The emulated GPU that runs the logic of an NVIDIA card's files, and answers as that card."""
    return replace(
        MI355X,
        device_name=card.device_name,
        capability=card.capability,
        compute_units=card.compute_units,
        lds_bytes=max(card.lds_bytes, MI355X.lds_bytes),
        software=None,
        timed=False,
        stands_for=card,
    )


def find_target(gpu: str) -> Target | None:
    """The GPU that a leaderboard calls `gpu`, such as `MI300x8` or `B200_Nebius`."""
    return next((each for each in TARGETS if re.match(each.boards, gpu, re.IGNORECASE)), None)
