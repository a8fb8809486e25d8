"""What the commands `optimize` and `suggest` share. Light to import."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stoker.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from stoker.decisions.proposals import Proposal

Texts = list[str] | None
MaximizeOption = Annotated[
    Texts,
    typer.Option("--maximize", "--maximise", metavar="GOAL", help="A target, a setting or a formula. Repeatable."),
]
MinimizeOption = Annotated[Texts, typer.Option("--minimize", "--minimise", metavar="GOAL", help="As --maximize.")]
RequireOption = Annotated[
    Texts, typer.Option("--require", metavar="CONSTRAINT", help='Such as "TARGET >= 22", in quotes. Repeatable.')
]
FeedstockOption = Annotated[
    str | None,
    typer.Option(metavar="NAME|FILE", help="A training feedstock's name, or a file with a row for each feedstock."),
]
SetOption = Annotated[Texts, typer.Option("--set", metavar="NAME=VALUE", help="Hold an input at a value. Repeatable.")]
VaryOption = Annotated[
    Texts,
    typer.Option(
        "--vary",
        metavar="NAME[=LOW:HIGH|A,B,C]",
        help="Vary only the inputs so named. By default, all that the operator sets. Repeatable.",
    ),
]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Also write every input and prediction, as CSV or xlsx.")
]
SeedOption = Annotated[int, typer.Option(help="The same seed gives the same result.")]


def fixed_values(pairs: Texts) -> dict[str, str]:
    from stoker.runtime import StokerError

    for pair in pairs or ():
        if "=" not in pair:
            raise StokerError(f"--set {pair} has no value. Write it like --set NAME=10.")
    return {name: value for name, _, value in (pair.rpartition("=") for pair in pairs or ())}


def show(proposal: "Proposal", output: Path | None, as_json: bool) -> None:
    if output and len(proposal.table):
        proposal.save(output)
    if as_json:
        print_json(proposal.as_json())
    elif len(proposal.table):
        print_table(proposal.summary(), title=proposal.title)
    for remark in proposal.notes:
        note(remark)
    if output:
        note(f"Wrote {output}" if len(proposal.table) else f"{output} was not written.")
