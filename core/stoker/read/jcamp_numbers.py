"""The numbers of a JCAMP-DX data table: plain, packed, squeezed, as differences and with repeats."""

import math
import re

import numpy as np

from stoker.runtime.parts import Array

_DECIMAL = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PLAIN = re.compile(rf"[-+]?{_DECIMAL}(?:[Ee][-+]?\d+)?|\?")
# A letter stands for a sign and a first digit, so here an exponent is known only by its own sign.
_TOKEN = re.compile(rf"[-+]?{_DECIMAL}(?:[Ee][-+]\d+)?|[@%A-Za-s]\d*(?:\.\d*)?|[^\s,;]")
_SQUEEZED = dict(zip("ihgfedcba@ABCDEFGHI", range(-9, 10), strict=True))
_DIFFERENCE = dict(zip("rqponmlkj%JKLMNOPQR", range(-9, 10), strict=True))
_REPEAT = dict(zip("STUVWXYZs", range(1, 10), strict=True))
_FOREIGN = re.compile(r"[^-+.,;\s\d?](?:(?<![\d.][Ee])|\d+[Ee])")


def read_tuples(lines: list[str], width: int) -> Array:
    """The `lines` of a table such as `(XY..XY)`, as (points, `width`). Raises `ValueError` if one is damaged."""
    text = " ".join(lines)
    values = [math.nan if word == "?" else float(word) for word in re.findall(r"[^\s,;()]+", text)]
    if len(values) % width:
        raise ValueError("its last point is cut short")
    return np.array(values).reshape(-1, width)


def read_series(lines: list[str], most: int) -> tuple[Array, Array, Array]:
    """Read a table of the form `(X++(Y..Y))`.

    Args:
        lines: Its lines, with no comments.
        most: The number of values that it should hold.

    Returns:
        The values, each line's X, and the position of each line's first value.

    Raises:
        ValueError: A character is not in the format, a line's check value is wrong, or there are too many values.
    """
    plain = [] if _FOREIGN.search("\n".join(lines)) else [_PLAIN.findall(line) for line in lines]
    if plain and (sizes := np.array([len(words) for words in plain])).min() > 1:
        numbers = np.array([math.nan if word == "?" else float(word) for words in plain for word in words])
        firsts = np.cumsum(sizes) - sizes
        if np.isnan(numbers[firsts]).any():
            raise ValueError("a line has no X")
        if len(numbers) - len(firsts) > most:
            raise ValueError(f"it has more points than its NPOINTS, {most}")
        return np.delete(numbers, firsts), numbers[firsts], firsts - np.arange(len(firsts))
    values: list[float] = []
    starts, positions = [], []
    step: float | None = None
    for number, line in enumerate(lines, 1):
        start, *tokens = _TOKEN.findall(line)
        # After a difference, the next line opens with the same value again, as a check.
        checks = step is not None and bool(tokens) and tokens[0][0] not in _DIFFERENCE | _REPEAT
        starts.append(float(start))
        positions.append(len(values) - checks)
        if checks:
            # Some instruments close the table with a check value of 0.
            closing = number == len(lines) and len(tokens) == 1 and not _value(tokens[0])
            if not math.isclose(_value(tokens.pop(0)), values[-1], abs_tol=1e-6) and not closing:
                raise ValueError(f"the check value of the line for X = {start} is wrong")
            step = None
        for token in tokens:
            if token[0] in _REPEAT:
                last, repeats = values[-1], min(int(_spelt(token, _REPEAT)), most + 2 - len(values))
                values += [last + (step or 0) * turn for turn in range(1, repeats)]
            elif token[0] in _DIFFERENCE:
                step = _spelt(token, _DIFFERENCE)
                values.append(values[-1] + step)
            else:
                step = None
                values.append(_value(token))
        if len(values) > most:
            raise ValueError(f"it has more points than its NPOINTS, {most}")
    return np.array(values), np.array(starts), np.array(positions)


def _value(token: str) -> float:
    return math.nan if token == "?" else _spelt(token, _SQUEEZED) if token[0] in _SQUEEZED else float(token)


def _spelt(token: str, digits: dict[str, int]) -> float:
    return float(f"{digits[token[0]]}{token[1:]}")
