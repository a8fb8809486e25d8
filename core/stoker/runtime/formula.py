"""Formulas over named columns: parsed as arithmetic, never run as code."""

import ast
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from .errors import StokerError

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
}
FUNCTIONS = {
    "abs": "abs",
    "exp": "exp",
    "log": "log",
    "log10": "log10",
    "sqrt": "sqrt",
    "max": "maximum",
    "min": "minimum",
}


def fold_formula(
    formula: str, name: Callable[[str], Any], number: Callable[[float], Any], apply: Callable[..., Any]
) -> Any:
    """Reduce a formula from its leaves up; `apply` gets a NumPy ufunc's name and the reduced operands."""

    def reduce(node: ast.expr) -> Any:
        match node:
            case ast.Name(id=column):
                return name(column)
            case ast.Constant(value=int() | float() as value):
                return number(float(value))
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return apply("negative", reduce(operand))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
                return apply(OPERATORS[type(op)], reduce(left), reduce(right))
            case ast.Call(func=ast.Name(id=function), args=args, keywords=[]) if (
                function in FUNCTIONS and len(args) == getattr(np, FUNCTIONS[function]).nin
            ):
                return apply(FUNCTIONS[function], *map(reduce, args))
        raise StokerError(
            f"The formula {formula!r} holds {ast.unparse(node)!r}. "
            f"Use names, numbers, + - * / ** and {', '.join(FUNCTIONS)}."
        )

    return reduce(_parse(formula))


def formula_names(formula: str) -> frozenset[str]:
    """The columns that a formula reads."""
    return fold_formula(
        formula,
        lambda name: frozenset([name]),
        lambda _: frozenset(),
        lambda _, *parts: frozenset().union(*parts),
    )


def evaluate(formula: str, columns: Mapping[str, Any]) -> Any:
    """The formula's value on each row; NaN where it is undefined."""
    with np.errstate(all="ignore"):
        values = fold_formula(formula, columns.__getitem__, float, lambda ufunc, *xs: getattr(np, ufunc)(*xs))
    return np.where(np.isfinite(values), values, np.nan)


@lru_cache(maxsize=512)
def _parse(formula: str) -> ast.expr:
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except SyntaxError as error:
        raise StokerError(f"The formula {formula!r} is not arithmetic: {error.msg}.") from error
