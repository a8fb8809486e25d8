"""Bringing a table's analyses and ratios each onto one basis, where that can be done with certainty.

A feedstock's analysis becomes dry by its header if moisture or ash is among the inputs on every row. A row is taken to
be as received if it needs its moisture (3% or more) to reach 100% within 0.3 points. It is taken to be dry ash-free if
its proximate parts reach 100% without the ash (3% or more), 95% of the table's rows close on some basis, and no row's
two analyses disagree. Otherwise it stays, with a finding, since a part taken by difference gives the same sum. A
heating value has no sum, and is converted by its header only.

Dry is as received ÷ (1 − moisture), and dry ash-free × (1 − dry ash). Under a header `ar` or `ad`, the sum shows
whether the elements include the moisture's, which is then taken out. Where atomic and mass ratios are mixed, the fewer
rows are converted.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from stoker.read.findings import listed, row_list
from stoker.runtime import bases
from stoker.runtime.bases import ATOMIC_RATIO, DRY, MASS_RATIO
from stoker.runtime.parts import Array
from stoker.schema.measures import Measure, matrix_of
from stoker.schema.remarks import Remarks

_PLAINLY_ATOMIC = 1.5
_NEAR, _MARGIN, _ASH_FREE = 0.08, 0.02, 0.005
"""As shares of 1: how far from 100% any sum may lie, how far past the usual sums, and how near a closed one is."""


def dry_inputs(inputs: Sequence[Measure], rows: Array, remarks: Remarks) -> None:
    """Convert the feedstock's analyses to dry, by their headers and then row by row by their sums.

    Only the model's own inputs are consulted, so that it can do the same to the rows that it predicts.
    """
    columns = [measure.column for measure in inputs]
    given, stated = matrix_of(inputs, len(rows)), [column.basis for column in columns]
    fuel, included = bases.fuel_of(columns, given, stated), bases.exclude_moisture(columns, given, stated)
    done: dict[tuple[str, bool], list[str]] = {}
    for measure, values in zip(inputs, given.T, strict=True):
        basis = measure.column.basis
        if measure.quantity.basis == DRY != basis and measure.column.role == "feedstock":
            factor = bases.basis_factor(basis, DRY, fuel)
            possible = factor is not None and not np.isnan(factor[np.isfinite(measure.values)]).any()
            done.setdefault((basis, possible), []).append(measure.called)
            if factor is not None and possible:
                measure.values = values * factor
                measure.change(basis=DRY, header_basis=basis)
            else:
                measure.change(water_share=0.0)
    for (basis, possible), names in done.items():
        fate = "converted to dry" if possible else "kept so, since not every row has the moisture or ash to convert it"
        remarks.note(f"{listed(names, 10)}: given {basis}, and {fate}.")
    if included.any() and (watery := [measure.called for measure in inputs if measure.column.water_share]):
        message = f"By their sums, {listed(watery)} include the moisture's share in {row_list(rows[included])}."
        remarks.note(f"{message} It was taken out before they were converted.", rows[included])

    x = matrix_of(inputs, len(rows))
    if (sums := bases.Sums([measure.column for measure in inputs], x)).possible:
        inputs[sums.parts["ash"][0]].change(trusts_sums=sums.trustworthy())
    for basis, found in bases.dry_by_sums([measure.column for measure in inputs], x).items():
        message = f"The analyses of {row_list(rows[found])} sum to 100% {basis}, and were converted to dry."
        remarks.note(f"{message} A heating value has no sum to tell by, and is left as it is.", rows[found])
    for measure, values in zip(inputs, x.T, strict=True):
        measure.values = values


def keep_sum_spans(inputs: Sequence[Measure], count: int) -> None:
    """Store the sums at which each analysis is in the domain: near 100%, or as is usual in the table.

    A table may be dry ash-free beside a dry ash, or lack an element. Its few rows that close on no basis widen nothing.
    """
    sums = bases.analysis_sums([measure.column for measure in inputs], matrix_of(inputs, count))
    for j, (_, total, ash) in sums.items():
        whole = total + np.nan_to_num(ash)
        if np.isfinite(whole).any():
            usual = np.array([*np.nanquantile(whole, (0.1, 0.75)), *whole[np.abs(total - 1) <= _ASH_FREE]])
            low, high = min(usual.min() - _MARGIN, 1 - _NEAR), max(usual.max() + _MARGIN, 1 + _NEAR)
            inputs[j].change(sum_span=[float(low), float(high)])


def level_ratios(ratios: Sequence[tuple[Measure, float, float]], rows: Array, wanted: Mapping[str, str] = {}) -> None:
    """Tell atomic ratios from mass ratios, and convert the fewer rows. Each comes with its factor and usual top.

    Only a ratio with a large factor shows its basis. The others are taken to follow it in the same row.
    """
    atomic, by_mass = np.zeros((2, len(rows)), dtype=bool)
    telling = [(measure, top) for measure, factor, top in ratios if factor > 2 * _PLAINLY_ATOMIC]
    for measure, top in telling:
        atomic |= measure.values > _PLAINLY_ATOMIC * top
        by_mass |= measure.values <= top
    going_by = f", going by the size of {listed(measure.called for measure, _ in telling)}" * bool(telling)
    commoner = ATOMIC_RATIO if atomic.sum() > by_mass.sum() else MASS_RATIO
    for measure, factor, _ in ratios:
        given = measure.stated or commoner
        basis = wanted.get(measure.column.name) or given
        if measure.stated and not (atomic.any() and by_mass.any()):
            is_atomic = np.full(len(rows), given == ATOMIC_RATIO)
        else:
            is_atomic = ~by_mass if given == ATOMIC_RATIO else atomic
        changed = (is_atomic != (basis == ATOMIC_RATIO)) & np.isfinite(measure.values)
        measure.values = measure.values * np.where(changed, factor if basis == ATOMIC_RATIO else 1 / factor, 1.0)
        measure.change(basis=basis, to_declared=[1 / factor if basis == ATOMIC_RATIO else 1.0, 0.0])
        if changed.any():
            other = MASS_RATIO if basis == ATOMIC_RATIO else ATOMIC_RATIO
            holds = f"{measure.called} holds {other}s in {row_list(rows[changed])}{going_by}"
            measure.remarks.note(f"{holds}; they were converted to {basis}s.", rows[changed])
        elif not measure.stated and not (atomic | by_mass).any():
            stating = measure.stating("atomic")
            measure.remarks.note(f"{measure.called} is read as a mass ratio. If it is atomic, add {stating}.")
        elif not measure.stated and basis == ATOMIC_RATIO:
            measure.remarks.note(f"{measure.called} is an atomic ratio{going_by}, and so are its predictions.")
