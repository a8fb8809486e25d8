"""Splitting a header into a name, a unit and a basis."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache, partial
from typing import Any

from .bases import AIR_DRIED, AS_RECEIVED, ATOMIC_RATIO, DRY, DRY_ASH_FREE, MASS_RATIO, diluent_of, mixture_bases
from .units import KIND, PERCENT, common_unit, dimension, plain_text

_LONGEST = 300
# In the order in which they are tried: the phrase, then the short forms that count only behind a name.
_BASES = {
    DRY_ASH_FREE: (r"dry[\s_,&-]*(?:and )?ash[\s_-]*free", r"d\.?a\.?f|maf"),
    AIR_DRIED: (r"air[\s_-]*dr(?:y|ied)", r"a\.?d\.?b?"),
    AS_RECEIVED: (r"as[\s_-]*received|wet", r"a\.?r|w\.?b"),
    DRY: (r"dry(?:[\s_](?:matter|weight))?|moisture[\s_-]*free", r"d\.?b|dm|dw"),
    ATOMIC_RATIO: (r"(?:atomic|molar)(?:[\s_]ratio)?", ""),
    MASS_RATIO: (r"(?:mass|weight)[\s_]ratio", ""),
}
_BRACKET = re.compile(r"\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_PART_OF_UNIT = re.compile(rf"(?<=%) ?\(({KIND})\)|(?:(?<=bar)|(?<=psi)|(?<=[kM]Pa)) ?\(([ag])\)", re.I)
"""A bracket that is no unit of its own, as in `% (w/w)` and `bar(g)`."""
_BEFORE_UNIT = re.compile(r"(?:[\s_,;:|/]|(?<=\s)[-–]|[-–](?=[^\d%]))+(?:in\s)?|(?=°)")
_PERCENT = re.compile(PERCENT, re.I)
_PADDING = re.compile(r"^(?:vol|mol|wt|percent)|(?:content|concentration|conc|fraction|ratio|percent|value|vol|wt)$")
_MEASURES = {
    "temperature": r"^[Δd]?T(?![a-z])|(?i:temp)",
    "time": r"^t$|(?i:time|duration)",
    "pressure": r"^[pP]$|(?i:press)",
    "mass": r"^m$|(?i:mass|weight)",
}
_NO_WORDS = ("kg", "mm", "cm", "kpa", "mpa", "mbar", "bar", "psi", "rpm", "hz", "kw", "kwh", "kj", "ppm", "pct", "hr")
_EDGES = " ,;:_-/|–"


@dataclass(frozen=True)
class Header:
    """One way to read a header."""

    name: str
    """The header less its unit."""
    key: str
    unit: str = ""
    bases: tuple[str, ...] = ()
    alias: str = ""
    """The key of a bracket that must mean the same as the name, as in "Pressure (P)"."""


def key_of(name: str) -> str:
    """What is left of a name without case, spacing and punctuation. `A/B` and `a_b` agree, and `AB` differs."""
    words = re.findall(r"[^\W_]+|[/:]", unicodedata.normalize("NFKC", name).casefold())
    words = ["/" if word in (":", "to") and 0 < i < len(words) - 1 else word for i, word in enumerate(words)]
    if len(words) == 2 and all(len(word) == 1 and word.isalpha() for word in words):
        return "/".join(words)
    return "".join(word for word in words if word not in ("of", ":") or len(words) == 1)


def diluent_names(columns: Iterable[Any]) -> tuple[str, ...]:
    """The diluent in the bases of these columns or quantities: its formula, then its spellings. Empty if none."""
    by_name = {column.name: column for column in columns}
    formula = next(filter(None, (diluent_of(column.basis) for column in by_name.values())), "")
    own = by_name.get(formula.lower())
    return (formula, "inert", *(own.spellings if own else ())) if formula else ()


@lru_cache(maxsize=32768)
def readings(header: str, diluent: tuple[str, ...] = ()) -> tuple[Header, ...]:
    """The ways to read a header, the plainest first. In `temp_C` the C is a unit, and in `feed_C` it is not.

    `diluent` is from `diluent_names`. Without it, the formula of any two-atom gas can be a diluent.
    """
    if len(header) > _LONGEST:
        return (Header(header, key_of(header)),)
    text = _PART_OF_UNIT.sub(lambda found: found[1] or found[2], plain_text(header))
    read = partial(_read, diluent=diluent)
    first = read(text)
    found = [first]
    for bracket in _BRACKET.finditer(text):
        if "%" not in bracket[0] and key_of(bracket[0]):
            before, after = text[: bracket.start()], text[bracket.end() :]
            found.append(read(f"{before} {bracket[0][1:-1]} {after}"))
            found.append(replace(read(f"{before} {after}"), alias=key_of(bracket[0])))
    if not first.unit:
        for name, unit, certain in _trailing_units(_without_bases(first.name, diluent)[0]):
            found.insert(0 if certain else len(found), Header(name, key_of(name), unit, first.bases))
    found += [replace(each, key=_PADDING.sub("", each.key)) for each in found]
    return tuple(dict.fromkeys(each for each in found if each.key)) or (Header(text, text),)


def nearest(text: str, known: Iterable[str], cutoff: float = 0.75) -> str:
    """The one of `known` that is spelt most like `text`, or begins like it; empty if there is none."""
    wanted, by_key = readings(text)[0].key, {readings(each)[0].key: each for each in known}
    begun = [key for key in by_key if min(len(key), len(wanted)) >= 3 and key[: len(wanted)] == wanted[: len(key)]]
    return next((by_key[key] for key in get_close_matches(wanted, by_key, 1, cutoff) or begun), "")


def did_you_mean(text: str, known: Iterable[str]) -> str:
    """A sentence, led by a space, that offers the nearest of `known`; empty if none is near."""
    return f" Did you mean {near!r}?" if (near := nearest(text, known, 0.6)) else ""


def likely_unit(header: str) -> str:
    """The unit of a header that no process explains: a certain one, or the end of `time_h` or `size_mm`."""
    first, *others = readings(header)
    ends = (each for each in others if each.unit and not each.alias and each.name != first.name)
    likely = (e.unit for e in ends if _measures(e.name, e.unit) or e.unit.casefold() in _NO_WORDS)
    return first.unit or next(likely, "")


def bare_name(header: str) -> str:
    """A header less its unit and its bases."""
    return _without_bases(readings(header)[0].name, ())[0]


def words_of(name: str) -> list[str]:
    """The words of a name, in small letters: `feedHHV_max` has three."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).casefold())


