"""Stoker's registry: trainings, versions and aliases, kept in MLflow."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stoker import hookimpl

if TYPE_CHECKING:
    import typer

    from stoker.declare.registry import Registry
    from stoker_registry.comparing import compare as compare
    from stoker_registry.listing import history as history
    from stoker_registry.listing import models as models
    from stoker_registry.model_files import pull as pull
    from stoker_registry.model_files import register as register
    from stoker_registry.promoting import Refused as Refused
    from stoker_registry.promoting import promote as promote
    from stoker_registry.promoting import rollback as rollback
    from stoker_registry.viewing import ui as ui

STOKER_API = 1

_HOMES = {
    "Refused": "promoting",
    "compare": "comparing",
    "history": "listing",
    "models": "listing",
    "promote": "promoting",
    "pull": "model_files",
    "register": "model_files",
    "rollback": "promoting",
    "ui": "viewing",
}
__all__ = list(_HOMES)


@hookimpl
def stoker_registry() -> "Registry":
    from stoker_registry.registry import MlflowRegistry

    return MlflowRegistry()


@hookimpl
def stoker_commands(app: "typer.Typer") -> None:
    from stoker_registry.commands import COMMANDS

    for command in COMMANDS:
        app.command()(command)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'stoker_registry' has no attribute {name!r}")
    return getattr(import_module(f"stoker_registry.{_HOMES[name]}"), name)
