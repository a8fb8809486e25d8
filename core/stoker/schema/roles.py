"""Giving each column its role: target, input, group, sample, time, or none."""

from dataclasses import replace

from stoker.declare.checks import OUTPUT_COLUMNS
from stoker.declare.process import Input, Process, Quantity, Target
from stoker.read.findings import listed, option, quoted
from stoker.runtime import StokerError
from stoker.runtime.formula import formula_names
from stoker.runtime.headers import key_of, readings
from stoker.schema.choices import Choices
from stoker.schema.filters import kept_rows
from stoker.schema.free_inputs import free_inputs, unfit
from stoker.schema.inputs import TableInputs
from stoker.schema.labels import feedstock_header, filled_down, ignoring, names_studies, sample_header, study_header
from stoker.schema.matching import keys_of, match_columns
from stoker.schema.meaning import Meaning, find_header, is_categorical, numbers_in
from stoker.schema.remarks import Remarks
from stoker.schema.suggestions import suggest_columns

_ENDS = ("_low", "_high", "_unit")


class Roles:
    """Each column's role. `group`, `sample` and `time` are headers; `inputs` and `targets` are names.

    `table` holds the rows that the user's filters keep, and `kept` is their mask in the file's table.
    """

    def __init__(self, process: Process, file: TableInputs, choices: Choices, remarks: Remarks) -> None:
        self.process, self.table, self.choices, self._file, self._remarks = process, file.table, choices, file, remarks
        self.matches = match_columns(process, self.table, choices, remarks)
        self._meanings, self._unused = self.matches.meanings, self.matches.unused
        self.group, self.sample, self.time = self._labels()
        if self.group:
            self.table = filled_down(self.table, self.group, remarks)
        self.kept = kept_rows(self.table, choices, self._meanings, remarks)
        self.table = self.table if self.kept.all() else self.table.take(self.kept)
        self._suggested = self._suggestions()
        self.targets = self._targets()
        self.inputs = self._inputs() if file.in_columns else []
        self._report_unused()

    def _labels(self) -> tuple[str | None, str | None, str | None]:
        """The headers of the group, the sample and the time: those that the user named, or else the usual ones."""
        table, choices, runs = self.table, self.choices, self._file.in_columns
        texts = {"--group": choices.group, "--sample": table.sample or choices.sample, "--time": choices.time}
        group, sample, time = (find_header(table, t, flag, self._meanings) if t else None for flag, t in texts.items())
        taken = {*self._meanings, *self._unused, group, sample, time, *filter(self._is_named, table.frame.columns)}
        inputs = [m.quantity for m in self._meanings.values() if isinstance(m.quantity, Input)]
        has_analysis = any(each.role == "feedstock" and not each.varies for each in inputs)
        group = group or study_header(table, taken, or_feedstock=runs and not has_analysis)
        return group, sample or (None if runs else sample_header(table, taken)), time

    def _is_named(self, header: str) -> bool:
        """Whether --target or --input names this header."""
        keys = (key_of(header), readings(header)[0].key)
        return any(key_of(text) in keys for text in (*self.choices.targets, *self.choices.inputs))

    def _unassigned(self) -> list[str]:
        taken = {*self._meanings, self.group, self.sample, self.time}
        return [header for header in self.table.frame.columns if header not in taken]

    def _found(self) -> set[str]:
        return {meaning.quantity.name for meaning in self._meanings.values()}

    def _suggestions(self) -> dict[str, str]:
        """By unrecognised header, the missing quantity that it may be."""
        found = self._found() | self.matches.undecided
        expected = [*self.process.inputs, *(target for target in self.process.targets if target.default)]
        missing = [each for each in expected if each.name not in found]
        unknown = (h for h in self._unassigned() if h not in self._unused and not self._is_named(h))
        return suggest_columns(self.table, [h for h in unknown if missing and not unfit(self.table, h)], missing)

    def _available(self, name: str, within: frozenset[str] = frozenset()) -> bool:
        """Whether the file has a quantity, or what its formula reads."""
        formula = next((target.formula for target in self.process.targets if target.name == name), "")
        if name in self._found() or not formula or name in within:
            return name in self._found()
        return all(self._available(operand, within | {name}) for operand in formula_names(formula))

    def _targets(self) -> list[str]:
        if self.choices.targets:
            names = list(dict.fromkeys(filter(None, map(self._named_target, self.choices.targets))))
        else:
            names = [each.name for each in self.process.targets if each.default and self._available(each.name)]
            if not names and not self.matches.undecided:
                self._ask_for_targets()
        for header, quantity in ((h, m.quantity) for h, m in self._meanings.items() if m.quantity.name in names):
            if is_categorical(quantity):
                raise StokerError(f"{header!r} holds categories, which cannot be predicted. Name another target.")
            if header in (self.group, self.sample, self.time):
                raise StokerError(f"{header!r} cannot be a target and also sort the rows. Name another column.")
            if isinstance(quantity, Input):
                self._remarks.warn(f"{header!r} is {quantity.name}, which is usually an input, and here a target.")
        return names

    def _named_target(self, text: str) -> str:
        """The name of the target that `text` asks for; empty if it is declared and the file lacks it."""
        declared = {key_of(target.name): target for target in self.process.targets}
        target = declared.get(key_of(text)) or declared.get(readings(text)[0].key)
        if target is None or (text in self.table.frame and text != target.name):
            return self._named(text, "--target")
        if self._available(target.name):
            return target.name
        if any(readings(header)[0].key == key_of(target.name) for header in self._unassigned()):
            return self._named(text, "--target")
        derived = f", nor {listed(sorted(formula_names(target.formula)))} to derive it from" if target.formula else ""
        self._remarks.refuse(f"No column is {target.name}{derived}. {self._remedy([target.name])}")
        return ""

    def _ask_for_targets(self) -> None:
        free = [*self._unassigned(), *(h for h, m in self._meanings.items() if type(m.quantity) is Quantity)]
        numeric = [h for h in free if self.table.frame[h].dtype.kind == "f" and not unfit(self.table, h)]
        expected = [target.name for target in self.process.targets if target.default]
        message = f"No column is one of {self.process.name}'s targets ({', '.join(expected)}). " if expected else ""
        if self.process.inputs:
            message += self._remedy(expected)
        elif numeric:
            message += f"Name what to predict, as in {option('--target', numeric[-1])}. "
            message += f"The columns of numbers are {quoted(numeric, 30)}."
        else:
            message += f"There is no column of numbers to predict. {self._file.adding_targets}."
        self._remarks.refuse(message)

    def _inputs(self) -> list[str]:
        if self.choices.inputs:
            names = list(dict.fromkeys(self._named(text, "--input") for text in self.choices.inputs))
            for name in set(names) & set(self.targets):
                raise StokerError(f"{name} is named as an input, and is a target. Name the targets with --target.")
            return names
        if not self.process.inputs:
            return self._free_inputs()
        found = self._found()
        required = [each.name for each in self.process.inputs if each.required]
        if lacking := [name for name in required if name not in found | self.matches.undecided]:
            fault = f"No column is {' or '.join(lacking)}, which {self.process.name} needs"
            self._remarks.refuse(f"{fault} unless --input names its inputs. {self._remedy(lacking)}")
        return [each.name for each in self.process.inputs if each.name in found and each.name not in self.targets]

    def _free_inputs(self) -> list[str]:
        targets = [header for header, meaning in self._meanings.items() if meaning.quantity.name in self.targets]
        taken = {*self._unused, self.group, self.sample, self.time}
        taken |= {header for header, meaning in self._meanings.items() if isinstance(meaning.quantity, Target)}
        # A feedstock's name, or a source's, says something about a row as well as grouping it.
        if self.group and not self.choices.group and not names_studies(self.group):
            taken.discard(self.group)
        headers, left_out = free_inputs(self.table, targets, taken, self._remarks)
        self._unused.update({header: why for header, why in left_out.items() if header != self.group})
        for header in left_out:
            self._meanings.pop(header, None)
        return [self._adopt(header, as_input=True) for header in headers]

    def _named(self, text: str, flag: str) -> str:
        header = find_header(self.table, text, flag, self._meanings)
        is_text = self.table.frame[header].dtype.kind != "f"
        if is_text and self.table.holds_dates(header):
            raise StokerError(f"{header!r} holds dates, which {flag} cannot use. Name it with --time.")
        if flag == "--target" and is_text and not (numbers_in(self.table, header) > -float("inf")).any():
            raise StokerError(f"{header!r} holds text, and only numbers can be predicted. Name another target.")
        return self._adopt(header, as_input=flag == "--input")

    def _adopt(self, header: str, *, as_input: bool) -> str:
        """The column's name. One that the process does not declare is named by its header, less the unit."""
        meaning = self._meanings.get(header) or Meaning.undeclared(self.table, header)
        if type(meaning.quantity) is Quantity:
            used = {m.quantity.name for h, m in self._meanings.items() if h != header}
            used |= {each.name for each in (*self.process.inputs, *self.process.targets)} | set(self.process.features)
            if not as_input:  # No two of a prediction's columns may share a name, whichever target is named first.
                longer = {name + end for name in used for end in _ENDS}
                used |= {*longer, *(name.removesuffix(end) for name in used for end in _ENDS), *OUTPUT_COLUMNS}
            name = next((each for each in (meaning.quantity.name, header) if each not in used), f"{header} (file)")
            labelled = as_input and self.table.frame[header].dtype.kind != "f"
            meaning = replace(meaning, quantity=Input(name, categorical=True) if labelled else Quantity(name))
        self._meanings[header] = meaning
        self._unused.pop(header, None)
        return meaning.quantity.name

    def _remedy(self, names: list[str]) -> str:
        if set(names) & set(self._suggested.values()):
            return _offer(self._suggested)
        unknown = [h for h in self._unassigned() if self.table.frame[h].dtype.kind == "f"]
        keys = set(map(key_of, names))
        declared = [each for each in (*self.process.inputs, *self.process.targets) if each.name in names]
        naming = {h for h in self._unused for way in readings(h) if any(way.key in keys_of(each) for each in declared)}
        reasons = "".join(f" {h!r}: {why}." for h, why in self._unused.items() if h in naming)
        for header in filter(None, (self.group, self.sample, self.time)):
            reasons += f" {header!r} sorts the rows, so it has no other role." * (readings(header)[0].key in keys)
        among = f" Not recognised: {quoted(unknown, 20)}." if unknown else ""
        return f"Add the column, or say which it is with --column HEADER={names[0]}.{reasons}{among}"

    def _report_unused(self) -> None:
        options = [option("--column", f"{header}={name}") for header, name in self._suggested.items()]
        if options and not any(each in problem for each in options for problem in self._remarks.problems):
            self._remarks.warn(f"Some headers were not recognised. {_offer(self._suggested)}")
        fixed = self.choices.inputs or not self._file.in_columns
        otherwise = "not named" if fixed else f"not a column of {self.process.name}"
        by_reason: dict[str, list[str]] = {}
        feedstock = feedstock_header(self.table)
        for header in self._unassigned():
            if self._warn_if_wanted(header):
                continue
            fault = "" if header in self._unused else unfit(self.table, header)
            why = self._unused.setdefault(header, fault or otherwise)
            # Ids, notes and the feedstock's name are expected beside a process's columns.
            expected = fault or why == "not named" or (why == otherwise and header == feedstock)
            if not expected or not (fixed or self.process.inputs):
                by_reason.setdefault(why, []).append(header)
        if spare := self._spare_targets():
            by_reason["trained only when --target names it"] = spare
        if by_reason:
            parts = ", ".join(f"{quoted(headers, 40)} ({why})" for why, headers in by_reason.items())
            self._remarks.note(f"Left out: {parts}. --column gives a column a meaning, and --input uses one as it is.")

    def _warn_if_wanted(self, header: str) -> bool:
        """Warn of a column that names a quantity which the model would have had, and now lacks."""
        quantity = self.matches.unfit.get(header)
        by_default = (
            not self.choices.targets and quantity.default if isinstance(quantity, Target) else not self.choices.inputs
        )
        if quantity is None or not by_default or quantity.name in self._found():
            return False
        remedy = f"Correct it, use it as it is with {option('--input', header)}, or add {ignoring(header)}."
        if isinstance(quantity, Target) or self.table.frame[header].dtype.kind != "f":
            remedy = f"Correct it, or add {ignoring(header)}."
        self._remarks.warn(f"{header!r} names {quantity.name}, but is left out, since {self._unused[header]}. {remedy}")
        return True

    def _spare_targets(self) -> list[str]:
        """The headers of declared targets that are neither trained nor read, where the user has named none."""
        used = {*self.targets, *self.inputs}
        for target in self.process.targets:
            if target.formula and target.name in self.targets:
                used |= formula_names(target.formula)
        spare = (m for m in self._meanings.values() if isinstance(m.quantity, Target) and m.quantity.name not in used)
        return [] if self.choices.targets else [meaning.header for meaning in spare]


def _offer(names: dict[str, str]) -> str:
    meant = " and ".join(f"{name} by {header!r}" for header, name in names.items())
    options = " ".join(option("--column", f"{header}={name}") for header, name in names.items())
    return f"Did you mean {meant}? Then add {options}"
