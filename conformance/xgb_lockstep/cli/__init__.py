"""The command line. Commands import what they need when they run, so that --help is quick."""

import io
import sys
import traceback
from typing import Annotated

import typer

from xgb_lockstep.cli import check_model, run, search, stored
from xgb_lockstep.cli.options import grouped

COULD_NOT_CHECK = 2

app = typer.Typer(
    help="Does this implementation really equal XGBoost, and if not, why?",
    epilog="Exit status: 0 conforms; 1 diverges, or the candidate crashed; 2 could not check.",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    check_model.check_model,
    search.fuzz,
    search.shrink,
    search.mutants,
    stored.record,
    stored.diff,
    stored.merge,
    stored.report,
):
    app.command()(grouped(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"xgb-lockstep {version('xgb-lockstep')}")
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe may not take every sign.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="xgb-lockstep")
    except Exception as error:
        from lockstep_spec import InputError

        if isinstance(error, InputError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            traceback.print_exc()
        # Python's own status for an exception is 1, which would blame the candidate.
        sys.exit(COULD_NOT_CHECK)
