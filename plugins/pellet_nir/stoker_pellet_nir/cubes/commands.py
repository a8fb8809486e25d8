"""The commands `extract` and `map`."""

import typer


def add_commands(app: typer.Typer) -> None:
    """Add the cube commands."""
