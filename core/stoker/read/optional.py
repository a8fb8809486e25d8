"""Importing what only an extra installs."""

from importlib import import_module
from types import ModuleType

from stoker.runtime import StokerError


def require(module: str, extra: str = "") -> ModuleType:
    """The module, or a message with the command that installs it. With no `extra`, the plain install has it."""
    try:
        return import_module(module)
    except ImportError as error:
        target = f".[{extra}]" if extra else "."
        raise StokerError(
            f"This needs {module}, which could not be imported ({error}). "
            f'In Stoker\'s folder, run: pip install "{target}"'
        ) from error
