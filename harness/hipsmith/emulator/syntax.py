"""The text of one instruction, taken apart: its name, operands and modifiers."""

import enum
import functools
import re
import struct
from dataclasses import dataclass, field, replace

from hipsmith.emulator import abi
from hipsmith.emulator.native import Opcode, opcodes

Register = tuple[str, int]  # "s", "v" or "a", and a number; special scalars have theirs from below
Modifiers = dict[str, tuple[int, ...]]  # a flag has no number, and a list such as op_sel several

VCC, M0, EXEC, SCC = 106, 124, 126, 128
_SPECIAL = {
    "vcc": (VCC, 2),
    "vcc_lo": (VCC, 1),
    "vcc_hi": (VCC + 1, 1),
    "m0": (M0, 1),
    "exec": (EXEC, 2),
    "exec_lo": (EXEC, 1),
    "exec_hi": (EXEC + 1, 1),
    "scc": (SCC, 1),
    "src_scc": (SCC, 1),
}
_APERTURES = {
    "src_shared_base": abi.LDS_APERTURE,
    "src_shared_limit": abi.LDS_APERTURE + 0xFFFFFFFF,
    "src_private_base": abi.SCRATCH_APERTURE,
    "src_private_limit": abi.SCRATCH_APERTURE + 0xFFFFFFFF,
}
_FILE_SIZES = {"s": 102, "v": 256, "a": 256}
_FLOAT_FORMATS = {"f16": "<e", "f16x2": "<e", "f64": "<d", "b64": "<d", "i64": "<d"}

_TOKEN = re.compile(r"((?:[^\s,(\[]|\([^)]*\)|\[[^\]]*\])+)(,?)")
_SUFFIX = re.compile(r"_(e32|e64|sdwa|dpp)$")
_REGISTER = re.compile(r"([sva])(?:(\d{1,3})|\[(\d{1,3}):(\d{1,3})\])")
_MODIFIER = re.compile(r"(\w+)(?::(.*)|\((.*)\))?")
_WRAPPERS = (
    ("neg", re.compile(r"-(?=[a-z|])(.*)|neg\((.*)\)")),
    ("abs", re.compile(r"\|(.*)\||abs\((.*)\)")),
    ("sext", re.compile(r"sext\((.*)\)")),
)


class Select(enum.IntEnum):
    """The part of a register that SDWA reads or writes."""

    DWORD = 0
    BYTE_0 = enum.auto()
    BYTE_1 = enum.auto()
    BYTE_2 = enum.auto()
    BYTE_3 = enum.auto()
    WORD_0 = enum.auto()
    WORD_1 = enum.auto()


class Unused(enum.IntEnum):
    """What SDWA puts in the rest of its destination."""

    PAD = 0
    SEXT = enum.auto()
    PRESERVE = enum.auto()


_NAMED_VALUES = {**Select.__members__, **{f"UNUSED_{each.name}": each for each in Unused}}


class UnsupportedError(Exception):
    """The emulator has no meaning for some part of an instruction. The message names the part."""


@dataclass(frozen=True)
class Operand:
    file: str  # "s", "v", "a", "constant", or "" for `off` and labels
    index: int = 0
    count: int = 0
    value: int = 0
    read: bool = True
    written: bool = False
    wrappers: frozenset[str] = frozenset()  # neg, abs, sext

    @functools.cached_property
    def registers(self) -> frozenset[Register]:
        return frozenset((self.file, self.index + step) for step in range(self.count))

    def name(self, word: int) -> str:
        """One of its registers, as the assembly spells it."""
        number = self.index + word
        special = (name for name, place in _SPECIAL.items() if place == (number, 1))
        return (next(special, "") if self.file == "s" else "") or f"{self.file}{number}"


@dataclass(frozen=True)
class Syntax:
    name: str
    opcode: Opcode
    operands: tuple[Operand, ...] = ()  # those shown, then those that the table's row adds
    modifiers: Modifiers = field(default_factory=dict)

    def number(self, modifier: str, default: int = 0) -> int:
        return (self.modifiers.get(modifier) or (default,))[0]


