"""The demo's cube."""

from collections.abc import Iterable
from pathlib import Path

from stoker.runtime import Predictor


def tour(model: Predictor, folder: Path) -> Iterable[str]:
    """Write a simulated capture in the folder, map it, and yield lines that say what was made."""
    yield from ()
