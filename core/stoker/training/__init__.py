"""`stoker.train`: from a file to a registered model."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any, TypeVar

from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from stoker.declare.catalog import installed
from stoker.declare.family import Family
from stoker.declare.process import Process
from stoker.ensemble.assembly import Ensemble
from stoker.evaluation.grouping import find_grouping
from stoker.evaluation.splits import make_plan
from stoker.evaluation.trainable import trainable
from stoker.evaluation.wrong_values import without_wrong_values
from stoker.model import Model
from stoker.model.registration import register_model
from stoker.runtime import StokerError
from stoker.schema.joining import join_tables
from stoker.schema.prediction import Data
from stoker.training.options import given_options, resolve_options, with_late_families
from stoker.training.record import make_model
from stoker.training.repeat import Repeat
from stoker.training.result import Result as Result
from stoker.tuning.journal import journal_path, save_studies
from stoker.tuning.search import run_search
from stoker.write.workspace import workspace

T = TypeVar("T")


def train(
    process: str | Process | None = None,
    data: Data | Sequence[Data] | None = None,
    *,
    targets: str | Sequence[str] | None = None,
    inputs: str | Sequence[str] | None = None,
    group: str | None = None,
    sample: str | None = None,
    time: str | Sequence[str] | None = None,
    columns: Mapping[str, str] | str | os.PathLike[str] | None = None,
    where: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    sheet: str | None = None,
    reference: str | os.PathLike[str] | None = None,
    bands: str | Sequence[Any] | None = None,
    exclude_bands: str | Sequence[Any] | None = None,
    keep_outliers: bool | None = None,
    families: str | Family | Sequence[str | Family] | None = None,
    space: Mapping[str, Mapping[str, Any]] | None = None,
    tune: bool | None = None,
    trials: int | None = None,
    budget: float | None = None,
    sampler: str | BaseSampler | None = None,
    pruner: BasePruner | None = None,
    validate: str | Sequence[str] | None = None,
    max_bands: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    name: str | None = None,
    register: bool = True,
    keep_data: bool | None = None,
    repeat: str | os.PathLike[str] | Model | None = None,
    tell: Callable[[str], None] = lambda _: None,
    progress: Callable[[float], None] = lambda _: None,
) -> Result:
    """Tune, score and register a model. A column is named by its header or by the process's name for it.

    Args:
        process: A name from `stoker.processes()`, or a `Process`.
        data: A DataFrame, or the path of a table or of spectra. A list of tables trains them together, each its own
            group, in the units of the first.
        targets: The columns to predict. By default, all of the process's targets that the data has.
        inputs: The only columns to predict from.
        group: The column that names each row's study, batch or feedstock.
        sample: The column whose labels mark replicates.
        time: The column, or columns, that order a log. The model is then scored on later rows.
        columns: The process's name (or "ignore") by header, or a TOML file of saved choices.
        where: Conditions that a row must meet, such as "temperature<=300".
        exclude: Rows to leave out, such as "ash>40" or "rows 7,12-15".
        sheet: The workbook's sheet, or the instrument file's signal.
        reference: A file of laboratory values to join to the spectra.
        bands: The only ranges of the spectra to use, such as "950-1650" or `[(950, 1350), (1450, 1650)]`.
            By default, all but dead or noisy ends.
        exclude_bands: Ranges of the spectra to leave out.
        keep_outliers: If true, laboratory values that the spectra show to be wrong are trained on too.
        families: The families to search. By default, the process's.
        space: By family and parameter: a value, a list of choices, an Optuna distribution, or a range such as
            `{"low": 0.1, "high": 10, "log": True}`.
        tune: Whether to search beyond the families' usual settings. By default, only if `families` is given.
        trials: The number of trials for each family and target. By default, each family's own.
        budget: Seconds for the whole search.
        sampler: "tpe" (the default), "random" or any Optuna sampler. Each study gets a copy of it.
        pruner: Any Optuna pruner. By default, `MedianPruner`.
        validate: "loo", "holdout" or "kennard-stone" (a holdout chosen that way), for these scores as well.
        max_bands: The most wavelengths that the model may read.
        seed: The same seed gives the same model. By default, 0.
        workers: The number of processes. By default, one for each core.
        scheduler: The address of a Dask cluster to run the fits on.
        name: The name to register under. By default, the process's.
        register: If false, nothing is written to disk.
        keep_data: If false, the table is not kept for `repeat` nor logged to MLflow. The model still holds its rows.
        repeat: A model whose process, data, options and name apply wherever none is given here.
        tell: Called with each remark as it arises.
        progress: Called with the share of the search that is done, from 0 to 1.

    Returns:
        The model, with its version, scores, leaderboard, studies and notes.

    Raises:
        StokerError: The data or an option is unusable, no family can fit a target, or the registry fails.
    """
    given, started = given_options(locals()), monotonic()
    earlier = None if repeat is None else Repeat(repeat, process, given)
    process = earlier.process if earlier else installed().process(_required(process))
    choices, settings = resolve_options(process, earlier.options() if earlier else given, workers, scheduler)
    name = name if name is not None else earlier.name if earlier else process.name
    keep_data = keep_data if keep_data is not None else not earlier or earlier.keeps_data

    if earlier and data is None:
        dataset = earlier.dataset()
    else:
        tables: Any = data if isinstance(data, list | tuple) else [_required(data)]
        dataset = trainable(join_tables(process, tables, choices), named=bool(choices.targets))
        dataset = without_wrong_values(dataset, choices)
    for finding in dataset.findings:
        tell(finding.message)
    settings = earlier.compare(dataset, settings, tell) if earlier else settings
    if register:
        installed().registry().prepare(name)  # An unusable registry is reported before the search.

    grouping = find_grouping(dataset)
    if not earlier and "families" not in given:
        settings = with_late_families(settings, process, len(set(grouping.samples)))
    plan = make_plan(dataset, grouping, settings.validate, settings.seed)
    journals = workspace() / "journals" if register else None
    with run_search(name, dataset, grouping, plan, settings, journals, tell, progress) as search:
        model = make_model(Ensemble(dataset, grouping, search), choices, settings, keep_data, started)
        studies = search.optuna_studies()
        if not journals:
            return Result(model, name, None, studies)
        version = register_model(model, name)
        save_studies(dict.fromkeys(studies.values()), journal_path(journals, name, version), tell)
    return Result(replace(model, reference=f"{name}/{version}"), name, version, studies)


def _required(value: T | None) -> T:
    if value is None:
        raise StokerError("Name a process and the data to train on, or a model to repeat.")
    return value
