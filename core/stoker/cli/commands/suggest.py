from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stoker.cli import proposals as shared
from stoker.cli.options import BandsOption, SampleOption
from stoker.cli.output import ForceOption, JsonOption, note, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd

_MODEL_HELP = "A model or, before there is one, the name of a process of spectra."
_SPREAD_HELP = "Choose by the spectra alone, even if a model has the process's name."


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)],
    candidates: Annotated[
        Path | None,
        typer.Argument(metavar="CANDIDATES", help="Unlabelled spectra, or possible runs, to choose from."),
    ] = None,
    count: Annotated[int, typer.Option("--count", "-n", help="How many to suggest.")] = 5,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Learn about this target only. Repeatable.")
    ] = None,
    maximize: shared.MaximizeOption = None,
    minimize: shared.MinimizeOption = None,
    require: shared.RequireOption = None,
    feedstock: shared.FeedstockOption = None,
    fixed: shared.SetOption = None,
    vary: shared.VaryOption = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of the candidates' workbook.")] = None,
    kennard_stone: Annotated[bool, typer.Option("--kennard-stone", help=_SPREAD_HELP)] = False,
    sample: SampleOption = None,
    bands: BandsOption = None,
    output: shared.OutputOption = None,
    seed: shared.SeedOption = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Propose the next experiments: those that teach most, or are likeliest to improve a goal."""
    from stoker.decisions.experiments import suggest
    from stoker.decisions.first_samples import awaits_model, first_samples
    from stoker.runtime import StokerError
    from stoker.write import check_table_path, refuse_overwrite

    check_table_path(output)
    refuse_overwrite(output, model, feedstock, candidates)
    if kennard_stone or awaits_model(model):
        if candidates is None or any([target, maximize, minimize, require, feedstock, fixed, vary]):
            raise StokerError(
                "With no model, samples are chosen by their spectra alone. Give a file or folder of scans, and no "
                f"target, goal or setting: stoker suggest {model} SCANS -n 20"
            )
        _show_first_samples(first_samples(candidates, count, sheet=sheet, sample=sample, bands=bands), output, as_json)
        return
    if sample or bands:
        raise StokerError(
            "A model knows its samples' column and its bands. Leave out --sample and --bands, or add --kennard-stone."
        )
    proposal = suggest(
        model,
        count,
        candidates=candidates,
        sheet=sheet,
        targets=target,
        maximize=maximize,
        minimize=minimize,
        require=require,
        feedstock=feedstock,
        fixed=shared.fixed_values(fixed),
        vary=vary,
        seed=seed,
    )
    shared.show(proposal, output, as_json)


def _show_first_samples(chosen: "pd.DataFrame", output: Path | None, as_json: bool) -> None:
    from stoker.write import write_table

    records, notes = chosen.to_dict("records"), chosen.attrs["notes"]
    if output:
        write_table(chosen, output)
    if as_json:
        print_json({"runs": records, "notes": notes})
    else:
        print_table(records, title="Samples that span the spectra, by Kennard-Stone")
    for remark in [*notes, *([f"Wrote {output}"] if output else [])]:
        note(remark)
