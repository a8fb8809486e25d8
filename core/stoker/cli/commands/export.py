"""`stoker export`."""

from pathlib import Path
from typing import Annotated

import typer

from stoker.cli.output import ForceOption, JsonOption, ModelArgument, note, print_json, say


def command(
    model: ModelArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A .onnx, .xlsx, .txt or .tex file. Default: print the text.")
    ] = None,
    format: Annotated[str | None, typer.Option(help="onnx, xlsx, text or latex, if the suffix does not say.")] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Export only this target. Repeat for more.")
    ] = None,
    digits: Annotated[int | None, typer.Option(help="Round an equation's constants to so many digits.")] = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Export a model as ONNX, an Excel workbook with live formulas, or equations."""
    from stoker.exporters import export
    from stoker.runtime import StokerError

    if output is None and (format or "").lower() in ("onnx", "xlsx"):
        raise StokerError(f"The format {format} needs a file. Name one with -o.")
    done = export(model, output, format=format, targets=target, digits=digits)
    if json:
        facts = {name: getattr(done, name) for name in ("format", "path", "rows", "difference")}
        print_json(facts | ({} if output else {"text": done.text}))
        return
    if output is None:
        say(done.text.rstrip())
    wrote = f"Wrote {output}. " if output else ""
    note(f"{wrote}On {done.rows} rows it differs from the model by at most {done.difference:.1g} of a target's range.")
