"""`hipsmith cache`: look at, fill or empty the cache of builds."""

import click

from hipsmith.cli.options import json_option
from hipsmith.cli.output import print_json, progress, say
from hipsmith.results.record import SCHEMA
from hipsmith.toolchain import cache


def format_size(size: int) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


def cache_facts() -> dict[str, str | int]:
    entries = cache.entries()
    return {
        "path": str(cache.cache_root()),
        "entries": len(entries),
        "bytes": sum(entry.size for entry in entries),
        "limit_bytes": cache.cache_limit(),
    }


def describe_cache(facts: dict[str, str | int]) -> str:
    size, limit = (format_size(int(facts[key])) for key in ("bytes", "limit_bytes"))
    return f"{facts['path']}: {size} of at most {limit}, in {facts['entries']:,} builds"


def warm_cache() -> None:
    from hipsmith.run.backends.emu.native import build_native

    with progress() as step:
        build_native(lambda doing, done, total: step(f"{doing} ({done} of {total} files)"))


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """Show, fill or clear the cache of builds.

    HIPSMITH_CACHE names its folder, and HIPSMITH_CACHE_LIMIT its size (at most 32G by default).
    """
    if context.invoked_subcommand is not None:
        return
    if as_json:
        print_json({"schema": SCHEMA, **cache_facts()})
    else:
        say(describe_cache(cache_facts()))


@command.command()
def warm() -> None:
    """Compile the emulator now instead of on first use."""
    warm_cache()
    say("the emulator is ready")


@command.command()
def clear() -> None:
    """Remove every build. Records stay: they are in the workspace."""
    say(f"freed {format_size(cache.prune(0))} in {cache.cache_root()}")
