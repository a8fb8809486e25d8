"""A second process in which the command line writes to MLflow.

Importing MLflow and making a new database take about as long as a small training. A thread would share one core with
the training's own imports; this process uses another.
"""

import atexit
import copy
import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as registrar; registrar.serve()"
_ACCEPTED = b"+"
_lock = threading.Lock()
_process: Any = None


def start(warm_up: Callable[[], None]) -> None:
    """Start the process, which first calls `warm_up`. It ends with this one."""
    global _process
    with _lock, suppress(OSError):
        if _process is None:
            command = [sys.executable, "-P", "-c", _PROGRAM, *sys.path]
            _process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            atexit.register(stop)
            pickle.dump(warm_up, _process.stdin)
            _process.stdin.flush()


def stop() -> None:
    """End the process, if there is one. A workspace loses nothing when its writer is killed."""
    global _process
    process, _process = _process, None
    if process:
        with suppress(OSError), process:
            process.kill()


def call(function: Callable[..., T], *arguments: Any) -> T:
    """Call a module's `function` in that process; or here, if there is none or it cannot take the job."""
    from stoker.runtime import StokerError

    with _lock:
        if _process and _hand_over(function, arguments):
            try:
                outcome = pickle.load(_process.stdout)
            except (EOFError, pickle.UnpicklingError):  # The job may be done, so it is not repeated.
                stop()
                raise StokerError("The process that writes to MLflow has died. See: stoker models.") from None
            except KeyboardInterrupt:
                _process.communicate()  # Ctrl-C has reached it too, and it takes back what it had begun.
                raise
            if isinstance(outcome, StokerError):
                raise outcome
            return outcome
        stop()
    return function(*arguments)


class _StoredParts(pickle.Pickler):
    """Sends a plugin's form as a file would hold it. Its class would have the other process import scikit-learn."""

    def reducer_override(self, value: Any) -> Any:
        from stoker.runtime.parts import Part

        if isinstance(value, Part) and (stored := value.stored()) is not value:
            return copy.copy, (stored,)
        return NotImplemented


def _hand_over(*job: Any) -> bool:
    with suppress(Exception):
        _StoredParts(packed := io.BytesIO()).dump(job)
        pickle.dump(packed.getvalue(), _process.stdin)
        _process.stdin.flush()
        return bool(_process.stdout.read(1) == _ACCEPTED)
    return False


def serve() -> None:
    """The process's program. Its input ends when its parent does."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What MLflow prints must not be taken for an answer.
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        from stoker.tuning import own_process

        own_process.is_command = True
        own_process.tune_own_process()
        with own_process.setting_up():
            from stoker.runtime import StokerError

            pickle.load(sys.stdin.buffer)()
        while True:
            try:
                function, arguments = pickle.loads(pickle.load(sys.stdin.buffer))
            except Exception:  # The parent does the job itself.
                break
            answers.write(_ACCEPTED)
            answers.flush()
            try:
                outcome = function(*arguments)
            except StokerError as error:
                outcome = error
            pickle.dump(outcome, answers)
            answers.flush()
    os._exit(0)
