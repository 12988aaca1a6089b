"""`hipsmith profile`: where a submission's time goes, and what to change."""

import dataclasses
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hipsmith.cli.options import (
    case_option,
    complete_submission,
    export_option,
    json_option,
    run_options,
    workspace_option,
)
from hipsmith.cli.output import plain, progress, publish, relay, say, write_export
from hipsmith.cli.report import print_record
from hipsmith.errors import CannotJudgeError, UsageError
from hipsmith.files import write_atomically
from hipsmith.results import Finding, Record, shape_of, to_json
from hipsmith.run.capabilities import AUTO, COMPILE, EMU, GPU
from hipsmith.run.options import Options

if TYPE_CHECKING:
    from hipsmith.timing import Profile
    from hipsmith.workspace import Workspace


@click.command("profile")
@click.argument("submission", shell_complete=complete_submission)
@case_option
@click.option(
    "--asm", is_flag=True, help="Show the assembly with each instruction's cost, or the SASS."
)
@click.option(
    "--trace",
    "trace_path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write a timeline of the waves, which ui.perfetto.dev opens.",
)
@export_option("html", "a self-contained page: source, assembly and timeline")
@run_options
@workspace_option
@json_option
def command(
    submission: str,
    case_specs: tuple[str, ...],
    asm: bool,
    trace_path: Path | None,
    html: Path | None,
    options: Options,
    workspace_path: Path | None,
    as_json: bool,
) -> None:
    """Say where each kernel's time goes, and what to change.

    It checks the benchmark cases. On the emulator, counts are exact and times are estimates. On a
    card, each kernel is measured. For an NVIDIA card that is not here, it is only compiled.
    """
    from hipsmith.cli.card_report import print_card_profile
    from hipsmith.cli.profile_report import print_profile
    from hipsmith.cli.sass_report import print_sass
    from hipsmith.render import resolve_submission
    from hipsmith.run.backends.selection import is_compile_only
    from hipsmith.run.session import Session
    from hipsmith.target import MI355X
    from hipsmith.timing.timeline import timeline
    from hipsmith.workspace import Workspace

    if trace_path and trace_path.suffix.lower() in (".py", ".yaml", ".hip", ".h"):
        raise UsageError(
            f"--trace would overwrite source code; name a .json file, not {trace_path}"
        )
    if str(html) == "-" and as_json:
        raise UsageError("only one format can go to stdout")
    workspace = Workspace.find(workspace_path)
    # The emulator tells more than a card does, so it is the default wherever it can serve.
    can_emulate = workspace.target and workspace.target.emulated and not options.host
    on_card = options.backend == GPU.name or (options.backend == AUTO and not can_emulate)
    is_nvidia = is_compile_only(workspace)
    if (on_card or is_nvidia) and (trace_path or html):
        raise UsageError("--trace and --html show the emulator's waves, which a card does not tell")
    if options.host and not on_card:
        raise UsageError("--host profiles on that machine's GPU, so it takes no other --backend")
    may_only_compile = is_nvidia and not options.host  # as `bench` decides
    options = dataclasses.replace(
        options,
        backend=options.backend if may_only_compile else (GPU if on_card else EMU).name,
        sass=asm,
        profile=True,
        timeline=bool(trace_path or html),
        contexts=1,
    )
    cases = [workspace.parse_case(spec) for spec in case_specs] or None
    with progress() as step, Session(workspace, options, progress=step, log=relay) as session:
        (record,) = session.bench([path := resolve_submission(workspace, submission)], cases)
        if asm and is_nvidia and record.backend == GPU.name:
            step("compiling for the SASS")
            _add_sass(record, workspace, path, options)
    # A case that raised an exception has no profile, nor has one that was never reached.
    profiled = [(c, p) for c, p in zip(record.cases, session.profiles, strict=False) if p]
    if record.passed and not profiled:
        raise CannotJudgeError(
            f"{submission} is built for another GPU than the model's {MI355X.name}"
        )

    if trace_path and profiled:
        events = timeline({shape_of(case.args): profile for case, profile in profiled})
        write_atomically(trace_path, json.dumps(events, separators=(",", ":")))
    if html and profiled:
        from hipsmith.pages.profile import profile_page

        write_export(html, profile_page(record, profiled, workspace.relative).encode())
        if str(html) == "-":
            sys.exit(record.exit_code)
    publish(_as_json(record, session.profiles, asm=asm), as_json=as_json)
    if as_json:
        sys.exit(record.exit_code)
    for case, profile in profiled:
        print_card_profile(case, profile) if on_card else print_profile(case, profile, asm=asm)
    print_sass(record.compiled)
    print_record(record)
    if trace_path and profiled:
        say(plain(f"wrote {trace_path}; open it at ui.perfetto.dev", "dim"))
    sys.exit(record.exit_code)


def _add_sass(record: Record, workspace: "Workspace", path: Path, options: Options) -> None:
    """From a build on this machine. If that fails, the measured profile stands."""
    from hipsmith.run.session import Session

    options = dataclasses.replace(options, backend=COMPILE.name, host=None, strict=False)
    with Session(workspace, options) as session:
        built = session.evaluate(path, [case.args for case in record.cases])
    record.compiled = built.compiled
    if not built.only_compiled:
        errors = (each.message for each in built.findings if each.severity == "error")
        cause = built.cannot_judge or next(errors)
        record.findings.append(Finding("environment", "warning", f"SASS is missing: {cause}"))


def _as_json(record: Record, profiles: "list[Profile | None]", *, asm: bool) -> dict[str, Any]:
    """The object of `bench`, with a profile in each case."""
    left_out = {"spans"} if asm else {"spans", "assembly"}

    def without_bulk(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {key: value for key, value in pairs if key not in left_out}

    document = to_json(record)
    for index, case in enumerate(document["cases"]):
        profile = profiles[index] if index < len(profiles) else None
        case["profile"] = profile and dataclasses.asdict(profile, dict_factory=without_bulk)
    return document
