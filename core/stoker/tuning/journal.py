"""Studies on disk, in Optuna's journal format: a version's finished ones, and those of a search that may resume.

Stored trials are dropped if they are damaged, if any loaded Python file has changed, or if one of their folds gives
other predictions when it is fitted again. A finished search is never reused. A sampler that was given as an object
loses its state, so a resumed search may then go on to other settings. After 30 days, the next training
deletes the stored trials.
"""

import json
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial

from stoker.runtime import StokerError
from stoker.runtime.parts import Array, fingerprint
from stoker.tuning.code import loaded_files, stamps

_RESUMABLE_DAYS = 30


def copy_study(study: optuna.Study, trials: Iterable[FrozenTrial], storage: JournalStorage | None) -> optuna.Study:
    """A study like `study` that holds these `trials`, in `storage` or in memory."""
    made = optuna.create_study(storage=storage, study_name=study.study_name, sampler=study.sampler, pruner=study.pruner)
    for key, value in study.user_attrs.items():
        made.set_user_attr(key, value)
    made.add_trials(trials)
    return made


def journal_path(journals: Path, name: str, version: int) -> Path:
    """Where a version's studies are."""
    return journals / re.sub(r"[^\w .-]", "_", f"{name}-{version}.log")


def save_studies(studies: Iterable[optuna.Study], path: Path, tell: Callable[[str], None]) -> None:
    """Write a registered version's studies. They are for users to look at, and no training reads them."""
    try:
        with _disk_errors(path):
            path.write_bytes(b"")
            storage = JournalStorage(_OneWriterFile(str(path)))
        for study in studies:
            copy_study(study, study.get_trials(deepcopy=False), storage)
    except StokerError as error:
        tell(f"The model is registered, but its studies could not be written to {path}: {error.__cause__}.")


class Journal:
    """The folder of an unfinished search: its studies, each trial's held-out predictions, and its code's stamps."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._log, self._code = folder, folder / "studies.log", folder / "code.json"

    @classmethod
    @contextmanager
    def hold(cls, journals: Path, key: str) -> Iterator["Journal"]:
        """The folder of the search `key`. It is deleted once the block has ended without an error."""
        _remove_abandoned(journals / "unfinished")
        for attempt in count(1):  # The same search may be running in another process.
            folder = journals / "unfinished" / f"{key}-{attempt}"
            lock = FileLock(folder / "lock")  # The system frees it when a process is killed.
            with _disk_errors(folder), suppress(Timeout):
                folder.mkdir(parents=True, exist_ok=True)
                lock.acquire(blocking=False)
                break
        try:
            yield cls(folder)
            shutil.rmtree(folder, ignore_errors=True)
        finally:
            lock.release()
            with suppress(OSError):
                folder.rmdir()  # On Windows, the lock's file has kept it until now.

    def stored_trials(self) -> dict[str, list[FrozenTrial]]:
        """By study's name. There are none if the journal is damaged, or a module has changed since it was begun."""
        with suppress(Exception):  # Damage can make Optuna's reader raise anything.
            if stamps(code := json.loads(self._code.read_bytes())) == code:
                storage = JournalStorage(_OneWriterFile(str(self._log)))
                names = optuna.get_all_study_names(storage)
                return {name: optuna.load_study(study_name=name, storage=storage).trials for name in names}
        return {}

    def begin(self) -> JournalStorage:
        """An empty storage for the studies."""
        with _disk_errors(self._folder):
            self._log.write_bytes(b"")
            self._code.write_text(json.dumps(stamps(loaded_files())), encoding="utf-8")
            return JournalStorage(_OneWriterFile(str(self._log)))

    def save_predictions(self, key: str, trial: FrozenTrial, predictions: Array, split: int) -> None:
        """Store a finished trial's `predictions`, and the number of a `split` by which they can be checked."""
        with _disk_errors(self._folder):
            np.savez(self._predictions_file(key, trial), predictions=predictions, split=split)

    def load_predictions(self, key: str, trial: FrozenTrial) -> tuple[Array, int] | None:
        """What `save_predictions` stored for this very trial, unless it is missing or fails its checksum."""
        with suppress(Exception), self._predictions_file(key, trial).open("rb") as file, np.load(file) as stored:
            return stored["predictions"], int(stored["split"])
        return None

    def _predictions_file(self, key: str, trial: FrozenTrial) -> Path:
        """It is named by all that the trial holds, so a record that damage has altered finds none."""
        facts = [key, trial.number, trial.state, trial.params, trial.value, trial.intermediate_values, trial.user_attrs]
        return self._folder / f"{fingerprint([*facts, repr(trial.distributions)])[:24]}.npz"


def _remove_abandoned(unfinished: Path) -> None:
    """Delete the folders of searches that were interrupted long ago, and never run again."""
    for folder in unfinished.glob("*-*"):
        with suppress(OSError):  # `Timeout` is one: that search is running.
            if time.time() - folder.stat().st_mtime > _RESUMABLE_DAYS * 86_400:
                with FileLock(folder / "lock", blocking=False):
                    shutil.rmtree(folder, ignore_errors=True)
                folder.rmdir()


class _OneWriterFile(JournalFileBackend):
    """Optuna's lock file would outlive a killed process, and its wait for the disk after each line is slow."""

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        path = Path(self._file_path)
        with _disk_errors(path), path.open("ab") as file:
            file.write("".join(json.dumps(log) + "\n" for log in logs).encode())


@contextmanager
def _disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StokerError(
            f"Cannot write {path}: {error.strerror}. Free some space, or set STOKER_HOME to a folder that you can "
            "write to; the same command then resumes."
        ) from error