def misspells(header: str, spelling: str) -> bool:
    """Whether a header is `spelling` with a slip in one long word. One letter makes a short word another: LHV, HHV."""
    key, words = readings(header)[0].key, words_of(readings(spelling)[0].name)
    typed_words = words_of(readings(header)[0].name)
    for i, word in enumerate(words):
        before, after = "".join(words[:i]), "".join(words[i + 1 :])
        typed = key[len(before) : len(key) - len(after)]
        if key != before + typed + after or typed == word or typed[:1] != word[0] or not (typed + word).isalpha():
            continue
        if len(typed_words) > 1 and typed not in typed_words:
            continue
        doubled = len(word) > 2 and any(typed == word[: k + 1] + word[k:] for k in range(len(word)))
        shortened = [{text[:k] + text[k + 1 :] for k in range(len(text) + 1)} for text in (typed, word)]
        one_slip = len(word) > 4 and not shortened[0].isdisjoint(shortened[1])
        if doubled or one_slip or (len(word) > 8 and SequenceMatcher(None, typed, word).ratio() >= 0.85):
            return True
    return False


def _read(text: str, diluent: tuple[str, ...]) -> Header:
    units: list[str] = []
    bases: list[str] = []

    def take_bracket(is_unit: Callable[[str], object], bracket: re.Match[str]) -> str:
        inside, stated = _without_bases(" " + bracket[0][1:-1], diluent)
        inside = re.sub(r"^in (?=\S)|\(\s*\)", "", inside).strip(_EDGES[:4])
        if inside and (units or not (bracket[0][0] == "[" or is_unit(inside))):
            return bracket[0]
        units.extend([inside] if inside else [])
        bases.extend(stated)
        return " "

    name = text
    for is_unit in (common_unit, partial(_could_be_unit, header=text)):
        name = _BRACKET.sub(partial(take_bracket, is_unit), name)
    if not units and _PERCENT.search(name) and key_of(_PERCENT.sub(" ", name)):
        name, units = _PERCENT.sub(" ", re.sub(rf"(?i)(?<=\S) in (?={PERCENT})", " ", name)), ["%"]
    name = " ".join(name.split()).strip(_EDGES) or text
    bare, stated = _without_bases(name, diluent)
    return Header(name, key_of(bare or name), "".join(units), (*bases, *(stated if bare else ())))


