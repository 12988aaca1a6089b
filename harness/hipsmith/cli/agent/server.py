"""The protocol's side of `hipsmith mcp`, which runs in a thread of its own."""

import asyncio
import itertools
import threading
from typing import Any

import jsonschema
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from hipsmith import __version__
from hipsmith.cli.agent.answers import Pages
from hipsmith.cli.agent.manual import read_manual
from hipsmith.cli.agent.runner import Call, Runner
from hipsmith.cli.agent.tools import COMMANDS, CommandTool, reading_tool, schema_of
from hipsmith.cli.output import Capture
from hipsmith.errors import UsageError

Context = ServerRequestContext[Any, Any]

_VERDICTS = {1: "the submission failed", 3: "cannot be judged here"}
_INSTRUCTIONS = """\
Checks and times GPU kernel submissions for the leaderboard {}, in seconds and without its GPU.
Edit a file, then call eval. An estimated time is a model's: never report it as a score.
A flag in a message is an argument here: --no-sanitize is no_sanitize, and --case is cases.
Paths start at the workspace's root. Nothing here uploads."""
_DOCS = reading_tool(
    "docs",
    "Read a page of hipsmith's manual. Without a page, list them.",
    schema_of({"page": {"type": "string"}}, []),
)
_MORE = reading_tool(
    "more",
    "Read a page of a long answer, or of the JSON that `omitted` names, and run nothing again.",
    schema_of({"answer": {"type": "integer"}, "page": {"type": "integer"}}, ["answer", "page"]),
)


def serve(leaderboard: str) -> None:
    """Until the client closes stdin."""
    runner = Runner()
    tools = _Tools(runner)
    server = Server(
        "hipsmith",
        version=__version__,
        instructions=_INSTRUCTIONS.format(leaderboard),
        on_list_tools=tools.describe,
        on_call_tool=tools.call,
    )

    async def speak() -> None:
        try:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            runner.stop()

    threading.Thread(target=asyncio.run, args=[speak()], daemon=True).start()
    runner.serve()


class _Tools:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._pages = runner, Pages()
        self._commands = {name: CommandTool(name) for name in COMMANDS}
        described = [*(each.description for each in self._commands.values()), _DOCS, _MORE]
        self._described = {each.name: each for each in described}

    async def describe(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(self._described.values()))

    async def call(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        given = {k: value for k, value in (request.arguments or {}).items() if value is not None}
        try:
            self._validate(request.name, given)
            if request.name == _DOCS.name:
                return _result(read_manual(**given))
            if request.name == _MORE.name:
                return _result(self._pages.page(int(given["answer"]), int(given["page"])))
        except UsageError as error:
            return _result(error.message, is_error=True)
        code, capture = await self._run(context, self._commands[request.name].command_line(given))
        verdict = f"exit {code}: {_VERDICTS[code]}\n" if code in _VERDICTS else ""
        return _result(
            self._pages.first(verdict + capture.text()),
            is_error=code == UsageError.exit_code,
            structured_content=self._pages.fitted(capture.report) | {"exit_code": code},
        )

    def _validate(self, tool: str, arguments: dict[str, Any]) -> None:
        if tool not in self._described:
            raise UsageError(f"there is no tool {tool!r} among {', '.join(self._described)}")
        schema = self._described[tool].input_schema
        for error in jsonschema.Draft202012Validator(schema).iter_errors(arguments):
            cause = ": ".join([*map(str, error.path), error.message])
            raise UsageError(f"{cause}. {tool} takes: {', '.join(schema['properties'])}")

    async def _run(self, context: Context, words: list[str]) -> tuple[int, Capture]:
        news: asyncio.Queue[str | tuple[int, Capture]] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def tell(item: str | tuple[int, Capture]) -> None:
            loop.call_soon_threadsafe(news.put_nowait, item)

        call = Call(words, on_step=tell, on_end=lambda code, capture: tell((code, capture)))
        self._runner.submit(call)
        steps = itertools.count(1)
        try:
            while isinstance(item := await news.get(), str):
                await context.session.report_progress(next(steps), None, item)
        except asyncio.CancelledError:
            self._runner.cancel(call)
            raise
        return item


def _result(text: str, **more: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], **more)
