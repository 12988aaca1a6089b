"""Leaves out of a rendered file the code behind a switch that all its entries set alike.

Only whole lines are dropped, and only of `if constexpr (Config::name)` as clang-format lays it out.
Anything else stays for the compiler to discard.
"""

import re
from collections.abc import Mapping, Sequence

_IF = re.compile(r"(?P<indent> *)if constexpr \((?P<not>!?)Config::(?P<name>\w+)\) (?P<rest>.*)")
_CALL_OR_RETURN = re.compile(r"(return\b|[\w:.]+(<[^;]*>)?\()[^;]*;")


def names_in(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))


def can_fold(name: str, code: str) -> bool:
    """Not if the code has a `name` of its own, which some other `Config` might stand for."""
    # With the name first, the search skips ahead to it.
    return not re.search(rf"{name}\b(?<!\w{name})(?<!Config::{name})", code)


def fold(
    lines: Sequence[str], code: Sequence[str], switches: Mapping[str, bool]
) -> list[str | None]:
    """Each line as it stays, or None. `code` has the same lines without their comments."""
    kept: list[str | None] = list(lines)
    for first, text in enumerate(code):
        match = _IF.fullmatch(text.rstrip())
        if not match or match["name"] not in switches or kept[first] is None:
            continue
        if not _starts_a_statement(code, first):
            continue
        is_on = switches[match["name"]] != bool(match["not"])
        if match["rest"] == "{":
            _fold_blocks(kept, code, first, match["indent"], is_on=is_on)
        elif _is_one_statement(match["rest"]) and not _has_else(code, first):
            kept[first] = match["indent"] + lines[first].partition(") ")[2] if is_on else None
    return kept


def _fold_blocks(
    kept: list[str | None], code: Sequence[str], first: int, indent: str, *, is_on: bool
) -> None:
    middle = last = _closing_line(code, first)
    if middle is not None and code[middle].strip() == "} else {":
        last = _closing_line(code, middle)
    if middle is None or last is None or code[last].strip() != "}" or _has_else(code, last):
        return
    start, end = (first, middle) if is_on else (middle, last)
    body = kept[start + 1 : end]
    kept[first : last + 1] = [None] * (last + 1 - first)
    if len(body) == 1 and _CALL_OR_RETURN.fullmatch(code[start + 1].strip()):
        kept[start + 1] = indent + (body[0] or "").strip()
    elif body:  # its braces stay, since they may end a variable's scope
        kept[start : end + 1] = [indent + "{", *body, indent + "}"]


def _closing_line(code: Sequence[str], first: int) -> int | None:
    """The line that starts by closing the brace at the end of `first`."""
    depth = 1
    for number in range(first + 1, len(code)):
        text = code[number].strip()
        if depth == 1 and text.startswith("}"):
            return number
        if text.startswith("#") and not text.startswith("#pragma"):
            return None
        depth += text.count("{") - text.count("}")
        if depth < 1 or (re.search("[\"']", text) and re.search("[{}]", text)):
            return None
    return None


def _starts_a_statement(code: Sequence[str], number: int) -> bool:
    """Otherwise it is the body of something without braces."""
    before = next((text.strip() for text in reversed(code[:number]) if text.strip()), "")
    return before.endswith((";", "{", "}"))


def _is_one_statement(text: str) -> bool:
    return text.endswith(";") and text.count(";") == 1 and not text.startswith(("if", "else"))


def _has_else(code: Sequence[str], number: int) -> bool:
    after = next((text.strip() for text in code[number + 1 :] if text.strip()), "")
    return after.startswith(("else", "#")) and not after.startswith("#pragma")
