"""One basis for everything that is measured on a mixture: with its diluent, or free of it.

Leaving a diluent's share d out divides the fractions, and all else per volume, by 1 - d. It multiplies the volume
by 1 - d. The fractions' sum shows which basis a row is on.

The fewer rows follow the many, each by its own share of the diluent. Where they do not give it they count as gaps,
unless a header states the basis. If each kind is a quarter of the rows and none gives it, the table is refused.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stoker.declare.process import Process
from stoker.read.findings import listed, row_list
from stoker.runtime import Column, Predictor, StokerError
from stoker.runtime.bases import diluent_of, mixture_bases, solid_and_mixture
from stoker.runtime.parts import Array
from stoker.schema.labels import excluding
from stoker.schema.measures import Measure
from stoker.schema.remarks import Remarks

_UNDILUTED, _DILUTED, _SOME_DILUENT, _SLACK = 80.0, 65.0, 10.0, 10.0
"""Percentages: the other parts' sum without the diluent and with it, the diluent that matters, and unlisted parts."""
_PER_VOLUME = re.compile(r"/ ?(?:[NS]?m3|N?m?L|k?mol)$")


@dataclass(frozen=True)
class Mixture:
    """What a process declares of its mixture, as JSON values, so that a model can read later measurements."""

    formula: str
    """The diluent's; empty if there is no mixture."""
    fractions: Sequence[str]
    """The names of the other main parts."""
    powers: Mapping[str, int]
    """For the other quantities on the basis: 1 if it is per volume of the mixture, and -1 if it is that volume."""
    signs: Mapping[str, float | str]
    """Each input's `brings_diluent`."""

    @classmethod
    def of(cls, process: Process) -> Self:
        members = [each for each in process.targets if each.basis == mixture_bases(diluent_of(each.basis))[0]]
        formula = next((diluent_of(each.basis) for each in members), "")
        others = [each for each in members if each.name != formula.lower()]
        # A part that is trained only when named is a minor one, which the sums can do without.
        fractions = [each.name for each in others if each.unit == "%" and each.default]
        per_volume = {each.name: each.unit == "%" or _PER_VOLUME.search(each.unit) for each in others}
        powers = {name: 1 if found else -1 for name, found in per_volume.items() if name not in fractions}
        signs = {each.name: each.brings_diluent for each in process.inputs if each.brings_diluent is not None}
        return cls(formula, fractions, powers, signs)

    @classmethod
    def stored(cls, reading: Mapping[str, Any], columns: Sequence[Column]) -> Self:
        """From a model's record of its reading. In format 1 the `columns` on a mixture's basis are all fractions."""
        if "mixture" in reading:
            return cls(**reading["mixture"])
        members = {column.name: formula for column in columns if (formula := diluent_of(column.basis))}
        formula = next(iter(members.values()), "")
        return cls(formula, [name for name in members if name != formula.lower()], {}, {})

    @property
    def diluent(self) -> str:
        """The name of the diluent's own fraction."""
        return self.formula.lower()

    @property
    def names(self) -> list[str]:
        return [*self.fractions, self.diluent, *self.powers] if self.formula else []

    def brought(self, inputs: Sequence[Column], x: Array) -> Array:
        """For each run: 1 if it brings the diluent, 0 if not, and NaN if no input says."""
        brought = np.full(len(x), np.nan)
        given = {column.name: (column, values) for column, values in zip(inputs, x.T, strict=False)}
        for (column, values), sign in ((given[name], sign) for name, sign in self.signs.items() if name in given):
            if isinstance(sign, str):
                labels = column.categories or ()
                codes = [code for code, label in enumerate(labels) if sign.casefold() in label.casefold()]
                unsaid = np.isnan(values) | np.isin(
                    values, [k for k, each in enumerate(labels) if each == column.blank]
                )
                brought = np.where(unsaid | (not codes), brought, np.isin(values, codes))
            else:
                brought = (values * column.to_declared[0] + column.to_declared[1] >= sign).astype(float)
        return brought


