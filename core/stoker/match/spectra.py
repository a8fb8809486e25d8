"""Parting a table into its spectra and its other columns."""

from dataclasses import replace

from stoker.match.choices import Choices
from stoker.read import Table, read_table
from stoker.runtime import StokerError
from stoker.runtime.parts import Array
from stoker.runtime.spectra import Spectrum, guess_signal, parse_axis


def split_spectra(table: Table, choices: Choices) -> tuple[Spectrum, Array, Table]:
    """The bands, the spectra as (rows, bands) with no gaps, and the other columns of the same rows."""
    found = parse_axis(table.frame.columns)
    if found is None:
        raise StokerError(f"{table.source} has no columns named by wavelength.")
    positions, axis = found
    x = table.frame.iloc[:, positions].to_numpy(float)
    rest = table.frame.drop(columns=table.frame.columns[positions])
    if choices.reference:
        rest = rest.merge(read_table(choices.reference).frame, how="left", on=choices.sample)
    return Spectrum.of(x, axis, guess_signal(x, table.frame.columns)), x, replace(table, frame=rest)
