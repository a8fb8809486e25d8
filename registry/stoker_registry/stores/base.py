"""The few things that Stoker asks of MLflow, as plain values."""

import getpass
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from stoker.runtime import StokerError

MODEL_FOLDER = "model"
PARENT_TAG = "mlflow.parentRunId"
# Without it, MLflow's pages open an experiment as one of language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
UNCONFIRMED = ".unconfirmed"
"""On a server, ends the key of an alias's record from just before the alias is set until just after."""

Fill = Callable[[Path, str], Mapping[str, str]]
"""Writes a run's artifacts into a folder, given the run's id, and returns the tags of the version."""


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, str]
    metrics: Sequence[tuple[str, float, int]]
    """Key, finite value and step, each key's steps ascending."""
    tags: Mapping[str, str]
    seconds: float
    children: Sequence["Run"] = ()


@dataclass(frozen=True)
class Entry:
    """A registered model."""

    name: str
    newest: int | None
    aliases: Mapping[str, int] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Version:
    name: str
    number: int
    created: int
    """Milliseconds since 1970, as are all of MLflow's times."""
    run_id: str
    location: str
    tags: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"


class Store(Protocol):
    place: str
    """Where it is, in words that are safe to print."""

    def entries(self) -> list[Entry]: ...

    def entry(self, name: str) -> Entry | None: ...

    def versions(self, name: str) -> list[Version]:
        """Oldest first."""

    def version(self, name: str, number: int) -> Version | None: ...

    def model_file(self, version: Version, file: str) -> AbstractContextManager[Path]:
        """A file of the logged model, on this machine for the length of the block."""

    def add_version(self, name: str, run: Run, fill: Fill) -> int:
        """The version appears last, when everything that it needs is stored."""

    def attach(self, version: Version, file: Path) -> None: ...

    def move_alias(self, entry: Entry, alias: str, number: int, key: str, record: str) -> None:
        """Set an alias and the tag that records it, unless the alias has moved since `entry` was read."""


def require_unmoved(before: Entry, now: Entry | None, alias: str) -> None:
    if now is None or now.aliases.get(alias) != before.aliases.get(alias):
        raise StokerError(f"Someone else moved {before.name}@{alias} meanwhile. Run the command again.")


def milliseconds() -> int:
    return time.time_ns() // 1_000_000


def user() -> str:
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):  # A container's user may have no name.
        return "unknown"
