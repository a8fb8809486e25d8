"""The plugin contract. A plugin is a module named by an entry point in the group `stoker`.

It sets `STOKER_API = 1` and marks the hooks that it offers with `@stoker.hookimpl`. Hooks only register things.
Stoker imports every plugin to start, so import heavy libraries inside the hooks or later.
"""
# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    import typer

    from stoker.declare.family import Family
    from stoker.declare.figure import Figure
    from stoker.declare.process import Process
    from stoker.declare.registry import Registry

API_VERSION = 1

hookspec = pluggy.HookspecMarker("stoker")
hookimpl = pluggy.HookimplMarker("stoker")
"""The decorator that marks a plugin's function as one of the hooks."""


@hookspec
def stoker_processes() -> "Iterable[Process]":
    """Return the processes that this plugin declares."""


@hookspec
def stoker_families() -> "Iterable[Family]":
    """Return the model families that this plugin brings. Any process can then name them."""


@hookspec
def stoker_figures() -> "Iterable[Callable[[Any], Iterable[Figure]]]":
    """Return functions that add figures to reports. Each gets the model, and yields those that apply to it."""


@hookspec
def stoker_commands(app: "typer.Typer") -> None:
    """Add commands to `app`, the command line, with `app.command()`. A name that is already taken is refused."""


@hookspec
def stoker_registry() -> "Registry":
    """Return the registry, which tracks trainings and versions models. The last one loaded is used."""
