"""`stoker adjust`."""

from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.options import DataArgument, ReferenceOption, SheetOption
from stoker.cli.output import ForceOption, JsonOption, ModelArgument, note, print_json, print_table, say


def command(
    context: typer.Context,
    model: ModelArgument,
    data: DataArgument,
    method: Annotated[str, typer.Option(help="auto, bias, slope (with a bias) or pds.")] = "auto",
    primary: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same samples' spectra from the first instrument.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep only this target. Repeat for more.")
    ] = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
    name: Annotated[str | None, typer.Option(help="Register under this name. Default: the model's own.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also save it as this .stoker file.")] = None,
    register: Annotated[bool, typer.Option(help="Whether to register it as a new version.")] = True,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Adjust a model to your plant, from one run on; or to an aged lamp or a second instrument."""
    from stoker.cli.head_start import head_start

    if register:
        head_start(context)
    from stoker.maintenance.adjustment import adjust
    from stoker.model import is_model_file
    from stoker.runtime import StokerError
    from stoker.write import refuse_overwrite

    refuse_overwrite(output, model, data, primary, reference)
    if output and not is_model_file(str(output)):
        raise StokerError(f"A model's file ends in .stoker, and {output} does not. Rename it.")
    keywords = {"primary": primary, "targets": target, "sheet": sheet, "reference": reference}
    done = adjust(model, data, method=method, name=name, register=register, **keywords)  # type: ignore[arg-type]
    if output:
        done.model.save(output)
    record = done.model.record
    facts = {key: record["adjustment"][key] for key in ("parent", "method", "samples", "corrections")}
    if json:
        results = {"scores": record["scores"], "notes": done.notes}
        print_json({"name": done.name, "version": done.version, **facts, **results})
        return

    say(f"Adjusted {facts['parent']} on {facts['samples']} sample{'s' * (facts['samples'] != 1)}, by {done.method}.\n")
    print_table(record["adjustment"]["corrections"], title="Corrections, and their RMSE on held-out samples")
    print_table(record["scores"], ["target", "n", "rmse", "r2", "bias", "coverage", "width", "unit", "basis"], "Scores")
    for text in done.notes:
        note(text)
    if output:
        say(f"Saved as {output}.")
    if done.version:
        say(f"Registered {done.model.reference}. Put it in service with: stoker promote {done.model.reference}")
