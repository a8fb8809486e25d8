"""Settings for a process that Stoker owns: the command line's or a worker's, never a caller's."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

is_command = False
"""Whether this process belongs to the `stoker` program itself, and not a program that calls Stoker."""


@cache
def tune_own_process() -> None:
    """Tune a process that you started for Stoker's work. Never call it in a caller's process."""
    gc.set_threshold(200_000)  # Imports make many objects and no garbage. Searching them is a third of a short run.
    atexit.register(gc.freeze)
    bytes(30 * 2**20)  # Once glibc has freed a large block, it keeps smaller ones for reuse, which saves page faults.


def spare_blas_threads() -> None:
    """For a program whose fits each use one thread. OpenBLAS's idle threads spin after every import and fork."""
    if is_command:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def setting_up() -> Iterator[None]:
    """In the program's own processes, never search for garbage among what this block makes: it is there to stay."""
    if not is_command:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
