"""The array operations that forms and steps are written in, and how they are traced.

A form states its arithmetic once, in NumPy. Called on a `Symbol` instead of an array, the same code leaves a graph
of operations. A model file stores that graph, and each export and the cube compiler translate it.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from .errors import StokerError
from .parts import Part
from .rows import stacked

_Function = TypeVar("_Function", bound=Callable[..., Any])

_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "negative", "absolute", "maximum", "minimum")
_CURVES = ("exp", "log", "log10", "sqrt", "tanh", "arcsinh")
_LOGIC = ("logical_and", "logical_or", "logical_not")
_CONDITIONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", *_LOGIC)
_LINEAR = ("negative", "divide", "matmul", "columns", "slice", "sum", "mean", "centred", "moving_window")
_SYNONYMS = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}
_ORDER = itertools.count()

OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*_ARITHMETIC, *_CURVES, *_CONDITIONS, "where", "clip", "matmul")},
    "named": lambda x, name: x,
    "number": lambda condition: np.asarray(condition, dtype=float),
    "columns": lambda x, positions: x[:, positions],
    "slice": lambda x, start, stop, step: x[:, start:stop:step],
    "stack": lambda *columns: stacked(columns),
    **{name: functools.partial(getattr(np, name), axis=1) for name in ("sum", "mean", "min", "max")},
}
"""How NumPy computes each operation. `@operation` adds to it. The names are part of the file format."""


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array of (rows,) or (rows, columns), and remembers the operation that gives it.

    Args:
        operation: A key of `OPERATIONS`, or any other name for an input.
        *operands: Symbols and constants.
        truth: Whether it holds true or false, where the operation's name does not say so.
    """

    def __init__(self, operation: str, *operands: Any, truth: bool = False) -> None:
        self.operation, self.operands, self.order = operation, operands, next(_ORDER)
        self.truth = truth or operation in _CONDITIONS

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Symbol":
        name = _SYNONYMS.get(ufunc.__name__, ufunc.__name__)
        if options or method != "__call__" or name not in OPERATIONS:
            raise _untraceable(
                "a change in place; write a = a + b" if "out" in options else f"np.{ufunc.__name__} in this way"
            )
        if name == "matmul" and isinstance(operands[1], Symbol):
            raise _untraceable("@ without constants on its right")
        if name == "add" and all(getattr(operand, "truth", False) for operand in operands):
            raise _untraceable("+ between conditions; use | or np.where")
        return Symbol(name, *map(_condition if name in _LOGIC else _number, operands))

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> "Symbol":
        match function.__name__, operands:
            case "where", (condition, yes, no):
                return Symbol("where", _condition(condition), _number(yes), _number(no))
            case "column_stack", (columns,) if all(isinstance(column, Symbol) for column in columns):
                return Symbol("stack", *map(_number, columns))
            case (("clip" | "sum" | "mean" | "min" | "max") as name, (Symbol() as x, *others)):
                return cast(Symbol, getattr(x, name)(*others, **options))
        raise _untraceable(f"np.{function.__name__} in this way")

    def __getitem__(self, index: Any) -> "Symbol":
        match index:
            case (slice(start=None, stop=None, step=None), which) if not isinstance(which, Symbol):
                if which is None:
                    return Symbol("stack", self, truth=self.truth)
                if isinstance(which, slice):
                    return Symbol("slice", self, which.start, which.stop, which.step, truth=self.truth)
                which = np.flatnonzero(which) if np.asarray(which).dtype == bool else np.asarray(which, dtype=np.int64)
                return Symbol("columns", self, which if which.ndim else int(which), truth=self.truth)
        raise _untraceable("an index other than x[:, fixed columns]")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise _untraceable("the rows' values or number, as in an if, a while or len(x); use np.where and fixed loops")

    __bool__ = __len__ = __float__ = __array__

    def any(self) -> bool:
        """Some row may need it, so a shortcut behind `if mask.any()` is not taken."""
        return True

    def clip(self, min: Any = None, max: Any = None) -> "Symbol":
        return Symbol("clip", *map(_number, (self, -np.inf if min is None else min, np.inf if max is None else max)))

    def _along_rows(self, name: str, axis: int | None = None, keepdims: bool = False) -> "Symbol":
        if axis != 1:
            raise _untraceable(f"{name} without axis=1, which mixes rows")
        result = Symbol(name, _number(self))
        return result[:, None] if keepdims else result

    sum, mean, min, max = map(functools.partialmethod, [_along_rows] * 4, ("sum", "mean", "min", "max"))


