"""leaderboard.yaml's `evaluator`, read off the text of a task's eval.py.

The official evaluators are copies of one another with other numbers and small changes. This knows
the forms that they take, and says so where it meets another.
"""

import ast
import math
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

from hipsmith.adopt.reference import find_function
from hipsmith.target import GIB
from hipsmith.workspace.config import ENTRY_POINT
from hipsmith.workspace.evaluator import Evaluator

_OPERATORS = {ast.Mult: operator.mul, ast.LShift: operator.lshift}
_SAMPLERS = ("_run_single_benchmark", "benchmark")
_ITEM_BYTES = {"int64": 8, "float64": 8, "float16": 2, "bfloat16": 2, "int8": 1, "uint8": 1}


def read_evaluator(modules: Mapping[str, ast.Module], main: str) -> tuple[dict[str, Any], str]:
    """The settings, and what of this evaluator they fail to describe."""
    module = modules[main]
    sampler = next(filter(None, (find_function(module, name) for name in _SAMPLERS)), None)
    if sampler is None:
        return {}, f"{main} times in a way of its own"
    text = ast.unparse(sampler)
    if "CUDAGraph" in text:
        return {}, f"{main} times replays of a CUDA graph, which a submission must allow"
    settings: dict[str, Any] = {"clock": "events" if "elapsed_time" in text else "host"}
    settings |= _flush(modules, module, sampler) | _calls(module, text) | _inputs(module, text)
    if precision := re.search(r"\.err / \w+\.mean < ([\d.e-]+)", text):
        settings["precision"] = float(precision[1])
    budgets = _budgets(module)
    return settings | budgets, "" if budgets else f"{main} has no budget of samples to be seen"


def other_functions(evaluator: ast.Module, starter: ast.Module) -> list[str]:
    """What the evaluator calls in a submission, if that is not the usual function."""
    words = set(re.findall(r"\w+", ast.unparse(evaluator)))
    names = (node.name for node in starter.body if isinstance(node, ast.FunctionDef))
    return [] if ENTRY_POINT in words else [name for name in names if name in words]


def _number(node: ast.expr | None) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            first, second = _number(left), _number(right)
            if isinstance(first, int) and isinstance(second, int) and second < 2**32:
                return first * second if isinstance(sign, ast.Mult) else first << min(second, 64)
    return None


def _calls_in(node: ast.AST) -> Iterator[tuple[str, ast.Call]]:
    calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
    return ((ast.unparse(call.func), call) for call in sorted(calls, key=lambda call: call.lineno))


def _flush(
    modules: Mapping[str, ast.Module], module: ast.Module, sampler: ast.FunctionDef
) -> dict[str, Any]:
    name = next((name for name, _ in _calls_in(sampler) if re.search("clear|flush", name)), None)
    if name is None:
        return {"flush_gib": 0}
    aliases = (node for node in ast.walk(module) if isinstance(node, ast.alias))
    name = next((alias.name for alias in aliases if alias.asname == name), name)
    for function in filter(None, (find_function(each, name) for each in modules.values())):
        for maker, call in _calls_in(function):
            shape = call.args[0].elts if call.args and isinstance(call.args[0], ast.Tuple) else []
            sizes = [int(_number(size) or 0) for size in shape or call.args]
            if re.fullmatch(r"torch\.\w+", maker) and sizes and (elements := math.prod(sizes)):
                dtype = "".join(re.findall(r"dtype=torch\.(\w+)", ast.unparse(call)))
                way = "randn" if "rand" in maker else "fill"
                return {"flush_gib": elements * _ITEM_BYTES.get(dtype, 4) / GIB, "flush_with": way}
    return {}


def _calls(module: ast.Module, sampler: str) -> dict[str, Any]:
    """Some evaluators time a row of calls, each on inputs of its own."""
    settings: dict[str, Any] = {}
    for node in module.body if "data_list" in sampler else ():
        match node:
            case ast.Assign([ast.Name(name)], value) if number := _number(value):
                if "ITERATIONS" in name:
                    settings["calls"] = int(number)
                elif "BYTES" in name:
                    settings["calls_gib"] = number / GIB
    return settings


def _inputs(module: ast.Module, sampler: str) -> dict[str, Any]:
    """Where they differ from the usual: how the seed moves on, and which calls get clones."""
    steps = re.findall(r"\['seed'\] \+= (\d+)", ast.unparse(module))
    cloner = find_function(module, "_clone_data")
    settings = {
        "tests_on_clones": cloner is None or "clone(" in ast.unparse(cloner),
        "seed_step": int(steps[0]) if steps else 0,
        "first_on_clones": f"{ENTRY_POINT}(_clone_data(" in sampler,
    }
    return {key: value for key, value in settings.items() if value != getattr(Evaluator, key)}


def _budgets(module: ast.Module) -> dict[str, Any]:
    """Each mode first warms up, so its last call of the sampler is the one that counts."""
    found: dict[str, tuple[float, float]] = {}
    for mode, name in (("benchmark", "run_benchmarking"), ("ranked", "main")):
        function = find_function(module, name) or ast.Module([], [])
        for called, call in _calls_in(function):
            if called.endswith("benchmark") and len(call.args) > 2:
                samples, time = (_by_mode(each, function) for each in call.args[-2:])
                for key in samples.keys() & time.keys():
                    found[key or mode] = samples[key], time[key]
    return {
        mode: {"samples": int(samples), "seconds": nanoseconds / 1e9}
        for mode, (samples, nanoseconds) in sorted(found.items())
    }


def _by_mode(argument: ast.expr, function: ast.AST) -> dict[str, float]:
    """A number under "", or the two of a variable that is set to `x if leaderboard else y`."""
    if number := _number(argument):
        return {"": number}
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Name(name)], ast.IfExp(_, ranked, plain)):
                if name == ast.unparse(argument):
                    numbers = {"ranked": _number(ranked), "benchmark": _number(plain)}
                    return {mode: number for mode, number in numbers.items() if number}
    return {}
