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


def refuse_overwrite(output: str | os.PathLike[str] | None, *inputs: object) -> None:
    """Refuse an output that is one of the command's own inputs. Inputs that are not paths are passed over."""
    for given in inputs:
        with suppress(OSError, ValueError):
            if output is not None and isinstance(given, str | os.PathLike) and Path(output).samefile(given):
                raise StokerError(f"{output} is also an input, and would be overwritten. Name another output file.")