def _number(value: Any) -> Any:
    if isinstance(value, Symbol):
        return Symbol("number", value) if value.truth else value
    return value if isinstance(value, str) else np.asarray(value, dtype=float) if np.ndim(value) else float(value)


def _condition(value: Any) -> Any:
    if isinstance(value, Symbol):
        return value if value.truth else value != 0
    return np.asarray(value, dtype=bool) if np.ndim(value) else bool(value)


def _untraceable(what: str) -> TypeError:
    return TypeError(f"it uses {what}")


def operation(function: _Function) -> _Function:
    """Trace a function as one operation, because its NumPy code is tuned or a backend has a better way."""
    OPERATIONS[function.__name__] = function

    @functools.wraps(function)
    def traceable(x: Any, *constants: Any) -> Any:
        return Symbol(function.__name__, _number(x), *constants) if isinstance(x, Symbol) else function(x, *constants)

    return cast(_Function, traceable)


def named(x: Any, name: str | Sequence[str]) -> Any:
    """Give values a name in exported equations and workbooks.

    Args:
        x: (rows,) or (rows, columns).
        name: A name, or one for each column. With one name for many columns, each also gets that of its source.

    Returns:
        `x`, unchanged.
    """
    return Symbol("named", x, name, truth=x.truth) if isinstance(x, Symbol) else x


def is_linear(operation: str, traced: Sequence[bool]) -> bool:
    """Whether an operation is a fixed linear map of each row, plus a constant. `traced` marks its varying operands."""
    if operation in ("add", "subtract", "multiply"):
        return sum(traced) == 1
    return operation in _LINEAR and not any(traced[1:])


def graph(results: Iterable[Any]) -> list[Symbol]:
    """The symbols that these results need, themselves included, each after its operands."""
    found: dict[int, Symbol] = {}
    waiting = list(results)
    while waiting:
        if isinstance(symbol := waiting.pop(), Symbol) and symbol.order not in found:
            found[symbol.order] = symbol
            waiting += symbol.operands
    return [found[order] for order in sorted(found)]


def translate(results: Sequence[Any], apply: Callable[..., Any]) -> list[Any]:
    """Run a traced graph on a backend.

    Args:
        results: The symbols to compute. A constant among them stands for itself.
        apply: Called once for each symbol, with its operation's name and its operands, already translated.

    Returns:
        What `apply` returned for each of the results.
    """
    done: dict[int, Any] = {}

    def known(operands: Sequence[Any]) -> list[Any]:
        return [done[operand.order] if isinstance(operand, Symbol) else operand for operand in operands]

    for symbol in graph(results):
        done[symbol.order] = apply(symbol.operation, *known(symbol.operands))
    return known(results)


def record(part: Part, function: Callable[[Any], Any]) -> list[list[Any]]:
    """A form's or a step's function as data: `[name, *operands]` each, where `{"result": 0}` is the input."""
    x = Symbol("x")
    try:
        symbols = graph([x, _number(function(x))])
    except (TypeError, AttributeError) as error:
        raise StokerError(
            f"{type(part).__name__} cannot be stored: {error}. See 'A form of your own' in docs/model-format.md."
        ) from error
    places = {symbol.order: {"result": k} for k, symbol in enumerate(symbols)}
    return [[s.operation, *(places[o.order] if isinstance(o, Symbol) else o for o in s.operands)] for s in symbols[1:]]


def replay(operations: Sequence[Sequence[Any]], x: Any) -> Any:
    """Apply what `record` gave to an array, or to a symbol."""
    results = {0: x}
    last_use = {each["result"]: k for k, entry in enumerate(operations, 1) for each in entry if isinstance(each, dict)}
    for k, (name, *stored) in enumerate(operations, 1):
        operands = [results[operand["result"]] if isinstance(operand, dict) else operand for operand in stored]
        results[k] = Symbol(name, *operands) if isinstance(x, Symbol) else OPERATIONS[name](*operands)
        for operand in stored:  # A long form would otherwise hold every array that it made.
            if isinstance(operand, dict) and last_use[operand["result"]] == k:
                results.pop(operand["result"], None)
    return results[len(operations)]
