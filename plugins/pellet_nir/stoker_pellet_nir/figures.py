"""The report's figures for a model of spectra."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from stoker import Figure, Model
from stoker.runtime import Array
from stoker.runtime.spectral_domain import SpectralDomain

from .latent_figures import pls_figures
from .plots import BESIDE, distances_plot, spectra_plot
from .pretreatment import pretreat
from .statistics import standard_error

METHODS = {"pls": "Full PLS", "ispa_pls": "iSPA-PLS", "iga_pls": "iGA-PLS"}
_MOST_SPECTRA = 60
_MOST_TARGET_PLOTS = 4


def calibrations(model: Model) -> Iterator[Figure]:
    """The paper's Table 3."""
    rows = []
    # The leaderboard stays that of the training after an adjustment, whose scores are for other rows.
    trained_scores = model.record.get("adjustment", {}).get("trained_scores", model.record["scores"])
    for column in model.targets:
        count = next(score["n"] for score in trained_scores if score["target"] == column.name)
        ranked = {row["family"]: row for row in model.record["leaderboard"] if row["target"] == column.name}
        for family, details in _details(model, column.name).items():
            row = ranked[family]
            rows.append(
                {
                    "Target": column.label,
                    "N": count,
                    "Method": METHODS[family],
                    "Bands": details["bands"],
                    "Pretreatment": details["pretreatment"],
                    "Components": details["components"],
                    "R² calibration": details["r2_calibration"],
                    "R² validation": row["r2"],
                    "R², unseen": row["r2_groups"],
                    "SEC": details["sec"],
                    "SECV": standard_error(row["mse"], row["bias"], count),
                }
            )
    if rows:
        caption = (
            "Each PLS method's best setting, fitted on all rows. R² validation and SECV come from rows that chose "
            "neither the bands, the components nor the setting."
        )
        caption += " They are from before the adjustment." * ("adjustment" in model.record)
        yield Figure("PLS calibrations", caption, pd.DataFrame(rows).dropna(axis=1, how="all"))


def spectra(model: Model) -> Iterator[Figure]:
    if not model.spectrum:
        return
    spectrum, column, y = model.spectrum, model.targets[0], model.evidence.y[:, 0]
    # A sensor's few bands are shown as read, since its pretreatment has no meaning on them alone.
    chain = _details(model, column.name).get("pls", {}).get("pretreatment", "raw")
    order = np.argsort(y)[: np.isfinite(y).sum()]
    rows = order[np.unique(np.linspace(0, len(order) - 1, _MOST_SPECTRA).astype(int))]
    signal = spectrum.signal.capitalize() or "Signal"
    quantity = signal if chain == "raw" else f"{signal} after {chain}"
    values, names = (
        pretreat(chain, model.evidence.x, spectrum.axis)[1][rows],
        [model.evidence.names[row] for row in rows],
    )
    data, draw = spectra_plot(spectrum, values, names, quantity, pd.Series(y[rows], name=column.label))
    shown = f"{len(rows)} of {len(y)} training spectra, spread over the range of {column.name}"
    treated = "as measured" if chain == "raw" else f"after {chain}, the pretreatment of its best full PLS"
    yield Figure("Spectra" if chain == "raw" else "Pretreated spectra", f"{shown}, {treated}.", data, draw)


def chosen_bands(model: Model) -> Iterator[Figure]:
    chosen = [
        (f"{column.name}, {METHODS[family]}", details)
        for column in model.targets
        for family, details in _details(model, column.name).items()
        if "wavelengths" in details
    ]
    if not chosen or not model.spectrum:
        return
    label, axis = model.spectrum.axis_label, chosen[0][1]["axis"]
    edges = np.interp(np.arange(len(axis) + 1) - 0.5, np.arange(len(axis)), axis)

    def intervals(details: Mapping[str, Any]) -> Array:
        """(intervals, 2): the position of each one's first band, and of the band after its last."""
        kept = np.isin(axis, details["wavelengths"])
        return np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)

    def listed(details: Mapping[str, Any]) -> str:
        ends = (dict.fromkeys([f"{axis[first]:g}", f"{axis[stop - 1]:g}"]) for first, stop in intervals(details))
        return ", ".join(map("–".join, ends))

    def draw(axes: Axes) -> None:
        for place, (_, details) in enumerate(chosen):
            runs = [(low, high - low) for low, high in edges[intervals(details)]]
            axes.broken_barh(runs, (place - 0.35, 0.7), color="C1" if "frequency" in details else "C0")
        axes.set_yticks(range(len(chosen)), [name for name, _ in chosen])
        axes.set(xlabel=label, xlim=(edges[0], edges[-1]), ylim=(len(chosen) - 0.5, -0.5))

    rows = [(name, band) for name, each in chosen for band in each["wavelengths"]]
    data = pd.DataFrame(rows, columns=["model", label])
    yield Figure("Chosen bands", "The intervals that each selector keeps when it is fitted on all rows.", data, draw)
    table = pd.DataFrame(
        [{"Model": name, "Bands": len(own["wavelengths"]), label: listed(own)} for name, own in chosen]
    )
    yield Figure("Chosen wavelengths", "The same intervals, each from its first band to its last.", table)


