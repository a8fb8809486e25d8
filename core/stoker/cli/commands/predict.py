from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stoker.cli.options import ColumnOption, DataArgument, ReferenceOption, SheetOption, column_names
from stoker.cli.output import ForceOption, JsonOption, ModelArgument, note

if TYPE_CHECKING:
    import pandas as pd

_OUTPUT_HELP = "A .csv, .tsv, .xlsx or .parquet file. [default: CSV on standard output]"


def command(
    model: ModelArgument,
    data: DataArgument,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT_HELP)] = None,
    column: ColumnOption = None,
    sheet: SheetOption = None,
    reference: ReferenceOption = None,
    limits: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Give each row a class by these limits.")
    ] = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Predict each row of a file, with a 90% interval and a domain flag."""
    from stoker.model import load
    from stoker.model.columns import count_outcomes, units_and_bases
    from stoker.schema.prediction import predict_batch
    from stoker.write import check_table_path, refuse_overwrite, write_table

    check_table_path(output)
    refuse_overwrite(output, data, model, reference, limits)
    loaded = load(model)
    frame, remarks = predict_batch(loaded, data, sheet, column_names(column), reference=reference, limits=limits)
    if output or not as_json:
        write_table(frame, output)
    if as_json:
        about = {"model": loaded.reference, **units_and_bases(loaded.targets)}
        _print_json(about | frame.attrs | {"remarks": remarks}, frame)

    outcomes = count_outcomes(loaded, frame)
    counts = {"left blank": outcomes["no_prediction"], "outside the model's domain": outcomes["out_of_domain"]}
    flagged = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    for remark in remarks:
        note(remark)
    labels = ", ".join(target.label for target in loaded.targets)
    rows_read = f"{len(frame):,} row{'s' * (len(frame) != 1)}"
    note(f"{loaded.reference} predicted {labels} for {rows_read}" + f": {flagged}; see the notes" * bool(flagged) + ".")
    if limits:
        from stoker.schema.grades import lot_summary

        note(lot_summary(frame.attrs["lot"]))
    if output:
        note(f"Wrote {output}.")


def _print_json(about: dict[str, Any], frame: "pd.DataFrame") -> None:
    """As `output.print_json`, which would take ten times as long for a large table."""
    from pydantic_core import to_json

    columns = []
    for _, cells in frame.items():
        values = cells.astype(object).where(cells.notna(), None).tolist()
        is_plain = cells.dtype.kind in "fiub" or cells.dtype == "str"
        columns.append(values if is_plain else [v if isinstance(v, float | int | None) else str(v) for v in values])
    names = list(frame)
    rows = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    print(to_json(about | {"predictions": rows}, indent=2, inf_nan_mode="null", fallback=lambda v: v.tolist()).decode())
