"""The command line. Each module of `commands` is one command, and plugins add their own."""

import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from stoker.cli.options import Commands
from stoker.cli.output import note
from stoker.declare.plugin_commands import CORE_COMMANDS, add_commands
from stoker.declare.versions import __version__
from stoker.tuning import own_process

_ABOUT = "Tuned, honestly scored and versioned models of biomass processes. Start with: stoker demo"


def build_app(wanted: str = "") -> typer.Typer:
    """The whole command line, or only the command `wanted` if it is the core's, which starts sooner."""
    app = typer.Typer(
        cls=Commands,
        help=_ABOUT,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback(invoke_without_command=True)
    def root(version: bool = typer.Option(False, "--version", help="Show the version and exit.")) -> None:
        if version:
            print(f"stoker {__version__}")
            raise typer.Exit

    for name in [wanted] if wanted in CORE_COMMANDS else CORE_COMMANDS:
        app.command(name)(import_module(f"stoker.cli.commands.{name.replace('-', '_')}").command)
    if wanted not in CORE_COMMANDS:
        from stoker.declare.catalog import installed

        installed().call("stoker_commands", lambda hook: add_commands(hook, app))
        for problem in installed().problems:  # It may be why a command is missing.
            note(problem)
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, on `sys.argv` by default. It tunes this process, and ends by raising `SystemExit`."""
    own_process.is_command = arguments is None
    own_process.tune_own_process()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows would otherwise get a code page that lacks λ and ².
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8")
    try:
        build_app(arguments[0] if arguments else "")(arguments, prog_name="stoker")
    except Exception as error:
        from stoker.runtime import StokerError

        if not isinstance(error, StokerError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
