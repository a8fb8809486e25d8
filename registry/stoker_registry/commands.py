"""The registry's commands."""

import signal
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

import stoker_registry as registry
from stoker.cli.options import ReferenceOption, SheetOption
from stoker.cli.output import ForceOption, JsonOption, note, print_json, print_table, say

Record = Mapping[str, Any]
VersionArgument = Annotated[str, typer.Argument(metavar="MODEL", help="NAME/VERSION, NAME@ALIAS or NAME (its newest).")]
AliasOption = Annotated[str, typer.Option("--alias", help="The alias to move.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why; it is kept in the alias's history.")]
DataOption = Annotated[
    Path | None, typer.Option("--data", metavar="FILE", help="New rows with measured targets, to score the models on.")
]


def models(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A model whose versions to list.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the registered models, or one model's versions and the history of its aliases."""
    from stoker_registry.versions import history_rows, model_rows, version_rows

    if name is None:
        found = model_rows()
        if as_json:
            print_json({"models": found})
        elif found:
            print_table(map(_model_row, found))
        else:
            note("No model is registered here. Train one with `stoker train`, or set STOKER_HOME to your workspace.")
        return
    versions, history = version_rows(name), history_rows(name)
    if as_json:
        print_json({"versions": versions, "history": history})
        return
    print_table(map(_version_row, versions), title=versions[0]["name"])
    if history:
        print_table(map(_move_row, history), title="History of its aliases")


def compare(
    references: Annotated[list[str], typer.Argument(metavar="MODEL", help="Versions or .stoker files.")],
    data: DataOption = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show versions side by side, and score them on the same rows."""
    records = registry.compare(*references, data=data, sheet=sheet, reference=reference, tell=note).to_dict("records")
    if as_json:
        print_json({"scores": records})
        return
    titles = {
        False: "As scored in training: RMSE (R², rows)",
        True: "On the same rows, new or held out: RMSE (R², rows)",
    }
    for same_rows, title in titles.items():
        table: dict[tuple[str, ...], dict[str, str]] = {}
        for each in (record for record in records if record["same_rows"] == same_rows):
            key = {
                "target": each["target"],
                "unit": ", ".join(filter(None, (each["unit"], each["basis"]))),
                "scored on" if same_rows else "scheme": each["scored_on"],
            }
            cell = f"{each['rmse']:.3g} ({each['r2']:.2f}, {each['n']})"
            table.setdefault(tuple(key.values()), key)[each["model"]] = cell
        if table:
            print_table(table.values(), title=title)


def promote(
    model: VersionArgument,
    alias: AliasOption = "production",
    data: DataOption = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
    validated: Annotated[bool, typer.Option("--validated", help="Require a pass of `stoker validate`.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Promote it even if a check fails; needs --reason.")] = False,
    reason: ReasonOption = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run the gate, and move nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Give a version an alias, if it passes the gate."""
    try:
        rows: dict[str, Any] = {"data": data, "sheet": sheet, "reference": reference, "tell": note}
        done = registry.promote(model, alias, **rows, validated=validated, force=force, reason=reason, dry_run=dry_run)
    except registry.Refused as refusal:
        if as_json:
            print_json(asdict(refusal.promotion))
        raise
    if as_json:
        print_json(asdict(done))
        return
    for check in done.checks:
        note(f"{'passed' if check.passed else 'FORCED'}  {check.name}: {check.detail}")
    verb = "is now" if done.moved else "is already" if done.previous == done.version else "would become"
    was = f" (it was version {done.previous})" if done.moved and done.previous else ""
    say(f"{done.name}@{done.alias} {verb} {done.name}/{done.version}{was}")


def rollback(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A registered model.")],
    alias: AliasOption = "production",
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Give an alias back to the version that held it before."""
    done = registry.rollback(name, alias, reason=reason)
    if as_json:
        print_json(asdict(done))
    else:
        was = f" (it was version {done.previous})" if done.previous else ""
        say(f"{done.name}@{done.alias} is again {done.name}/{done.version}{was}")


def pull(
    model: VersionArgument,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="By default NAME-VERSION.stoker.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a version as one .stoker file, which predicts with no registry."""
    from stoker_registry.versions import resolve

    reference = "/".join(map(str, resolve(model)))
    path = registry.pull(reference, output)
    if as_json:
        print_json({"model": reference, "path": str(path)})
    else:
        say(f"Wrote {reference} to {path}")


def register(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .stoker file.")],
    name: Annotated[str | None, typer.Option("--name", help="By default the model's process.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a .stoker file the next version of a model, with its training's runs."""
    reference = registry.register(file, name)
    if as_json:
        name, _, version = reference.partition("/")
        print_json({"name": name, "version": int(version)})
    else:
        say(f"Registered {reference}")


def repair() -> None:
    """Put the stored versions back into a lost, damaged or older mlflow.db."""
    say(registry.repair())


def ui(port: Annotated[int, typer.Option("--port", min=1, max=65535, help="The port on 127.0.0.1.")] = 5000) -> None:
    """Serve MLflow's pages for the workspace, on this machine only."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that MLflow's server stops with this process.
    registry.ui(port, note)


COMMANDS = (models, compare, promote, rollback, pull, register, repair, ui)


def _model_row(record: Record) -> Record:
    return {
        "name": record["name"],
        "process": record["process"],
        "newest": record["version"],
        "aliases": ", ".join(f"{alias}: {number}" for alias, number in sorted(record["aliases"].items())),
        "registered": _local_time(record["registered"]),
        "targets": ", ".join(_main_scores(record["scores"])),
    }


def _version_row(record: Record) -> Record:
    scores = _main_scores(record["scores"]).values()
    return {
        "version": record["version"],
        "aliases": ", ".join(record["aliases"]),
        "registered": _local_time(record["registered"]),
        "data": f"{record['data']} ({record['data_sha256'][:8]})" if record["data"] else "not registered by Stoker",
        "rows": record["rows"],
        "held-out RMSE (R²)": ", ".join(f"{s['target']} {s['rmse']:.3g} ({s['r2']:.2f})" for s in scores),
    }


def _move_row(move: Record) -> Record:
    action = f"force (failed {' and '.join(move['failed'])})" if move["failed"] else move["action"]
    return {
        "when": move["at"] and _local_time(move["at"]),
        "who": move["by"],
        "alias": move["alias"],
        "from": move["previous"],
        "to": move["version"],
        "how": "outside Stoker" if action == "outside" else action,
        "why": move["reason"],
    }


def _main_scores(scores: Sequence[Record]) -> dict[str, Record]:
    main: dict[str, Record] = {}
    for score in scores:
        main.setdefault(score["target"], score)
    return main


def _local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
