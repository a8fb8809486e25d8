import json
from pathlib import Path
from typing import Annotated, Any

import typer

from stoker.cli import options as reading
from stoker.cli.output import JsonOption, note, print_json, say
from stoker.cli.plugin_option import PluginOption
from stoker.cli.results import print_leaderboard, print_scores, print_search, progress_bar

_PROCESS_HELP = "A name from `stoker processes`. With --repeat, it and DATA may be left out."
_DATA_HELP = "A table, a workbook or spectra. Several tables train together, each its own group."
_TUNE_HELP = "Search beyond each family's usual settings. [default: only with --family]"
_KEEP_HELP = "Keep the table for --repeat, and log it to MLflow. The model holds its rows either way. [default: keep]"
_SPACE_HELP = "Change a search space: one value, choices (a,b,c) or a range (1..10, or 0.01..10:log)."
_RECORDED = ("scores", "leaderboard", "notes", "findings", "grouping", "wavelengths", "options", "provenance")


def command(
    context: typer.Context,
    process: Annotated[str | None, typer.Argument(metavar="PROCESS", help=_PROCESS_HELP)] = None,
    data: Annotated[list[Path] | None, typer.Argument(metavar="DATA", help=_DATA_HELP)] = None,
    target: reading.TargetOption = None,
    input: reading.InputOption = None,
    group: reading.GroupOption = None,
    sample: reading.SampleOption = None,
    time: reading.TimeOption = None,
    column: reading.ColumnOption = None,
    choices: reading.ChoicesOption = None,
    where: reading.WhereOption = None,
    exclude: reading.ExcludeOption = None,
    sheet: reading.SheetOption = None,
    reference: reading.ReferenceOption = None,
    bands: reading.BandsOption = None,
    exclude_bands: reading.ExcludeBandsOption = None,
    keep_outliers: reading.KeepOutliersOption = False,
    family: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Tune only this family; repeat it to blend several.")
    ] = None,
    space: Annotated[list[str] | None, typer.Option(metavar="FAMILY.PARAMETER=VALUES", help=_SPACE_HELP)] = None,
    tune: Annotated[bool | None, typer.Option(help=_TUNE_HELP, show_default=False)] = None,
    trials: Annotated[int | None, typer.Option(help="Trials for each family and target.")] = None,
    budget: Annotated[float | None, typer.Option(metavar="SECONDS", help="Search for this long.")] = None,
    sampler: Annotated[str | None, typer.Option(metavar="tpe|random", help="Optuna's sampler. [default: tpe]")] = None,
    validate: Annotated[
        list[str] | None, typer.Option(metavar="loo|holdout|kennard-stone", help="Score this way too.")
    ] = None,
    max_bands: Annotated[int | None, typer.Option(help="The most wavelengths that the model may read.")] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model. [default: 0]")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes to use. [default: every core]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    name: Annotated[str | None, typer.Option(help="Register under this name. [default: the process's]")] = None,
    repeat: Annotated[str | None, typer.Option(metavar="MODEL", help="Train as this model was.")] = None,
    keep_data: Annotated[bool | None, typer.Option(help=_KEEP_HELP, show_default=False)] = None,
    plugin: PluginOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tune, score and register a model."""
    from stoker.cli.head_start import head_start
    from stoker.tuning.own_process import setting_up, spare_blas_threads

    spare_blas_threads()
    with setting_up():
        head_start(context, workers, scheduler)
        from stoker.declare.catalog import installed
        from stoker.training import train

    if repeat and process and process not in installed().processes and (not data or Path(process).exists()):
        data, process = [Path(process), *(data or ())], None
    keywords = reading.reading_keywords(
        target=target,
        input=input,
        group=group,
        sample=sample,
        time=time,
        column=column,
        choices=choices,
        where=where,
        exclude=exclude,
        sheet=sheet,
        reference=reference,
        bands=bands,
        exclude_bands=exclude_bands,
        keep_outliers=keep_outliers,
    )
    with progress_bar("Searching") as progress:
        result = train(
            process,
            data or None,
            **keywords,
            families=[each for names in family or () for each in names.split(",")],
            space=_spaces(space or []),
            tune=tune,
            trials=trials,
            budget=budget,
            sampler=sampler,
            validate=validate,
            max_bands=max_bands,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            name=name,
            repeat=repeat,
            keep_data=keep_data,
            tell=note,
            progress=progress,
        )
    record = result.model.record
    if as_json:
        stored: dict[str, Any] = {"name": result.name, "version": result.version, "model": result.model.reference}
        sampled = sum(bool(trial.get("sampler")) for trial in record["trials"])
        stored["settings"] = {"fixed": len(record["trials"]) - sampled, "sampled": sampled}
        print_json(stored | {key: value for key, value in record.items() if key in _RECORDED})
    else:
        print_leaderboard(record)
        print_scores(record)
        print_search(record, result.name, result.version or 0)
        say(f"Registered {result.model.reference}.")
    for remark in record["notes"]:
        note(remark)


def _spaces(options: list[str]) -> dict[str, dict[str, Any]]:
    spaces: dict[str, dict[str, Any]] = {}
    for option in options:
        key, _, values = option.partition("=")
        family, _, parameter = key.strip().partition(".")
        if not parameter or not values:
            raise typer.BadParameter(f"{option!r} is not FAMILY.PARAMETER=VALUES.", param_hint="--space")
        low, is_range, high = values.removesuffix(":log").partition("..")
        spaces.setdefault(family, {})[parameter] = (
            {"low": _value(low), "high": _value(high), "log": values.endswith(":log")}
            if is_range
            else [_value(each) for each in values.split(",")]
        )
    return spaces


def _value(text: str) -> Any:
    """A number, true, false or null where it is one; otherwise the text."""
    try:
        return json.loads({"none": "null"}.get(text.strip().lower(), text.lower()))
    except ValueError:
        return text.strip()
