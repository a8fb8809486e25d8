"""Gasification: LASSO-reduced linear and quadratic models."""

from typing import TYPE_CHECKING

import stoker

if TYPE_CHECKING:
    from stoker.declare.figure import FigureMaker

STOKER_API = 1


@stoker.hookimpl
def stoker_processes() -> "list[stoker.Process]":
    from .process import GASIFIER

    return [GASIFIER]


@stoker.hookimpl
def stoker_families() -> "list[stoker.Family]":
    from .families import LASSO_LINEAR, LASSO_QUADRATIC, LINEAR

    return [LINEAR, LASSO_LINEAR, LASSO_QUADRATIC]


@stoker.hookimpl
def stoker_figures() -> "list[FigureMaker]":
    from .figures import equations, penalty_curves

    return [penalty_curves, equations]
