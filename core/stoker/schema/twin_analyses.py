"""Finding the product's analyses in any table by their twins, the feedstock's: `Ci` and `Co`, or `C` and `C_C`."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, permutations

import numpy as np

from stoker import fuels
from stoker.runtime.headers import bare_name, readings
from stoker.runtime.parts import Array
from stoker.runtime.units import conversion
from stoker.schema.feed_or_product import origin_by_values

_WORDS = [
    (analysis.name, spelling if len(spelling) < 3 else f"(?i:{re.sub('[ _]', '[ _]?', spelling)})")
    for analysis in (*fuels.PROXIMATE, *fuels.ULTIMATE, *fuels.STRUCTURAL, fuels.FEEDSTOCK_HHV)
    for spelling in (*fuels.plain_spellings(analysis), *analysis.abbreviations)
]
_AFTER = re.compile(r"o|out(?:let)?|p|prod|f|fin(?:al)?|end|after|post|[bh]?c|ch|t|torr?|solid|residue")
"""The tags by which people mark what was measured after the run."""
_BEFORE = re.compile(r"i|in(?:let|itial)?|0|raw|feed(?:stock)?|before|pre|bio(?:mass)?")
_LONGEST_TAG, _MOST_TAGS, _MOST_SETTINGS = 12, 24, 30
_MOST_CHANGE = 8
"""How many times larger or smaller an analysis may become."""


def product_twins(numbers: Mapping[str, Array], targets: Sequence[str]) -> dict[str, str]:
    """By header, why a column is the product's analysis. `numbers` has the targets and candidates, in file order."""
    by_tag: dict[str, dict[str, list[str]]] = {}
    for header in numbers:
        for name, tag in _analyses_in(header):
            by_tag.setdefault(tag, {}).setdefault(name, []).append(header)  # It may be on several bases.
    found: dict[str, str] = {}
    for before, after in permutations(sorted(by_tag, key=lambda tag: -len(by_tag[tag]))[:_MOST_TAGS], 2):
        shared = [name for name in by_tag[after] if name in by_tag[before]]
        pairs = [(by_tag[before][name][0], header) for name in shared for header in by_tag[after][name]]
        twins = {late: early for early, late in pairs if _are_alike(numbers, early, late)}
        is_marked = len(twins) > 1 or _AFTER.fullmatch(after) or _BEFORE.fullmatch(before)
        if twins and is_marked and _follow_the_run(numbers, twins, targets, bool(_AFTER.fullmatch(after))):
            # With several twins the tag is sure, and marks the product's other analyses too, unless they are settings.
            tagged = chain(*by_tag[after].values()) if after and len(twins) > 1 else ()
            measured = (header for header in tagged if _is_measured(numbers[header]))
            found |= dict.fromkeys((*twins, *measured), "the product's analysis, so measured after the run")
    return {header: why for header, why in found.items() if header not in targets}


def _analyses_in(header: str) -> list[tuple[str, str]]:
    """Each way to read a header as an analysis and a tag. A symbol keeps its capital, so `char` is not C."""
    text = bare_name(header)
    matches = ((name, pattern.fullmatch(text)) for name, pattern in _tagged())
    tags = ((name, re.sub(r"[\W_]", "", found[1] or found[2] or "").casefold()) for name, found in matches if found)
    return [(name, tag) for name, tag in tags if len(tag) <= _LONGEST_TAG]


@cache  # They are slow to compile, and only a table with no declared inputs needs them.
def _tagged() -> list[tuple[str, re.Pattern[str]]]:
    return [(name, re.compile(rf"{word}(.*)|(.*[\W_]|[a-z]+){word}")) for name, word in _WORDS]


def _is_measured(values: Array) -> bool:
    given = values[np.isfinite(values)]
    return bool((given % 1).any() and len(np.unique(given)) > len(given) / 4)


def _are_alike(numbers: Mapping[str, Array], early: str, late: str) -> bool:
    """Whether two columns could be one analysis of two solids, by their units and sizes."""
    units = [readings(header)[0].unit for header in (early, late)]
    way = conversion(*units) if all(units) else (1.0, 0.0)
    if early == late or way is None or not all(np.isfinite(numbers[header]).any() for header in (early, late)):
        return False
    one, other = np.nanmedian(numbers[early]) * way[0], np.nanmedian(numbers[late])
    return bool(one / _MOST_CHANGE <= other <= one * _MOST_CHANGE)


def _follow_the_run(
    numbers: Mapping[str, Array], twins: Mapping[str, str], targets: Sequence[str], tagged: bool
) -> bool:
    """Whether the later twins are the product's: by their values, or else by their tag and their place."""
    others = [header for header in numbers if header not in (*twins, *twins.values(), *targets)]
    settings = [numbers[header] for header in others]
    keys = [numbers[header] for header in twins.values()]
    origins = {origin_by_values(numbers[header], keys, settings[:_MOST_SETTINGS]) for header in twins}
    if "product" in origins:
        return True
    order = list(numbers)
    to_the_right = all(order.index(early) < order.index(late) for late, early in twins.items())
    # Alone, `Co` may be cobalt and `CT` a time. A tag that is set apart is a tag.
    is_sure = len(twins) > 1 or all(re.search(r"[\W_]", bare_name(header)) for header in twins)
    is_sure = is_sure and any(_is_measured(numbers[header]) for header in twins)
    return tagged and to_the_right and is_sure and "feedstock" not in origins
