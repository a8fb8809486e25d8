"""What Stoker reads from MLflow and writes to it, as plain values."""

import getpass
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MODEL_FOLDER = "model"
UNCONFIRMED = ".unconfirmed"
"""Ends the key of an alias's record from just before the alias is set until just after."""


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, str]
    metrics: Sequence[tuple[str, float, int]]
    """Key, value and step."""
    tags: Mapping[str, str]
    seconds: float
    children: Sequence["Run"] = ()


@dataclass(frozen=True)
class Entry:
    """A registered model."""

    name: str
    aliases: Mapping[str, int]
    tags: Mapping[str, str]
    newest: "Version"


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    created: int
    """Milliseconds since 1970."""
    run_id: str
    location: str
    tags: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"


def user() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's user may have no name.
        return "unknown"
