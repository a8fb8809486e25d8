"""An alias's history. Each move is a tag of the registered model, so it lives wherever the alias does."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from datetime import UTC, datetime

from stoker_registry.store.client import Store
from stoker_registry.store.records import UNCONFIRMED, Entry, user

LONGEST_REASON = 1000
_PREFIX = "stoker.move."


@dataclass(frozen=True)
class Move:
    alias: str
    version: int | None
    previous: int | None
    action: str
    """"promote", "force", "rollback", or "outside" for a move that was not made through Stoker."""
    at: str = ""
    by: str = ""
    reason: str = ""
    failed: Sequence[str] = field(default_factory=list)
    """The checks that a forced move overrode."""


def move_alias(
    store: Store, entry: Entry, alias: str, number: int, action: str, reason: str, failed: Sequence[str] = ()
) -> None:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    who = os.environ.get("MLFLOW_TRACKING_USERNAME") or user()
    move = Move(alias, number, entry.aliases.get(alias), action, now, who, reason, list(failed))
    # Ordered by count, since two machines' clocks may disagree; the random end keeps simultaneous moves apart.
    count = max((int(key.split(".")[2]) for key in entry.tags if key.startswith(_PREFIX)), default=0)
    key = f"{_PREFIX}{count + 1:06}.{os.urandom(2).hex()}"
    store.move_alias(entry, alias, number, key, json.dumps(asdict(move), ensure_ascii=False))


def moves(entry: Entry) -> list[Move]:
    """Oldest first. Where an alias is not where the last record left it, someone moved it through MLflow."""
    keys = sorted(key for key in entry.tags if key.startswith(_PREFIX))
    keys = [key for key in keys if not (key.endswith(UNCONFIRMED) and key.removesuffix(UNCONFIRMED) in entry.tags)]
    recorded = [_parse(entry.tags[key]) for key in keys]
    found: list[Move] = []
    holders: dict[str, int | None] = {}

    def catch_up(alias: str, holder: int | None) -> None:
        if holders.get(alias) != holder:
            found.append(Move(alias, holder, holders.get(alias), "outside"))

    for k, (key, move) in enumerate(zip(keys, recorded, strict=True)):
        if key.endswith(UNCONFIRMED):  # Cut short: it happened if the alias was next seen where it led.
            later = (each.previous for each in recorded[k + 1 :] if each.alias == move.alias)
            if next(later, entry.aliases.get(move.alias)) != move.version:
                continue
        catch_up(move.alias, move.previous)
        found.append(move)
        holders[move.alias] = move.version
    for alias in sorted({*holders, *entry.aliases}):
        catch_up(alias, entry.aliases.get(alias))
    return found


def previous_holder(entry: Entry, alias: str) -> int | None:
    """A version that was rolled back is passed over, so that each rollback goes one step further back."""
    holders: list[int | None] = []
    for move in moves(entry):
        if move.alias == alias:
            while move.action == "rollback" and holders and holders.pop() != move.version:
                pass
            holders.append(move.version)
    return next((holder for holder in reversed(holders) if holder not in (None, holders[-1])), None)


def _parse(record: str) -> Move:
    stored = json.loads(record)
    return Move(**{each.name: stored[each.name] for each in fields(Move) if each.name in stored})
