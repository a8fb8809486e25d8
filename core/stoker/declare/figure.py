"""A figure that a plugin adds to reports."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from stoker.model import Model


@dataclass(frozen=True)
class Figure:
    """A plot with the numbers behind it; with no `draw`, the numbers are shown as a table."""

    title: str
    caption: str
    data: "pd.DataFrame"
    draw: "Callable[[Axes], None] | None" = None


FigureMaker: TypeAlias = "Callable[[Model], Iterable[Figure]]"
