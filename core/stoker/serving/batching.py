"""Predicting concurrent requests together. A model takes hardly longer over fifty rows than over one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from stoker.runtime import Predictor
from stoker.runtime.notes import Notes
from stoker.runtime.parts import Array

Columns = dict[str, Array]


@dataclass(frozen=True)
class Job:
    """One request's rows, as the model took them."""

    x: Array
    notes: Notes
    known: Array | None


class Batcher:
    """Requests that arrive while a thread predicts one batch make up the next. None waits for company."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Job, asyncio.Future[Columns]]] = []
        self._task: asyncio.Task[None] | None = None

    async def predict(self, model: Predictor, job: Job) -> Columns:
        future: asyncio.Future[Columns] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain(model))
        return await future

    async def _drain(self, model: Predictor) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            outcomes = await asyncio.to_thread(_outcomes, model, [job for job, _ in batch])
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if future.done():
                    continue
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)


def _outcomes(model: Predictor, jobs: Sequence[Job]) -> Sequence[Columns | Exception]:
    """A request that makes the model fail takes no other with it."""
    try:
        return _predict_together(model, jobs)
    except Exception as error:
        return [error] if len(jobs) == 1 else [_outcomes(model, [job])[0] for job in jobs]


def _predict_together(model: Predictor, jobs: Sequence[Job]) -> list[Columns]:
    notes = Notes(0)
    for name in vars(notes):
        setattr(notes, name, np.concatenate([getattr(job.notes, name) for job in jobs]))
    known = None
    if any(job.known is not None for job in jobs):
        known = np.concatenate([model.recognise(job.x) if job.known is None else job.known for job in jobs])
    columns = model.predict_matrix(np.concatenate([job.x for job in jobs]), notes, known)
    ends = np.cumsum([0, *(len(job.x) for job in jobs)]).tolist()
    return [{name: values[start:end] for name, values in columns.items()} for start, end in pairwise(ends)]
