"""The command line: one small file a command, imported only when it is asked for."""

import contextlib
import importlib
import os
import signal
import sys
import traceback
from typing import Any, NoReturn

import click

from hipsmith import __version__
from hipsmith.errors import CannotJudgeError, HipsmithError, UsageError

# Command name to module, in the order of the work. Each module defines `command`.
COMMANDS = {
    "init": "init",
    "render": "render",
    "lint": "lint",
    "eval": "eval",
    "bench": "bench",
    "profile": "profile",
    "debug": "debug",
    "tune": "tune",
    "diff": "diff",
    "submit": "submit",
    "import": "import_",
    "results": "results",
    "calibrate": "calibrate",
    "mcp": "mcp",
    "doctor": "doctor",
    "cache": "cache",
    "completion": "completion",
    "serve": "serve",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name]}").command
        return command

    def main(self, *arguments: Any, **named: Any) -> Any:
        _open_closed_streams()
        return super().main(*arguments, **named)

    def invoke(self, ctx: click.Context) -> Any:
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if not as_json:
                raise
            _fail(UsageError(error.format_message()), as_json)
        except HipsmithError as error:
            _fail(error, as_json)
        except BrokenPipeError:
            # The reader has gone. Click would exit with 1, and Python would flush once more.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(128 + signal.SIGPIPE)
        except OSError as error:
            _fail(UsageError(error.strerror or str(error), file=error.filename), as_json)
        except KeyboardInterrupt:
            _fail(Interrupted("interrupted"), as_json)
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:  # Python's own exit code would blame the submission
            traceback.print_exception(error)
            _fail(CannotJudgeError(f"hipsmith itself failed with {error!r}"), as_json)


class Interrupted(HipsmithError):
    """Ctrl-C. Click would exit with 1, which here means that the submission failed."""

    exit_code = 130


def _open_closed_streams() -> None:
    """After `>&-`, Python has no stdout, and the next file opened would take its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: PTH123, SIM115


def _fail(error: HipsmithError, as_json: bool) -> NoReturn:
    from hipsmith.cli.output import print_error

    with contextlib.suppress(OSError):  # the error may be that output cannot be written
        print_error(error, as_json=as_json)
    sys.exit(error.exit_code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hipsmith")
def main() -> None:
    """Render, check and time GPU kernel competition submissions without the GPU."""