def parse(text: str, immediate: int = 0) -> Syntax:
    """`immediate` is the encoding's low 16 bits, which the text may show as `hwreg(...)`."""
    mnemonic, _, rest = text.partition(" ")
    name = _SUFFIX.sub("", mnemonic)
    tokens = _TOKEN.findall(rest)
    count = sum(1 for _, comma in tokens if comma) + 1
    if not tokens or (count == 1 and (name, 0) in opcodes()):
        count = 0
    if count > len(tokens) or "".join(map("".join, tokens)).replace(" ", "") != rest.replace(
        " ", ""
    ):
        raise UnsupportedError(f"a reading of the operands of {name}")
    modifiers = dict(_parse_modifier(token, immediate) for token, _ in tokens[count:])
    opcode = _find_opcode(name, count, modifiers)
    operands = [
        _parse_operand(str(immediate) if word == "immediate" else token, word)
        for (token, _), word in zip(tokens, _operand_types(opcode, modifiers), strict=False)
    ]
    operands += [_parse_operand(word.lstrip("=+"), word) for word in opcode.implicit]
    return Syntax(name, opcode, tuple(operands), modifiers)


def _find_opcode(name: str, count: int, modifiers: Modifiers) -> Opcode:
    """A row that is named after one of the modifiers takes that modifier's meaning on itself."""
    for key in (*(f"{name} {modifier}" for modifier in modifiers), name):
        if opcode := opcodes().get((key, count)):
            return opcode
    raise UnsupportedError(f"the instruction {name}")


def _operand_types(opcode: Opcode, modifiers: Modifiers) -> list[str]:
    """A mixed-precision source is f16 if its bit of op_sel_hi is set, else f32."""
    narrow = (0, *modifiers.get("op_sel_hi", ()))
    return [
        word if word != "mixed" else "f16" if narrow[slot : slot + 1] == (1,) else "f32"
        for slot, word in enumerate(opcode.explicit)
    ]


def _parse_modifier(token: str, immediate: int) -> tuple[str, tuple[int, ...]]:
    if not (match := _MODIFIER.fullmatch(token)):
        raise UnsupportedError(f"the modifier {token}")
    name, value = match[1], match[2] or match[3] or ""
    if value.startswith("swizzle("):
        return name, (immediate,)
    if value in _NAMED_VALUES:
        return name, (_NAMED_VALUES[value],)
    try:
        return name, tuple(int(number, 0) for number in value.strip("[]").split(",") if number)
    except ValueError:
        raise UnsupportedError(f"the modifier {token}") from None


@functools.lru_cache(maxsize=1 << 14)
def _parse_operand(token: str, word: str) -> Operand:
    kind = word.lstrip("=+")
    if kind == "label" or token == "off":
        return Operand("")
    wrappers = set()
    for wrapper, pattern in _WRAPPERS:
        if match := pattern.fullmatch(token):
            token = next(group for group in match.groups() if group is not None)
            wrappers.add(wrapper)
    operand = _parse_register(token) or Operand("constant", value=_constant(token, kind))
    return replace(
        operand, read=word[0] != "=", written=word[0] in "=+", wrappers=frozenset(wrappers)
    )


def _parse_register(token: str) -> Operand | None:
    if token in _SPECIAL:
        return Operand("s", *_SPECIAL[token])
    if not (match := _REGISTER.fullmatch(token)):
        return None
    first, last = int(match[2] or match[3]), int(match[2] or match[4])
    if not first <= last < min(first + 32, _FILE_SIZES[match[1]]):
        raise UnsupportedError(f"the operand {token}")
    return Operand(match[1], first, last - first + 1)


def _constant(token: str, kind: str) -> int:
    """The bits that an operand of type `kind` receives."""
    if token in _APERTURES:
        return _APERTURES[token]
    if re.fullmatch(r"-?\d{1,20}", token):
        return int(token) % 2**64
    if re.fullmatch(r"-?0x[0-9a-f]{1,16}", token):
        return _widen(int(token, 16), kind) % 2**64
    if re.fullmatch(r"-?\d\.\d{1,20}", token):
        bits = int.from_bytes(struct.pack(_FLOAT_FORMATS.get(kind, "<f"), float(token)), "little")
        return bits >> 16 if kind.startswith("bf16") else bits
    raise UnsupportedError(f"the operand {token}")


def _widen(literal: int, kind: str) -> int:
    """A 32-bit literal is the upper half of a double; only a signed integer extends its sign."""
    if literal >> 32:
        return literal
    if kind == "f64":
        return literal << 32
    return literal - (literal >> 31 << 32) if kind == "i64" else literal