def _without_bases(text: str, diluent: tuple[str, ...]) -> tuple[str, list[str]]:
    stated = []
    diluent = diluent or tuple(re.findall(r"(?<![A-Z])[A-Z]2", text.upper().partition("FREE")[0])[-1:])
    for basis, pattern in _basis_patterns(diluent).items():
        text, count = pattern.subn(" ", text)
        stated += [basis] * bool(count)
    return text.strip(_EDGES), sorted(stated, key=lambda basis: basis not in _BASES)


@lru_cache(maxsize=64)
def _basis_patterns(diluent: tuple[str, ...]) -> dict[str, re.Pattern[str]]:
    phrases = {}
    if diluent:  # First, since a formula such as Ar can also be a short form.
        (diluted, free), names = mixture_bases(diluent[0]), f"(?:{'|'.join(map(re.escape, diluent))})"
        phrases[free] = rf"{names}[\s_-]*free|(?:without|excl\.?) {names}"
        phrases[diluted] = rf"(?:with|incl\.?|including) {names}"
    phrases |= {basis: phrase + f"|(?<=.)(?:{short})" * bool(short) for basis, (phrase, short) in _BASES.items()}
    ending = r"\.?(?:[\s_]basis)?(?![a-z0-9])"
    return {basis: re.compile(rf"(?<![a-z0-9])(?:{phrase}){ending}", re.I) for basis, phrase in phrases.items()}


def _could_be_unit(text: str, header: str) -> bool:
    if text == "torr":  # In `HHV (torr)` it means torrefied.
        return bool(re.search(r"^[pP](?![a-z])|(?i:press|vacuum|draught|draft)", header))
    return bool(re.search("[/%°]", text) or (len(text) <= 4 and text != text.lower()))


def _measures(name: str, unit: str) -> bool:
    """Whether a name says what the unit measures, as `bed temp` does for K."""
    words = _MEASURES.get(dimension(common_unit(unit))) if common_unit(unit) else None
    return bool(words and re.search(words, name))


def _trailing_units(name: str) -> list[tuple[str, str, bool]]:
    """The name and the common unit at its end, if any, as in `HHV_MJ_kg` or `T/K`; and whether that is certain."""
    for cut in _BEFORE_UNIT.finditer(name):
        head, tail = name[: cut.start()], name[cut.end() :]
        unit = tail if common_unit(tail) else re.sub("_(?:per_)?", "/", tail)
        if head and common_unit(unit):
            # In `time_min` the end may be a word, in `Ca / Mg` a chemical symbol, and in `cost/kg` a divisor.
            is_doubtful = len(unit) == 1 or re.fullmatch("[A-Z][a-z]", unit) or " " not in cut[0]
            set_apart = re.search(r"[,;:|/]|\sin\s|\s[-–]\s", cut[0]) and (_measures(head, unit) or not is_doubtful)
            plain = re.search(r"[/°]|^deg|-[13]$", unit, re.I) and not head.lower().endswith(" to")
            return [(head, unit, bool(set_apart or plain))]
    return []