def vip(model: Model) -> Iterator[Figure]:
    caption = (
        "From each target's full PLS, or its PLS on chosen bands if there is none. The mean square is 1, so bands "
        "above 1 matter more than most."
    )
    return _by_band(model, "vip", "VIP", "Variable importance in projection", caption)


def selection_frequency(model: Model) -> Iterator[Figure]:
    caption = "The share of the genetic algorithm's surviving individuals, over all generations, that had the interval."
    return _by_band(model, "frequency", "Share of individuals", "How often iGA chose each interval", caption)


def error_by_band_count(model: Model) -> Iterator[Figure]:
    for column in model.targets[:_MOST_TARGET_PLOTS]:
        if not (fitted := _details(model, column.name)):
            continue
        scheme = next(score["scheme"] for score in model.record["scores"] if score["target"] == column.name)
        everything = len(next(iter(fitted.values()))["axis"])
        rows = [
            (METHODS[trial["family"]], trial["params"]["pretreatment"], trial["params"].get("bands", everything), error)
            for trial in model.record["trials"]
            if trial["family"] in METHODS and (error := trial["rmse"].get(column.name, {}).get(scheme)) is not None
        ]
        data = pd.DataFrame(rows, columns=["method", "pretreatment", "bands", "secv"])
        if data["bands"].nunique() > 1:
            yield _band_count_figure(column.label, data.groupby(list(data.columns[:3]), as_index=False).min())


def domain(model: Model) -> Iterator[Figure]:
    if not isinstance(model.domain, SpectralDomain):
        return
    limits, distances = model.domain.limits, model.domain.held_out
    names = model.evidence.names[: len(distances)]  # An adjusted model's evidence goes on with the adjustment's rows.
    data, draw = distances_plot(distances, limits, model.evidence.rows[: len(names)], names)
    caption = (
        f"Each training spectrum against {len(model.domain.variances)} principal components that were found without "
        f"its sample. A new spectrum past either dashed limit is flagged; {data['outside'].sum()} of {len(data)} "
        "training spectra are past one."
    )
    yield Figure("T² against Q", caption, data, draw)


def latent_variables(model: Model) -> Iterator[Figure]:
    """The scores, loadings, coefficients and leverages of each target's full PLS."""
    for t, column in enumerate(model.targets[:_MOST_TARGET_PLOTS]):
        if details := _details(model, column.name).get("pls"):
            yield from pls_figures(model, t, details["pretreatment"], details["components"])


def _band_count_figure(label: str, data: pd.DataFrame) -> Figure:
    def draw(axes: Axes) -> None:
        chains = sorted(data["pretreatment"].unique())
        styles = dict(zip(METHODS.values(), ("D", "o-", "s--"), strict=True))
        for (method, chain), own in data.groupby(["method", "pretreatment"]):
            axes.plot(own["bands"], own["secv"], styles[method], color=f"C{chains.index(chain)}", markersize=4)
        keys = [axes.plot([], [], styles[method], color="grey", markersize=4)[0] for method in data["method"].unique()]
        keys += [axes.plot([], [], color=f"C{k}", linewidth=5)[0] for k in range(len(chains))]
        names = [*data["method"].unique(), *chains]
        axes.legend(keys, names, **BESIDE)
        axes.set(xscale="log", xlabel="Bands allowed", ylabel=f"SECV of {label}")
        axes.minorticks_off()
        axes.set_xticks(data["bands"].unique(), map(str, data["bands"].unique()))

    caption = "Each setting's held-out error, with its bias left in. Bands and components are chosen inside each fold."
    return Figure(f"SECV against band count: {label}", caption, data, draw)


def _by_band(model: Model, key: str, quantity: str, title: str, caption: str) -> Iterator[Figure]:
    found = {
        column.name: next((details for details in _details(model, column.name).values() if key in details), None)
        for column in model.targets
    }
    curves = {name: pd.Series(details[key], details["axis"]) for name, details in found.items() if details}
    if not curves or not model.spectrum:
        return
    label, data = model.spectrum.axis_label, pd.DataFrame(curves)

    def draw(axes: Axes) -> None:
        lines = axes.plot(data.index, data.to_numpy(), linewidth=1, drawstyle="steps-mid")
        if key == "vip":
            axes.axhline(1.0, color="grey", linestyle="--", linewidth=0.8)
        axes.set(xlabel=label, ylabel=quantity)
        axes.legend(
            lines, data.columns, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1), frameon=False
        )

    yield Figure(title, caption, data.reset_index(names=label), draw)


def _details(model: Model, target: str) -> dict[str, Mapping[str, Any]]:
    """By PLS family, the details of its fit to this target. Empty unless the model is spectral."""
    fitted = model.record["details"].get(target, {}) if model.spectrum else {}
    return {family: fitted[family] for family in METHODS if family in fitted}


MAKERS = (calibrations, spectra, latent_variables, chosen_bands, vip, selection_frequency, error_by_band_count, domain)