class Sums:
    """What each row's fractions show. The masks `free`, `diluted` and `low` leave out the rows that show nothing."""

    def __init__(self, mixture: Mixture, measures: Mapping[str, Measure], brought: Array) -> None:
        given = [measures[name] for name in mixture.fractions if name in measures]
        self.stated = next(filter(None, map(_stated, given)), "")
        self.parts = [measure for measure in given if _stated(measure) in ("", self.stated)]
        self.complete = len(self.parts) == len(mixture.fractions)
        self.brought, self.own = brought, measures.get(mixture.diluent)
        self.diluent = diluent = self.own.declared if self.own else np.full(len(brought), np.nan)
        values = np.array([measure.declared for measure in self.parts]).reshape(-1, len(brought))
        self.total, least = values.sum(axis=0), np.nansum(values, axis=0)
        near = np.where(np.isnan(values).sum(axis=0) <= self.complete, least, np.nan)
        self.undiluted = least >= _UNDILUTED
        self.diluted = (diluent >= _SOME_DILUENT) & (near > 0) & (np.abs(near + diluent - 100) <= _SLACK)
        # A run without the diluent is on both bases at once. One that brings it and shows 0 has left it out.
        self.without = ((brought == 0) & ~(diluent > 0)) | ((diluent == 0) & (brought != 1))
        self.free = self.undiluted & ~self.diluted & ~self.without & ~((diluent > 0) & (diluent < _SOME_DILUENT))
        self.low = (self.total <= _DILUTED) & ~(diluent > 0) & self.complete & (bool(self.parts))

    def basis(self, with_it: str, without_it: str) -> str:
        """The basis of most rows; empty if nothing shows one."""
        counted, free = (self.diluted | self.low).sum(), self.free.sum()
        if counted > free or (self.own and not free):
            return with_it
        return without_it * bool(self.undiluted.any() and (self.complete or counted or self.undiluted.mean() > 0.5))


def level_mixture(
    mixture: Mixture, measures: Mapping[str, Measure], brought: Array, rows: Array, remarks: Remarks, wanted: str = ""
) -> str:
    """Bring the mixture's measures onto one basis, and return it: `wanted`, or else the headers' or most rows'.

    A row on the other basis is converted by its diluent. Where it gives none, its values become gaps.
    """
    members = [measures[name] for name in (*mixture.fractions, *mixture.powers) if name in measures]
    with_it, without_it = mixture_bases(mixture.formula)
    sums = Sums(mixture, measures, brought)
    if sums.own and (none := np.isnan(sums.diluent) & sums.without & sums.undiluted).any():
        sums.own.values = np.where(none, 0.0, sums.own.values)
        blank = f"{sums.own.called} is blank in {row_list(rows[none])}"
        remarks.note(f"{blank}. Those runs bring no {mixture.formula}, so it counts as 0.", rows[none])
    if not members:
        return with_it

    stated = sums.stated or next((_stated(m) for m in members if not sums.parts and _stated(m)), "")
    shown = sums.basis(with_it, without_it)
    given = stated or (shown if not wanted or (sums.free | sums.diluted | sums.low).any() else wanted)
    basis = wanted or given
    if not stated and not wanted and sums.parts:
        unknown = f"The sums cannot tell whether the mixture's fractions count {mixture.formula}. To record it, add "
        unknown += f"{members[0].stating(without_it)} or [{with_it}]."
        remarks.note(f"By their sums, the mixture's fractions are {given}." if given else unknown)

    if not wanted and sums.stated == without_it and not sums.diluted.any() and not sums.without.all():
        members = [measure for measure in members if not _is_open_amount(measure, mixture)]

    share = np.where(sums.without, 1.0, 1 - sums.diluent / 100)
    share[(share <= 0) | (sums.free & (sums.diluent == 0)) | sums.low] = np.nan
    is_free = (sums.free | (given == without_it)) & ~sums.diluted & ~sums.low
    # Where the sums dispute a stated basis and nothing can convert the row, the statement stands.
    disputed = np.isnan(share) & (is_free != (stated == without_it)) & (stated == basis != "")
    changed, lost = np.zeros((2, len(rows)), dtype=bool)
    touched = []
    for measure in members:
        own = _stated(measure)
        free = is_free if own in ("", given) else np.full(len(rows), own == without_it)
        other = (free != (basis == without_it)) & np.isfinite(measure.values) & ~disputed & (share != 1) & bool(basis)
        power = mixture.powers.get(measure.column.name, 1) * (-1 if basis == without_it else 1)
        measure.values = np.where(other, measure.values * share**power, measure.values)
        changed, lost = changed | (other & np.isfinite(share)), lost | (other & np.isnan(share))
        touched += [measure.called] * bool(other.any())
        solid, _ = solid_and_mixture(measure.column.basis)
        measure.change(basis=", ".join(filter(None, (solid, basis or own))))
        if basis and own not in ("", basis):
            measure.change(header_basis=own)
    if sums.own and basis == with_it:
        sums.own.values = np.where(lost & sums.free, np.nan, sums.own.values)

    if len(found := rows[changed]):
        converted = f"The mixture in {row_list(found)} was converted by its {mixture.formula} to the basis {basis!r}"
        remarks.note(f"{converted}: {listed(touched, 10)}.", found)
    if (odd := lost | disputed).any():
        _report_other_basis(sums, members[0], basis, odd, bool(lost.any()), rows, remarks, asks=not (stated or wanted))
    _report_unclosed(sums, basis == without_it, odd, rows, remarks)
    return basis


