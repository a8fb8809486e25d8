"""Writing a table for a user."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd

from stoker.runtime import StokerError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path beside `path`, with the same suffix, and move it into place if the block succeeds."""
    target = Path(path).resolve()
    temporary = target.with_name(f".{os.urandom(4).hex()}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise StokerError(f"Could not write {path}: {error.strerror or error}. Choose another place.") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    if str(path).endswith(".xlsx"):
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path or sys.stdout, index=False)
