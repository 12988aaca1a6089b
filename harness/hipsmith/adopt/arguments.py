"""What a first kernel for a task is given, worked out from the shapes of all its cases."""

import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from hipsmith.adopt.survey import CaseSurvey, Layout
from hipsmith.workspace.cases import SEED

MOST_TENSORS = 48  # more do not make a readable signature

# What the generated files use themselves, and the words of C++ that a task might use as names.
_TAKEN = {
    *("data", "launch", "torch", "ctypes", "reference", "count", "threads", "items", "dispatch"),
    *("failure", "auto", "bool", "case", "char", "const", "default", "double", "float", "int"),
    *("long", "new", "operator", "short", "signed", "switch", "template", "this", "Problem"),
    *("do", "delete", "explicit", "register", "static", "union", "unsigned", "void", "volatile"),
}


@dataclass(frozen=True)
class Argument:
    name: str
    value: str  # in Python, once `data` is unpacked
    layout: Layout | None = None  # of a tensor, in the first case
    shape: tuple[str, ...] = ()  # the same in terms of the dimensions, with "?" for the unknown
    is_output: bool = False
    has_values: bool = False  # before the call


@dataclass(frozen=True)
class Signature:
    unpacked: list[str]  # the names of the items of `data`; none if it is a single value
    tensors: list[Argument]
    allocations: dict[str, str]  # the outputs that are not among the inputs, and how to make each
    dimensions: list[Argument]  # those of the cases' keys that the inputs show
    result: str  # what `custom_kernel` returns once the kernel is written


def derive_signature(
    surveys: Sequence[CaseSurvey], input_names: Sequence[str], written: Iterable[int]
) -> Signature | None:
    """None if the cases have no tensor in common."""
    return _Deriver(surveys, input_names, written).signature()


class _Deriver:
    def __init__(
        self, surveys: Sequence[CaseSurvey], input_names: Sequence[str], written: Iterable[int]
    ) -> None:
        self.surveys, first = surveys, surveys[0]
        self.used = _TAKEN | first.args.keys()
        self.unpacked = [self.new_name(name) for name in input_names]
        self.paths = [path for path in first.inputs if all(path in s.inputs for s in surveys)]
        self.written = first.written | {f"[{index}]" for index in written}

        # Every number that the inputs show, in each case, under the Python that reads it.
        self.numbers: dict[str, list[object]] = {}
        for path in self.paths:
            values = [survey.inputs[path] for survey in surveys]
            if isinstance(values[0], Layout):
                for axis, sizes in enumerate(_sizes(values)):
                    self.numbers[f"{self.value(path)}.shape[{axis}]"] = sizes
            else:
                self.numbers[self.value(path)] = list(values)
        self.keys: dict[str, list[object]] = {
            key: [survey.args.get(key) for survey in surveys]
            for key, value in first.args.items()
            if key != SEED and type(value) is int and key not in _TAKEN | set(keyword.kwlist)
        }
        found = {key: _spell(values, self.numbers) for key, values in self.keys.items()}
        self.dimensions = [Argument(key, value) for key, value in found.items() if value]
        self.keys = {each.name: self.keys[each.name] for each in self.dimensions}

    def signature(self) -> Signature | None:
        paths = [path for path in self.paths if isinstance(self.surveys[0].inputs[path], Layout)]
        tensors = [self.tensor(path) for path in paths[:MOST_TENSORS]]
        if not tensors:
            return None
        allocations: dict[str, str] = {}
        results: list[str] = []
        like = tensors[0].value
        for path in self.output_paths():
            layouts = [survey.outputs[path] for survey in self.surveys if path in survey.outputs]
            layout = layouts[0]
            assert isinstance(layout, Layout)
            given = [each for each in tensors if each.is_output and each.value not in results]
            if same := next((each for each in given if _fits(each.layout, layout)), None):
                results.append(same.value)
                continue
            name = self.new_name(f"result{path[1:-1]}")
            shape = self.shape(layouts, self.keys | self.numbers)
            sizes = ", ".join(size.replace("?", "1") for size in shape) + "," * (len(shape) == 1)
            allocations[name] = f"{like}.new_empty(({sizes}), dtype=torch.{layout.dtype})"
            allocations[name] += "  # check this shape" * ("?" in shape)
            tensors.append(Argument(name, name, layout, self.shape(layouts, self.keys), True))
            results.append(name)
        results = results or [each.value for each in tensors if each.is_output]
        if not results:
            name = self.new_name("result")
            allocations[name] = f"torch.empty_like({like})  # check this shape and dtype"
            tensors.append(Argument(name, name, tensors[0].layout, tensors[0].shape, True))
            results.append(name)
        return Signature(self.unpacked, tensors, allocations, self.dimensions, ", ".join(results))

    def output_paths(self) -> list[str]:
        """Those of a tensor or a flat tuple of them, if every case has the same."""
        outputs = self.surveys[0].outputs
        is_flat = all(re.fullmatch(r"(\[\d+\])?", path) for path in outputs)
        are_tensors = all(isinstance(each, Layout) for each in outputs.values())
        agree = all(survey.outputs.keys() == outputs.keys() for survey in self.surveys)
        return list(outputs) if is_flat and are_tensors and agree else []

    def tensor(self, path: str) -> Argument:
        layouts = [survey.inputs[path] for survey in self.surveys]
        assert isinstance(layouts[0], Layout)
        value = self.value(path)
        name = value if value in self.unpacked else self.new_name(value if path else "x")
        shape = self.shape(layouts, self.keys)
        has_values = path not in self.surveys[0].empty
        return Argument(name, value, layouts[0], shape, path in self.written, has_values)

    def value(self, path: str) -> str:
        first = re.match(r"\[(\d+)\]", path)
        if first and int(first[1]) < len(self.unpacked):
            return self.unpacked[int(first[1])] + path[first.end() :]
        return f"data{path}"

    def shape(self, layouts: Sequence[object], known: dict[str, list[object]]) -> tuple[str, ...]:
        def spell(sizes: list[object]) -> str:
            constant = str(sizes[0]) if len(set(sizes)) == 1 else "?"
            return _spell(sizes, known, exact=constant != "?") or constant

        return tuple(map(spell, _sizes(layouts)))

    def new_name(self, wanted: str) -> str:
        name = "_".join(re.findall(r"[A-Za-z0-9]+", wanted)) or "x"
        name = f"x{name}" if name[0].isdigit() else name
        name = "x" if name == "data" else name
        while name in self.used or keyword.iskeyword(name):
            name += "_"
        self.used.add(name)
        return name


def _sizes(layouts: Sequence[object]) -> list[list[object]]:
    """For each axis, its size in each case."""
    shapes = [each.shape if isinstance(each, Layout) else () for each in layouts]
    return [list(sizes) for sizes in zip(*shapes, strict=False)]


def _spell(wanted: list[object], known: dict[str, list[object]], *, exact: bool = False) -> str:
    """Python for a number that is `wanted` in each case: a known one, or one scaled by 2^n."""
    forms: list[tuple[str, Callable[[int], float]]] = [("{}", lambda x: x)]
    for factor in () if exact else (2, 4, 8, 16, 32, 64, 128):
        forms += [(f"{{}} * {factor}", factor.__mul__), (f"{{}} // {factor}", factor.__rtruediv__)]
    for form, scale in forms:
        for text, values in known.items():
            if [scale(each) if type(each) is int else None for each in values] == wanted:
                return form.format(text)
    return ""


def _fits(given: Layout | None, wanted: Layout) -> bool:
    return given is not None and (given.shape, given.dtype) == (wanted.shape, wanted.dtype)
