"""YAML that remembers where each value was written, so that every complaint names a line."""

import difflib
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from hipsmith.errors import UsageError
from hipsmith.files import read_text

MAX_BYTES = 1_000_000
MAX_DEPTH = 32

_INTEGER = re.compile(r"[+-]?[0-9][0-9_]{0,30}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SLIPS = ((r" *\t", "indent with spaces, not tabs"), ("```", "remove this Markdown fence"))
# What web pages and DOS editors leave in pasted text.
_INVISIBLE = str.maketrans({"\xa0": " ", "\u200b": None, "\ufeff": None, "\x1a": None})


def parse_scalar(text: str) -> int | bool | str:
    """Read text as the server reads a case's value: an integer, `true`, `false` or a word."""
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    return {"true": True, "false": False}.get(text.lower(), text)


def suggest(word: str, known: Collection[str]) -> str:
    """Finish a complaint about an unknown word with the likely one, or with all of them."""
    close = difflib.get_close_matches(word, known, n=1, cutoff=0.75)
    if close:
        return f"did you mean {close[0]}?"
    return f"expected one of: {', '.join(known)}" if known else "none is expected here"


@dataclass(frozen=True)
class Node:
    """One value. Scalars stay text until a reader says which type it expects."""

    value: "str | list[Node] | dict[str, Node] | None"
    file: str
    line: int
    label: str  # what to call it in a message

    def refuse(self, message: str) -> NoReturn:
        raise UsageError(message, file=self.file, line=self.line)

    def _expected(self, what: str) -> NoReturn:
        kinds = {list: "a list", dict: "a mapping", type(None): "empty"}
        found = kinds.get(type(self.value)) or repr(self.value)[:60]
        self.refuse(f"{self.label} must be {what}, not {found}")

    def text(self) -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            self._expected("text")
        return self.value.strip()

    def scalar(self) -> int | bool | str:
        if not isinstance(self.value, str):
            self._expected("a single value")
        return parse_scalar(self.value.strip())

    def integer(self, minimum: int = 0, maximum: int = 2**31 - 1) -> int:
        value = self.scalar()
        if type(value) is not int or value < minimum:
            self._expected(f"a whole number of at least {minimum}")
        if value > maximum:
            self._expected(f"at most {maximum}")
        return value

    def number(self) -> float:
        try:
            value = float(self.text())
        except ValueError:
            self._expected("a number")
        if not 0 <= value < math.inf:
            self._expected("a finite number of at least 0")
        return value

    def boolean(self) -> bool:
        if not isinstance(self.value, str) or self.value.lower() not in _BOOLEANS:
            self._expected("true or false")
        return _BOOLEANS[self.value.lower()]

    def choice(self, known: Collection[str]) -> str:
        for name in known:
            if name.lower() == self.text().lower():
                return name
        self._expected(f"one of {', '.join(known)}")

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list | None):
            self._expected("a list")
        return self.value or []

    def mapping(self) -> dict[str, "Node"]:
        if not isinstance(self.value, dict | None):
            self._expected("a mapping of `key: value`")
        return self.value or {}

    def fields(
        self, required: Collection[str] = (), optional: Collection[str] = (), noun: str = "key"
    ) -> dict[str, "Node"]:
        """Return a mapping under the given spellings of its keys, refusing any other key."""
        known = {name.lower(): name for name in (*required, *optional)}
        fields: dict[str, Node] = {}
        for key, node in self.mapping().items():
            name = key if key in known.values() else known.get(key.lower())
            if name is None:
                node.refuse(f"unknown {noun} {key!r}; {suggest(key, known.values())}")
            if name in fields:
                node.refuse(f"{name} is given twice")
            fields[name] = node
        if missing := [name for name in required if name not in fields]:
            self.refuse(f"{self.label} lacks the {noun} {missing[0]}")
        return fields

    def require_version(self, newest: int) -> None:
        """Refuse a later release's format before its unknown keys can confuse the message."""
        for key, node in self.mapping().items():
            if key.lower() == "version" and node.integer(1) > newest:
                node.refuse(f"version {node.value} needs a newer hipsmith; this one reads {newest}")


def load_document(path: Path, *, name: str | None = None) -> Node:
    """Read a YAML file. Messages call it `name`."""
    return parse_document(read_text(path, limit=MAX_BYTES), name or str(path))


def parse_document(text: str, file: str, first_line: int = 1) -> Node:
    """Read YAML that starts at `first_line` of `file`."""
    text = text.translate(_INVISIBLE)
    text = re.sub(r"(?m)^[ \t]+$", "", text)  # YAML refuses a tab even on an empty line
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        return _Builder(yaml.parse(text, loader), file, first_line).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        content = "".join(text.split("\n")[line : line + 1])
        cause = next((why for start, why in _SLIPS if re.match(start, content)), error.problem)
        raise UsageError(f"is not valid YAML: {cause}", file=file, line=line + first_line) from None
    except yaml.YAMLError as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"is not valid YAML: {cause}", file=file) from None


class _Builder:
    """Builds nodes from the parser's events. An alias shares its node, so it cannot blow up."""

    def __init__(self, events: Iterator[Any], file: str, first_line: int) -> None:
        self.events = events
        self.file = file
        self.first_line = first_line
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        roots = [
            self.node(next(self.events), "the file", depth=0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if not roots:
            raise UsageError("is empty", file=self.file)
        if len(roots) > 1:
            roots[1].refuse("a second YAML document starts here; the file must hold one")
        return roots[0]

    def node(self, event: Any, label: str, depth: int, line: int | None = None) -> Node:
        place = Node(None, self.file, line or event.start_mark.line + self.first_line, label)
        if depth > MAX_DEPTH:
            place.refuse(f"is nested more than {MAX_DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                place.refuse(f"the alias *{event.anchor} has no anchor before it")
            return Node(self.anchors[event.anchor].value, self.file, place.line, label)
        node = Node(self.value(event, label, depth), self.file, place.line, label)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def value(
        self, event: Any, label: str, depth: int
    ) -> str | list[Node] | dict[str, Node] | None:
        if isinstance(event, yaml.SequenceStartEvent):
            return [self.node(item, f"an item of {label}", depth + 1) for item in self.children()]
        if isinstance(event, yaml.MappingStartEvent):
            return self.mapping(depth + 1)
        is_null = not event.style and event.value.lower() in ("", "~", "null")
        return None if is_null else str(event.value)

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self.children():
            key = self.node(event, "a key", depth)
            node = self.node(next(self.events), key.text(), depth, key.line)
            if key.text() == "<<":
                for source in node.value if isinstance(node.value, list) else [node]:
                    merged = source.mapping() | merged
            elif key.text() in own:
                key.refuse(f"{key.text()} is given twice, first on line {own[key.text()].line}")
            else:
                own[key.text()] = node
        return merged | own

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event
