"""The option that loads a plugin from a file."""

from pathlib import Path
from typing import Annotated

import typer


def _load(files: list[Path] | None) -> None:
    from stoker.plugins import installed

    for file in files or ():
        installed().add_file(file)


PluginOption = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", callback=_load, help="Load a plugin that is not installed."),
]
