"""A plain submission whose constants carry comments such as `// tune: 2, 4, 8`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hipsmith.errors import UsageError
from hipsmith.files import read_text
from hipsmith.render import Entry, Template
from hipsmith.render.glue import NO_GLUE
from hipsmith.render.output import MAX_BYTES
from hipsmith.render.seal import digest
from hipsmith.render.template import Parameter
from hipsmith.workspace import CaseArgs

MOST_MARKS, MOST_VALUES, LONGEST_LINE = 64, 256, 2000

_COMMENT = re.compile(r"(?://|#|/\*)[ \t]*tune[ \t]*:", re.IGNORECASE)
_NUMBER = r"(?:(?<![\w)\]] )(?<![\w)\]])-)?(?<![\w.])\.?\d(?:[eE][-+]\d|[\w.])*"
_VALUE = rf"""{_NUMBER}|"[^"\\]*"|'[^'\\]*'|(?<![\w.:])[A-Za-z_](?:\w|\.|::)*"""
_LAST_VALUE = re.compile(rf"(?P<value>{_VALUE})[\s;,:)\]}}>{{]*$")
_NAME = re.compile(r"""(\w+)["']?\s*(?::\s*[\w.]+\s*)?(?:(?<![=!<>])=(?!=)|(?<!:):(?!:))""")
_WORD = re.compile(r"[A-Za-z_]\w*")

Value = int | float | str


@dataclass(frozen=True)
class Mark:
    """One constant. Its parameter is an index into `choices`."""

    name: str
    line: int
    span: tuple[int, int]  # of the constant, in the file's text
    choices: tuple[str, ...]  # as they are written; numbers in ascending order
    present: int

    def value(self, index: int) -> Value:
        number = _number(self.choices[index])
        return self.choices[index] if number is None else number


@dataclass(frozen=True)
class MarkedFile:
    """To the search it is a recipe with one template, and one entry for every shape."""

    path: Path
    text: str
    marks: tuple[Mark, ...]

    @classmethod
    def load(cls, path: Path) -> "MarkedFile":
        text = read_text(path, limit=MAX_BYTES)
        if not (marks := find_marks(text, str(path))):
            raise UsageError(
                "has nothing to tune. Put a comment such as `// tune: 2, 4, 8` or "
                "`# tune: 2, 4, 8` after a constant",
                file=str(path),
            )
        return cls(path, text, marks)

    @property
    def name(self) -> str:
        return self.path.stem

    def entry_for(self, case: CaseArgs) -> Entry:
        parameters = {
            mark.name: Parameter(mark.present, tuple(range(len(mark.choices))))
            for mark in self.marks
        }
        template = Template(
            path=self.path,
            name=self.path.name,
            files=(self.path.name,),
            digest=digest(self.text),
            namespace="",
            target=None,
            glue=NO_GLUE,
            parameters=parameters,
            derived={},
            requirements=[],
            search=[],
        )
        return Entry({}, template, template.defaults)

    def filled(self, parameters: Mapping[str, int]) -> str:
        """The file with these choices in place of its constants. No line moves."""
        text = self.text
        for mark in reversed(self.marks):
            start, end = mark.span
            text = text[:start] + mark.choices[parameters[mark.name]] + text[end:]
        return text

    def values(self, parameters: Mapping[str, int]) -> dict[str, Value]:
        return {mark.name: mark.value(parameters[mark.name]) for mark in self.marks}

    def changes(self, parameters: Mapping[str, int]) -> str:
        """Such as `WAVES = 8, UNROLL = 2`."""
        return ", ".join(
            f"{mark.name} = {mark.choices[parameters[mark.name]]}"
            for mark in self.marks
            if parameters[mark.name] != mark.present
        )


def find_marks(text: str, file: str) -> tuple[Mark, ...]:
    """Where a name stands for several constants, each gets its line too: `WAVES@120`."""
    marks: list[Mark] = []
    for number, offset, line in _lines(text):
        if not (comment := _COMMENT.search(line)) or _is_commented_out(line[: comment.start()]):
            continue
        try:
            if len(marks) == MOST_MARKS:
                raise UsageError(f"a file can have at most {MOST_MARKS} `tune:` comments")
            if len(line) > LONGEST_LINE:
                raise UsageError(f"a line with `tune:` can have at most {LONGEST_LINE} characters")
            code = _before_remark(line[: comment.start()], comment[0])
            marks.append(_read_mark(code, line[comment.end() :], number, offset))
        except UsageError as error:
            raise UsageError(error.message, file=file, line=number) from None
    uses = Counter(mark.name for mark in marks)
    return tuple(
        replace(mark, name=f"{mark.name}@{mark.line}") if uses[mark.name] > 1 else mark
        for mark in marks
    )


def _lines(text: str) -> Iterator[tuple[int, int, str]]:
    offset = 0
    for number, line in enumerate(text.split("\n"), start=1):
        yield number, offset, line
        offset += len(line) + 1


def _is_commented_out(code: str) -> bool:
    return bool(re.match(r"\s*(?://|#(?!\s*(?:define|pragma|if|elif)\b))", code))


def _before_remark(code: str, opening: str) -> str:
    """The line may have had a comment already, as in `N = 4  # waves  # tune: 2, 4`."""
    sign = "#" if opening.startswith("#") else "/[/*]"
    found = re.match(rf"""(\s*\S(?:"[^"]*"|'[^']*'|[^"'])*?){sign}""", code)
    return found[1] if found else code


def _read_mark(code: str, comment: str, line: int, offset: int) -> Mark:
    choices = _read_choices(comment)
    constant = _LAST_VALUE.search(code)
    are_numbers = all(_number(each) is not None for each in choices)
    if constant is None or (are_numbers and _number(constant["value"]) is None):
        raise UsageError("`tune:` must follow its constant, as in `BLOCK = 64  # tune: 32, 64`")
    present, before = constant["value"], code[: constant.start()]
    if are_numbers:
        by_number = {_number(each) or 0: each for each in (*choices, present)}
        choices = [by_number[number] for number in sorted(by_number)]
    else:
        choices = list(dict.fromkeys([*choices, present]))
    names = _NAME.findall(before) or _WORD.findall(before) or ["value"]
    span = offset + constant.start("value"), offset + constant.end("value")
    return Mark(names[-1], line, span, tuple(choices), choices.index(present))


def _read_choices(comment: str) -> list[str]:
    """A further comment, or words in brackets, may follow the list."""
    listed = re.split(r"\*/|//|#|\s\(", comment.strip(), maxsplit=1)[0].strip().strip("[]{}()")
    choices = re.findall(_VALUE, listed)
    if not choices or not re.fullmatch(r"(?:\0\s*,\s*)*\0[\s,]*", re.sub(_VALUE, "\0", listed)):
        raise UsageError(f"`tune:` takes values with commas between them, not {listed!r}")
    if len(choices) > MOST_VALUES:
        raise UsageError(f"`tune:` takes at most {MOST_VALUES} values")
    return choices


def _number(text: str) -> int | float | None:
    if not re.fullmatch(_NUMBER, text):
        return None
    try:
        return int(text.rstrip("uUlL"), 0)
    except ValueError:
        try:
            return float(text.rstrip("fF"))
        except ValueError:
            return None
