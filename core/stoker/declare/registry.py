"""What Stoker asks of a registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from stoker.runtime.errors import StokerError

if TYPE_CHECKING:
    from stoker.runtime import Predictor

_LISTED_SCORES = ("target", "scheme", "n", "rmse", "r2", "unit", "basis")


@dataclass(frozen=True)
class Version:
    """One version of a model, as a listing shows it.

    Attributes:
        name: The model's name.
        number: Counted from 1.
        aliases: Those that point at this version now.
        registered: When, in ISO 8601 with a time zone.
        summary: What `summarise` returned. It is empty if another program registered the version.
        run_id: The training's run, if the registry has runs.
    """

    name: str
    number: int
    aliases: Sequence[str]
    registered: str
    summary: Mapping[str, Any]
    run_id: str | None = None


@dataclass(frozen=True)
class Move:
    """One entry in the history of a model's aliases.

    Attributes:
        alias: The alias that moved.
        version: Where it went. None if it was deleted.
        previous: Where it was. None if it is new.
        action: "promote", "force", "rollback", or "outside" for a move that another program made.
        at: When, in ISO 8601 with a time zone.
        by: The user's name.
        reason: Why, in the user's words.
        failed: The gate's checks that a forced move overrode.
    """

    alias: str
    version: int | None
    previous: int | None
    action: str
    at: str = ""
    by: str = ""
    reason: str = ""
    failed: Sequence[str] = field(default_factory=list)


class UnknownModelError(StokerError):
    """The registry answers, and has no model of that name."""


class Registry(Protocol):
    """Keeps numbered versions of named models. Any thread may call it, and every failure is a `StokerError`.

    The first five methods are enough to train, load and serve. A registry may also have `warm_up(executor)`.
    Before a training, the command line then offers it one process, as a `concurrent.futures.Executor`, in which to do
    slow set-up and later work. It must return at once.
    """

    def prepare(self, name: str) -> None:
        """Before a search starts, refuse a bad `name` or a server that cannot be reached."""

    def register(self, predictor: "Predictor", name: str) -> int:
        """Store `predictor` whole as the next version of `name`, and return its number."""

    def resolve(self, reference: str) -> tuple[str, int]:
        """Return the name and version that `name`, `name/3` or `name@alias` means now. It creates nothing.

        If there is no model `name`, raise `UnknownModelError`.
        """

    def fetch(self, name: str, version: int) -> "Predictor":
        """Return a stored version."""

    def attach(self, name: str, version: int, file: Path) -> None:
        """Store a `file`, such as a report, with a version."""

    def attachments(self, name: str, version: int, pattern: str) -> Mapping[str, bytes]:
        """Return, by name, the files that `attach` stored with a version whose names match the glob `pattern`."""

    def versions(self, name: str | None = None) -> Sequence[Version]:
        """Return the versions of `name`. With no name, return at least each model's newest and those with an alias."""

    def history(self, name: str) -> Sequence[Move]:
        """Return every move of the aliases of `name`, oldest first."""

    def move_alias(self, name: str, move: Move) -> None:
        """Make `move`, and record it with `at` and `by`. Refuse if the alias is no longer at `move.previous`."""

    def verify(self, name: str, version: int) -> "Predictor":
        """Return a stored version, or refuse if it no longer predicts as it did when it was registered."""

    def copy_file(self, name: str, version: int, destination: Path) -> None:
        """Write a version's `.stoker` file to `destination`, byte for byte as it was registered."""


def summarise(predictor: "Predictor") -> dict[str, Any]:
    """Return the `Version.summary` of `predictor`, as JSON values. A registry stores it, so listings load no model."""
    provenance = predictor.record["provenance"]
    return {
        "process": predictor.process,
        "data": provenance["source"],
        "rows": provenance["rows"],
        "data_sha256": provenance["data_sha256"],
        "scores": [{name: score.get(name) for name in _LISTED_SCORES} for score in predictor.record["scores"]],
    }
