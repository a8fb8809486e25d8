from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.options import SheetOption
from stoker.cli.output import note, say


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new process's name, such as pyrolysis.")],
    data: Annotated[
        str | None, typer.Option("--from", metavar="DATA", help="Draft the columns, units and bounds from this table.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to predict; repeat it. [default: a guess]")
    ] = None,
    sheet: SheetOption = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FOLDER", help="A new folder. [default: stoker-NAME]")
    ] = None,
) -> None:
    """Write an installable plugin package for a new process."""
    from stoker.scaffold import module_of, new_plugin

    folder = new_plugin(name, data, targets=target or (), sheet=sheet, folder=output, tell=note)
    say(f"Wrote {folder}.")
    # With no slash in it, pip would take the folder's name for a package on an index.
    path = folder.as_posix() if folder.is_absolute() else f"./{folder.as_posix()}"
    note(f'Next: review {folder / module_of(name)}.py, then run: pip install -e "{path}"')
