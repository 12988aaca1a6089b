"""The tools that `hipsmith mcp` serves. Each runs a command, and answers with what that prints."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import click
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from hipsmith import __version__
from hipsmith.cli import main
from hipsmith.cli.output import captured
from hipsmith.debugger.snapshot import Format
from hipsmith.errors import UsageError

LONGEST_ANSWER = 8000  # characters
LONGEST_LOG = 1500  # of what a submission prints, and warnings

_VERDICTS = {0: "passed", 1: "the submission failed", 3: "cannot be judged here"}
_PACKAGE = Path(__file__).resolve().parent.parent
_INSTRUCTIONS = """\
Checks and times GPU kernel submissions for the leaderboard {}, in seconds and without its GPU.
Edit a file, then call eval. An estimated time is a model's: never report it as a score.
Paths start at the workspace's root. Nothing here uploads."""

Submission = Annotated[str, Field(description="A recipe's name, or the path of a .py file")]
Case = Annotated[str | None, Field(description="Such as m=16,n=64,k=512")]
Cases = Annotated[
    list[str] | None, Field(description="Such as ['m=16,n=64,k=512']. By default, the task's")
]

_one_at_a_time = ThreadPoolExecutor(1)


def make_server(leaderboard: str) -> MCPServer:
    instructions = _INSTRUCTIONS.format(leaderboard)
    server = MCPServer(
        "hipsmith", instructions=instructions, version=__version__, log_level="WARNING"
    )
    for tool in (eval_, bench, profile, diff, debug, lint, docs):
        server.add_tool(tool, name=tool.__name__.rstrip("_"), structured_output=False)
    return server


async def eval_(submission: Submission, cases: Cases = None, strict: bool = False) -> str:
    """Lint a submission, and check it against the reference with the sanitizer on."""
    return await _answer("eval", [submission], case=cases, strict=strict)


async def bench(submissions: list[Submission], cases: Cases = None) -> str:
    """Check and time submissions, and store a record of each for diff."""
    return await _answer("bench", submissions, case=cases)


async def profile(submission: Submission, case: Case = None, asm: bool = False) -> str:
    """Say where the time goes and what to change. Name one case to keep it short."""
    return await _answer("profile", [submission], case=case, asm=asm)


async def diff(submissions: list[Submission], explain: bool = False) -> str:
    """Compare stored bench records with the first. NAME~1 is a name's record before its latest."""
    return await _answer("diff", submissions, explain=explain)


async def debug(
    submission: Submission,
    at: Annotated[str, Field(description="FILE:LINE")],
    case: Case = None,
    workgroup: Annotated[str | None, Field(description="X,Y,Z")] = None,
    wave: int | None = None,
    launch: int | None = None,
    pass_number: Annotated[int, Field(description="Which time round a loop")] = 0,
    match: Annotated[str | None, Field(description="Only instructions with this text")] = None,
    format: Format | None = None,
    lanes: Annotated[str, Field(description="START:STOP")] = "0:16",
    lds: Annotated[str | None, Field(description="START:STOP, bytes of LDS to show")] = None,
) -> str:
    """Show the instructions of one source line, with their operands in each lane."""
    where = {"workgroup": workgroup, "wave": wave, "launch": launch, "pass": pass_number}
    shown = {"match": match, "format": format, "lanes": lanes, "lds": lds}
    return await _answer("debug", [submission], at=at, case=case, **where, **shown)


async def lint(submission: Submission) -> str:
    """Say what the server would refuse, without running anything."""
    return await _answer("lint", [submission])


def docs(page: str | None = None) -> str:
    """Read a page of hipsmith's manual. Without a page, list them."""
    folders = (_PACKAGE / "docs", _PACKAGE.parent.parent / "docs")  # in a wheel, in a checkout
    pages = {path.stem: path for path in sorted(next(filter(Path.is_dir, folders)).glob("*.md"))}
    if page and (path := pages.get(Path(page.lower()).stem)):
        return path.read_text("utf-8")
    listing = "\n".join(f"{name}: {_headings(path)}" for name, path in pages.items())
    if page:
        raise ToolError(f"There is no page {page!r}. These exist:\n{listing}")
    return listing


def _headings(page: Path) -> str:
    return "; ".join(re.findall(r"^##? (.+)", page.read_text("utf-8"), re.MULTILINE))


async def _answer(command: str, arguments: list[str], **options: object) -> str:
    flags = []
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                flags.append(f"--{name}" if value is True else f"--{name}={value}")
    words = [command, *flags, "--", *arguments]
    return await asyncio.wrap_future(_one_at_a_time.submit(_run, words))


def _run(words: list[str]) -> str:
    code = 0
    with captured() as (report, log):
        try:
            main(words, prog_name="hipsmith", standalone_mode=False)
        except click.ClickException as error:
            raise ToolError(error.format_message()) from None
        except SystemExit as end:
            code = int(end.code or 0)
    parts = _shortened(report.getvalue(), LONGEST_ANSWER), _shortened(log.getvalue(), LONGEST_LOG)
    text = "\n\n".join(filter(None, parts))
    if code == UsageError.exit_code:
        raise ToolError(text)
    return f"exit {code}: {_VERDICTS.get(code, 'interrupted')}\n{text}" if code else text


def _shortened(text: str, limit: int) -> str:
    """The verdict comes last, so the middle goes."""
    text = text.strip("\n")
    if len(text) <= limit:
        return text
    head, tail = text[: limit * 3 // 4], text[-limit // 4 :]
    return f"{head}\n[{len(text) - limit:,} characters left out; ask for one case]\n{tail}"