def level_measured(
    model: Predictor,
    columns: Sequence[Column],
    measures: Mapping[str, Measure],
    x: Array,
    rows: Array,
    remarks: Remarks,
) -> None:
    """Bring a later file's `measures` of these `columns` onto the basis of a model's mixture. `x` holds its inputs."""
    mixture = Mixture.stored(model.record.get("reading", {}), columns)
    trained = [column for column in model.targets if column.name in mixture.names and diluent_of(column.basis)]
    if not any(column.name in measures for column in trained):
        return
    _, basis = solid_and_mixture(trained[0].basis)
    for column in (column for column in trained if column.name in measures):
        stated = measures[column.name].stated
        (solid, own), wanted = solid_and_mixture(stated), solid_and_mixture(column.basis)[0]
        if (wanted and solid not in ("", wanted)) or (own not in ("", basis) and mixture.diluent not in measures):
            raise StokerError(f"The data gives {column.name} as {stated}. Convert it to the model's, {column.basis}.")
    on_basis = {name: measure for name, measure in measures.items() if diluent_of(measure.column.basis)}
    level_mixture(mixture, on_basis, mixture.brought(model.inputs, x), rows, remarks, basis)


def without_diluent(mixture: Mixture, names: Collection[str], basis: str, remarks: Remarks) -> list[str]:
    """The targets' `names`, less the diluent's if the others are on the `basis` that has none."""
    if basis != mixture_bases(mixture.formula)[1] or mixture.diluent not in names:
        return list(names)
    remedy = f"Name it with --target to have the whole mixture {mixture_bases(mixture.formula)[0]}."
    remarks.note(f"{mixture.diluent} is not trained, since the mixture is {basis}. {remedy}")
    return [name for name in names if name != mixture.diluent]


def _stated(measure: Measure) -> str:
    return solid_and_mixture(measure.stated)[1]


def _is_open_amount(measure: Measure, mixture: Mixture) -> bool:
    """Authors who state that their fractions leave the diluent out often still count it in the amount of mixture."""
    if mixture.powers.get(measure.column.name) != -1 or _stated(measure):
        return False
    solid, _ = solid_and_mixture(measure.column.basis)
    measure.change(basis=solid)
    with_it, without_it = (", ".join(filter(None, (solid, each))) for each in mixture_bases(mixture.formula))
    silent = f"Unlike the fractions, {measure.called} does not say whether it counts {mixture.formula}."
    measure.remarks.note(f"{silent} To record it, add {measure.stating(with_it)} or [{without_it}].")
    return True


def _report_other_basis(
    sums: Sums, first: Measure, basis: str, odd: Array, lost: bool, rows: Array, remarks: Remarks, *, asks: bool
) -> None:
    formula, found = diluent_of(basis), rows[odd]
    (other,) = set(mixture_bases(formula)) - {basis}
    message = f"The mixture in {row_list(found)} is given {other}, and has no {formula} to convert it by."
    if (sums.free | sums.low)[odd].all() and np.isfinite(sums.total[odd]).any():
        message = f"The fractions in {row_list(found)} sum to {np.nanmedian(sums.total[odd]):.0f}%, as if they were "
        message += f"{other}, and have no {formula} to convert them by."
    correcting = f"If so, correct them or add {excluding(found)}."
    stating = f" If all rows are {basis}, say so: {first.stating(basis)}."
    if asks and min((sums.low & (sums.brought == 1)).mean(), (sums.free & (sums.brought == 1)).mean()) >= 0.25:
        remarks.refuse(f"{message} {correcting}{stating}")
    elif not lost:
        remarks.warn(f"{message} {correcting}", found)
    else:
        keeping = f" To use them and convert the others, add {first.stating(other)}."
        keeping *= bool(asks and sums.diluted.any() and sums.free[odd].all())
        remarks.warn(f"{message} All that is measured on it there counts as a gap.{keeping}{stating * asks}", found)


def _report_unclosed(sums: Sums, is_free: bool, odd: Array, rows: Array, remarks: Remarks) -> None:
    whole = np.where(np.isnan(sums.diluent) | sums.free, sums.total, sums.total + sums.diluent)
    short = (whole < 100 - _SLACK) & sums.complete & (np.isfinite(sums.diluent) | is_free)
    if len(found := rows[unclosed := ((whole > 103) | short) & ~odd]):
        span = f"{whole[unclosed].min():.0f} to {whole[unclosed].max():.0f}%"
        remarks.note(f"The mixture's fractions in {row_list(found)} do not close: they sum to {span}.", found)
