from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.output import ForceOption, say
from stoker.cli.plugin_option import PluginOption

_SUBJECT_HELP = "A process, for training rows; or NAME@ALIAS, NAME/VERSION or a .stoker file, for rows to predict."


def command(
    process: Annotated[str, typer.Argument(metavar="PROCESS", help=_SUBJECT_HELP)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The file to write. [default: PROCESS-template.xlsx]"),
    ] = None,
    force: ForceOption = False,
    plugin: PluginOption = None,
) -> None:
    """Write a workbook to fill in, with units and ranges."""
    from stoker.scaffold.blank_workbook import template

    say(f"Wrote {template(process, output)}.")
