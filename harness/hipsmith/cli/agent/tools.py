"""A command as a tool. Its flags are the arguments, so no message names one that it lacks."""

from typing import Any

import click
from mcp import types

from hipsmith.cli import main

_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_RUNS_CODE = types.ToolAnnotations(read_only_hint=False, destructive_hint=False)
_MAY_REPLACE_FILES = types.ToolAnnotations(read_only_hint=False, destructive_hint=True)
COMMANDS = {
    "eval": _RUNS_CODE,
    "bench": _RUNS_CODE,
    "profile": _MAY_REPLACE_FILES,
    "debug": _RUNS_CODE,
    "tune": _MAY_REPLACE_FILES,
    "diff": _MAY_REPLACE_FILES,
    "results": _MAY_REPLACE_FILES,
    "lint": _RUNS_CODE,  # of a recipe, it writes the rendered file
}

_SERVER_S_OWN = ("--watch", "--json", "--workspace")
_DEFAULTS: dict[str, dict[str, Any]] = {"debug": {"lanes": "0:16"}}  # all 64 would fill the page
_JSON_TYPES = {
    click.types.BoolParamType: "boolean",
    click.types.IntParamType: "integer",
    click.types.FloatParamType: "number",
}


def schema_of(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    closed = {"type": "object", "additionalProperties": False}
    return closed | {"properties": properties, "required": required}


def reading_tool(name: str, description: str, schema: dict[str, Any]) -> types.Tool:
    return types.Tool(name=name, description=description, input_schema=schema, annotations=_READS)


class CommandTool:
    def __init__(self, name: str) -> None:
        command = main.get_command(click.Context(main), name)
        assert command is not None
        self._name = name
        self._parameters = {
            spelling: each
            for each in command.params
            if each.opts[-1] not in _SERVER_S_OWN
            for spelling in _spellings(name, each)
        }
        properties = {key: _property(key, each) for key, each in self._parameters.items()}
        required = [key for key, each in self._parameters.items() if each.required]
        self.description = types.Tool(
            name=name,
            description=" ".join((command.help or "").split()),
            input_schema=schema_of(properties, required),
            annotations=COMMANDS[name],
        )

    def command_line(self, arguments: dict[str, Any]) -> list[str]:
        flags, positional = [], []
        for key, given in (_DEFAULTS.get(self._name, {}) | arguments).items():
            parameter, values = self._parameters[key], given if isinstance(given, list) else [given]
            if isinstance(parameter, click.Argument):
                positional += values
            elif isinstance(given, bool):
                flags += [parameter.opts[-1]] * given
            else:
                flags += [f"{parameter.opts[-1]}={value}" for value in values]
        return [self._name, *flags, "--", *positional]


def _spellings(command: str, parameter: click.Parameter) -> list[str]:
    if isinstance(parameter, click.Argument):
        return ["submission" if parameter.nargs == 1 else "submissions"]
    name = parameter.opts[-1].removeprefix("--").replace("-", "_")
    if name == "case" and command == "profile":
        return ["case", "cases"]
    return ["pass_number" if name == "pass" else f"{name}s" if parameter.multiple else name]


def _property(key: str, parameter: click.Parameter) -> dict[str, Any]:
    kind = next((v for k, v in _JSON_TYPES.items() if isinstance(parameter.type, k)), "string")
    item: dict[str, Any] = {"type": kind}
    if isinstance(parameter.type, click.Choice):
        item["enum"] = list(parameter.type.choices)
    if (parameter.multiple or parameter.nargs != 1) and key.endswith("s"):
        item = {"type": "array", "items": item}
    words = (parameter.metavar, getattr(parameter, "help", None))
    return item | {"description": " ".join(filter(None, words)) or "A recipe's name, or a path"}
