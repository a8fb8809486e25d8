"""Which of a process's declared sums and formulas a model obeys, judging by its data.

A formula in `at_least` is taken as an equality if 90% of the rows meet it within 5%. Totals reach 100% if 90% of the
rows do, within a point. If most rows break a rule, or the median row misses a formula by over 3%, a unit or a basis is
probably wrong. The model then ignores that rule, and a note says so.

A target with a direction is not moved to meet a sum or a formula, if another can give way. In a formula, that is an
operand with no direction, in which the formula is linear.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import combinations

import numpy as np

from stoker.declare.process import Process, Target
from stoker.runtime.columns import Column
from stoker.runtime.formula import evaluate, formula_names
from stoker.runtime.identities import Identity, Total, declared_inputs, in_declared_unit
from stoker.runtime.parts import Array

_TOLERANCE = 1.0
_NEARLY_ALL, _LEAST_ROWS = 0.9, 5
_AT_ODDS, _SYSTEMATIC = 0.05, 0.03
"""Shares of a formula's value: what one row may miss it by, and what the median row may."""


class Identities:
    """The sums and formulas that tie the trained targets. One that most rows break is left out, with a note."""

    def __init__(
        self,
        process: Process,
        inputs: Sequence[Column],
        targets: Sequence[Column],
        x: Array,
        y: Array,
        constants: Sequence[Column] = (),
    ) -> None:
        self._process, self._targets, self._y, self._names = process, targets, y, [column.name for column in targets]
        self._declared = {target.name: target for target in process.targets if target.name in self._names}
        self._directed = {name for name, target in self._declared.items() if target.falls_with or target.rises_with}
        self._constants = {c.name: in_declared_unit(c, c.span[0]) for c in constants if c.categories is None}
        self._values = declared_inputs(inputs, x.T) | declared_inputs(targets, y.T) | self._constants
        self.notes: list[str] = []
        self._tied: set[str] = set()
        """The targets that an earlier sum or formula has settled, which a later one must not move."""
        self._sums = list(self._find_sums())
        self._formulas = list(self._find_formulas())

    def fitted(self, rows: Array) -> list[Total | Identity]:
        """In the order in which they apply. A sum's correction is shared by each target's variance on these rows."""
        totals = []
        for targets, at_most in self._sums:
            shares = np.ma.masked_invalid(self._y[np.ix_(rows, targets)]).var(axis=0).filled(0.0) + 1e-100
            free = np.array([self._names[t] not in self._directed for t in targets])
            shares = shares * free if free.any() else shares
            total = 100 / self._targets[targets[0]].to_declared[0]
            totals.append(Total(targets, total, shares / shares.sum(), at_most))
        return [*totals, *self._formulas]

    def _find_sums(self) -> Iterator[tuple[Array, bool]]:
        """Each total's targets, or all but one, if they reach 100% in the data. Otherwise they only stay under it."""
        for total in self._process.totals:
            names = [name for name in total if name in self._names]
            subsets = [s for size in (0, 1) for s in combinations(names, max(len(names) - size, 2))]
            subsets = [s for s in subsets if not self._tied.intersection(s) and self._share_a_unit(s)]
            closed = next((subset for subset in subsets if _nearly_all(np.abs(self._excess(subset)), _TOLERANCE)), None)
            if parts := closed or (names if tuple(names) in subsets and self._stays_under(names) else None):
                self._tied.update(parts)
                yield np.array([self._names.index(name) for name in parts]), not closed

    def _share_a_unit(self, names: tuple[str, ...]) -> bool:
        return len({self._targets[self._names.index(name)].to_declared[0] for name in names}) == 1

    def _excess(self, names: Sequence[str]) -> Array:
        """By how much each complete row's sum passes 100%."""
        sums = np.sum([self._values[name] for name in names], axis=0) - 100
        return np.asarray(sums[~np.isnan(sums)])

    def _stays_under(self, names: list[str]) -> bool:
        if len({self._targets[self._names.index(name)].basis for name in names}) > 1:
            return False
        over = self._excess(names) > _TOLERANCE
        return self._obeyed(f"{' + '.join(names)} is over 100%", over, 2 * over.sum() <= len(over))

    def _find_formulas(self) -> Iterator[Identity]:
        reads = {
            n: formula_names(f) for n, target in self._declared.items() if (f := target.formula or target.at_least)
        }
        for name in TopologicalSorter({name: sorted(read) for name, read in reads.items()}).static_order():
            if name not in reads or not reads[name] <= self._values.keys():
                continue
            if identity := self._identity(self._declared[name], reads[name]):
                self._tied.update(self._names[t] for t in identity.targets)
                yield identity

    def _identity(self, target: Target, reads: frozenset[str]) -> Identity | None:
        name, formula, operands = target.name, target.formula or target.at_least, sorted(reads & set(self._names))
        expected = evaluate(formula, self._values)
        with np.errstate(all="ignore"):
            misses = (self._values[name] - expected) / np.abs(expected)
        if not len(misses := misses[np.isfinite(misses)]):
            return None  # No row shows that the columns are on one basis.
        equal = _nearly_all(np.abs(misses), _AT_ODDS) and abs(np.median(misses)) <= _SYSTEMATIC
        at_least = bool(target.at_least and not equal)
        misses = np.minimum(misses, 0.0) if at_least else misses
        sound = abs(np.median(misses)) <= _SYSTEMATIC and np.median(np.abs(misses)) <= _AT_ODDS
        fault = f"{name} is more than {_AT_ODDS:.0%} {'under' if at_least else 'from'} {formula}"
        if not self._obeyed(fault, np.abs(misses) > _AT_ODDS, bool(sound)):
            return None
        positions = np.array([self._names.index(each) for each in (name, *operands)])
        constants = {each: float(self._constants[each]) for each in sorted(reads) if each in self._constants}
        identity = Identity(positions, formula, constants, at_least)
        keeps_own, (low, high) = name in self._directed | self._tied, self._targets[positions[0]].bounds
        movable = (each for each in operands if each not in self._directed | self._tied)
        slack = next((each for each in movable if self._is_linear(formula, each)), "")
        if slack and (keeps_own or np.isfinite(high) or (np.isfinite(low) and low != 0)):
            return replace(identity, slack=slack, keeps_own=keeps_own)
        return identity

    def _is_linear(self, formula: str, name: str) -> bool:
        a, b, c = (evaluate(formula, self._values | {name: self._values[name] + step}) for step in (0.0, 1.0, 2.0))
        return not (np.abs(a + c - 2 * b) > 1e-9 * np.abs(c)).any()

    def _obeyed(self, fault: str, broken: Array, sound: bool) -> bool:
        """Say what the model does about rows that break a rule, and return `sound`."""
        where = f"{fault} in {broken.sum()} of {len(broken)} rows"
        if not sound:
            self.notes.append(f"{where}, and most rows miss the rule, so the model ignores it. Check units and bases.")
        elif broken.any():
            self.notes.append(f"{where}. The model keeps to the rule, so those rows add to its error. Check them.")
        return sound


def _nearly_all(misses: Array, tolerance: float) -> bool:
    return len(misses) >= _LEAST_ROWS and bool(np.mean(misses <= tolerance) >= _NEARLY_ALL)
