"""Starting and tuning a process that Stoker owns: the command line's or a worker's, never a caller's."""

import atexit
import gc
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_WATCH_SECONDS = 0.5
_POOL_THREADS = ("ExecutorManagerThread", "QueueFeederThread")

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


def can_fork() -> bool:
    """A copy has only the thread that made it, so a lock that another thread held would stay locked in it.

    A pool's threads lock only their own queues. Windows cannot fork, and the libraries of macOS run threads unseen.
    """
    threads = [thread for thread in threading.enumerate() if not thread.name.startswith(_POOL_THREADS)]
    return is_command and sys.platform == "linux" and len(threads) == 1


def start_pool(count: int) -> Any:
    """An executor with `count` processes, which are forked if that is safe, and which end with this one."""
    import multiprocessing

    from joblib.externals.loky import ProcessPoolExecutor

    context = multiprocessing.get_context("fork") if can_fork() else None
    pool = ProcessPoolExecutor(count, context=context, initializer=set_up_worker, initargs=(os.getpid(), 0))
    pool.submit(int)  # The first job starts them all.
    return pool


def set_up_worker(parent: int, edited: int) -> None:
    tune_own_process()
    gc.freeze()  # Searching inherited objects would copy the memory that they share with the parent.
    gc.enable()
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()


def _end_with_parent(parent: int) -> None:
    """A parent that is killed cannot stop its workers. Their resource trackers end when the last of them does."""
    import multiprocessing

    if os.name == "nt" and (process := multiprocessing.parent_process()):
        process.join()
    else:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
