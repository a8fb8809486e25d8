"""The families for spectra."""

from typing import Any

from stoker import Family, Shape

PAPER_PRETREATMENTS = ("snv", "raw", "d1", "d2")


def _pretreatments(shape: Shape) -> list[str]:
    """The paper's four, then chains."""
    chains = ["snv+d1", "snv+d2", "d1+snv", "msc", "msc+d1", "smooth"]
    if shape.signal == "reflectance":
        chains = ["absorbance+d1", "absorbance+snv", *chains, "absorbance", "absorbance+d2", "absorbance+snv+d1"]
    return [*PAPER_PRETREATMENTS, *chains]


def _pls_space(shape: Shape) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution

    return {"pretreatment": CategoricalDistribution(_pretreatments(shape))}


PLS = Family(
    "pls",
    "stoker_pellet_nir.pls:PLS",
    _pls_space,
    summary="Partial least squares on all bands",
    starts=lambda shape: [{"pretreatment": chain} for chain in _pretreatments(shape)],
    trials=7,
    multi_target=True,
    plain=True,
)
