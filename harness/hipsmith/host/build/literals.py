"""Which line of a Python file a line of generated text was written on."""

import ast
import difflib
import functools
import io
import re
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

_OPENING = re.compile(r"([A-Za-z]*)('''|\"\"\"|'|\")")
_CONTEXT = 200  # lines on either side that may tell equal lines apart
_SIMILAR = 0.5


class Literals:
    """The lines of all string literals in a file.

    Sources get joined, formatted and patched on their way to the compiler. Matching their text
    against the literals needs to know none of that.
    """

    def __init__(self, python_source: bytes) -> None:
        self._source = python_source

    def locate(self, lines: Sequence[str], index: int) -> int | None:
        """The line in the Python file for `lines[index]`, or None if no literal resembles it."""
        texts = [line.strip() for line in lines]
        position = self._find_equal(texts, index)
        if position is None:
            position = self._find_similar(texts, index)
        return None if position is None else self._lines[position][1]

    def _find_equal(self, texts: list[str], index: int) -> int | None:
        def agreement(position: int) -> int:
            """How many neighbours in a row match too."""
            count = 0
            for direction in (-1, 1):
                for step in range(direction, _CONTEXT * direction, direction):
                    here, there = index + step, position + step
                    is_inside = 0 <= here < len(texts) and 0 <= there < len(self._lines)
                    if not is_inside or texts[here] != self._lines[there][0]:
                        break
                    count += 1
            return count

        return max(self._positions.get(texts[index], ()), key=agreement, default=None)

    def _find_similar(self, texts: list[str], index: int) -> int | None:
        """A line that was formatted lies between lines that were not, or resembles its pattern."""
        beside = []
        for direction in (-1, 1):
            for other in range(index + direction, index + 9 * direction, direction):
                if not (0 <= other < len(texts) and texts[other]):
                    continue
                if (found := self._find_equal(texts, other)) is not None:
                    beside.append(found + index - other)
                    break

        def score(position: int) -> float:
            pattern = self._lines[position][0]
            matcher = difflib.SequenceMatcher(None, pattern, texts[index])
            bonus = 0.3 * beside.count(position) + 0.2 * (pattern[:4] == texts[index][:4])
            return matcher.ratio() + bonus if matcher.quick_ratio() + bonus > _SIMILAR else 0

        best = max(range(len(self._lines)), key=score, default=None)
        return best if best is not None and score(best) > _SIMILAR else None

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, (text, _) in enumerate(self._lines):
            positions[text].append(position)
        return positions

    @functools.cached_property
    def _lines(self) -> list[tuple[str, int]]:
        """Each line of text in the literals, and the line of the file on which it begins."""
        lines = []
        for first_line, literal in _string_tokens(self._source):
            text, begins = "", first_line
            for number, piece in enumerate(_decode_by_line(literal), first_line):
                for part in re.findall(r"[^\n]*\n|[^\n]+", piece):
                    text, begins = text + part, begins if text.strip() else number
                    if part.endswith("\n"):
                        lines.append((text.strip(), begins))
                        text = ""
            if text:
                lines.append((text.strip(), begins))
        return lines


def _string_tokens(source: bytes) -> Iterator[tuple[int, str]]:
    """The first line and the spelling of each literal. Python 3.12 splits an f-string into many."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    rows = io.StringIO(source.decode(encoding), newline=None).readlines()
    opened: list[tuple[int, int]] = []
    for token in tokenize.generate_tokens(iter([*rows, ""]).__next__):
        kind = tokenize.tok_name[token.type]
        if kind == "FSTRING_START":
            opened.append(token.start)
        elif kind in ("STRING", "FSTRING_END"):
            row, column = token.start if kind == "STRING" else opened.pop()
            spanned = rows[row - 1 : token.end[0]]
            spanned[-1] = spanned[-1][: token.end[1]]
            if not opened:
                yield row, "".join(spanned)[column:]


def _decode_by_line(literal: str) -> Iterator[str]:
    """What each of a literal's lines in the file adds to its value."""
    opening = _OPENING.match(literal)
    if opening is None:
        return
    prefix = opening[1].lower()
    for line in re.findall(r"[^\n]*\n|[^\n]+", literal[opening.end() : -len(opening[2])]):
        text = line.replace("{{", "{").replace("}}", "}") if "f" in prefix else line
        yield text if "r" in prefix or "\\" not in text else _unescape(text)


def _unescape(text: str) -> str:
    quoted = re.sub(r'(\\.)|"', lambda match: match[1] or '\\"', text, flags=re.DOTALL)
    with warnings.catch_warnings(action="ignore"):
        try:
            return str(ast.literal_eval(f'"""{quoted}"""'))
        except (SyntaxError, ValueError):  # an escape that only a bytes literal allows
            return text
