"""Simulated biomass pellets and their NIR spectra, for the demo and for tests that need to know the truth.

A pellet is a mixture of four organic fractions, ash and water. Its proximate analysis follows from each fraction's
char yield, and its reflectance from the Kubelka-Munk equation. The constants are invented to give plausible values,
so no figure here is a measurement.
"""

import numpy as np
import pandas as pd

from stoker.runtime import Array

AXIS = np.linspace(900.0, 1700.0, 256).round(2)
HEADERS = {
    "fuel_ratio": "fuel_ratio",
    "volatile_matter": "volatile_matter [% db]",
    "fixed_carbon": "fixed_carbon [% db]",
    "ash": "ash [% db]",
}
PARTS = ["cellulose", "hemicellulose", "lignin", "extractives", "ash", "water"]
# The kinds, and how many pellets of each, are the paper's. The parts are percentages of the dry mass.
KINDS = pd.DataFrame(
    [
        ("filter-cake", 11, 19, 14, 12, 22, 33),
        ("leucaena", 9, 44, 21, 27, 6, 2.0),
        ("bamboo", 9, 46, 23, 24, 4, 2.6),
        ("cassava-rhizome", 15, 35, 18, 25, 16, 5.5),
        ("bagasse", 14, 44, 29, 19, 4, 3.4),
        ("sugarcane-leaves", 15, 37, 29, 17, 10, 7.0),
        ("straw", 15, 37, 25, 14, 12, 11.5),
        ("rice-husk", 14, 34, 20, 23, 5, 18),
        ("eucalyptus-bark", 11, 35, 16, 31, 11, 6.5),
        ("napier-grass", 13, 39, 26, 16, 13, 6.0),
        ("corn-cob", 14, 41, 36, 14, 7, 1.9),
    ],
    columns=["kind", "pellets", *PARTS[:-1]],
).set_index("kind")
"""The simulated kinds of pellet, by name, with their usual composition in percent."""
_CHAR_YIELDS = np.array([0.09, 0.22, 0.46, 0.20])
# Each part's overtone and combination bands: centre and width in nm, and height.
_BANDS = {
    "cellulose": [(1000, 38, 0.03), (1212, 30, 0.11), (1368, 18, 0.10), (1488, 42, 0.62), (1582, 48, 0.48)],
    "hemicellulose": [(985, 34, 0.03), (1196, 26, 0.12), (1358, 20, 0.13), (1462, 44, 0.60), (1560, 60, 0.30)],
    "lignin": [(820, 150, 0.34), (1140, 20, 0.11), (1192, 24, 0.08), (1432, 30, 0.42), (1674, 24, 0.44)],
    "extractives": [(930, 16, 0.04), (1208, 18, 0.20), (1394, 18, 0.17), (1515, 36, 0.40), (1725, 26, 0.70)],
    "ash": [(700, 420, 0.42), (1391, 13, 0.12), (1414, 11, 0.10)],
    "water": [(972, 30, 0.10), (1185, 48, 0.16), (1445, 44, 2.30)],
}
_ABSORPTION = np.array(
    [sum(height * np.exp(-0.5 * ((AXIS - at) / width) ** 2) for at, width, height in _BANDS[part]) for part in PARTS]
)


def mixtures(kinds: list[str], rng: np.random.Generator) -> Array:
    """Draw from `rng` a pellet of each of `kinds`: (pellets, PARTS), as fractions of the dry mass."""
    scatter = rng.lognormal(0, [0.06, 0.07, 0.1, 0.15, 0.16], (len(kinds), 5))
    dry = KINDS.loc[kinds, PARTS[:-1]].to_numpy(float) * scatter
    return np.column_stack([dry / dry.sum(axis=1, keepdims=True), rng.uniform(0.06, 0.10, len(kinds))])


def truth(mixture: Array) -> pd.DataFrame:
    """Return the noise-free targets for `mixture`, which is (pellets, PARTS) as fractions of the dry mass."""
    fixed, ash = 100 * mixture[:, :4] @ _CHAR_YIELDS, 100 * mixture[:, 4]
    return _analysis(100 - fixed - ash, ash)


def reflectance(mixture: Array, rng: np.random.Generator) -> Array:
    """Return (pellets, bands) for `mixture`, without noise. Particle size and surface are drawn from `rng`."""
    pellets = len(mixture)
    # What the pellets absorb also varies with things that the analysis does not see, such as their crystallinity.
    seen = mixture * rng.lognormal(0, 0.035, mixture.shape)
    scattering = rng.lognormal(0.15, 0.12, (pellets, 1)) * (AXIS / 1300) ** -rng.normal(0.5, 0.1, (pellets, 1))
    ratio = (0.035 + seen @ _ABSORPTION) / scattering
    diffuse = 1 + ratio - np.sqrt(ratio**2 + 2 * ratio)
    return rng.normal(0.85, 0.04, (pellets, 1)) * diffuse + rng.uniform(0.005, 0.03, (pellets, 1))


def example(rows: int, seed: int) -> pd.DataFrame:
    """Return simulated pellets, each with a laboratory's analysis and its mean spectrum.

    Args:
        rows: The number of pellets. 140 have the paper's number of each kind.
        seed: The same seed gives the same table.
    """
    rng = np.random.default_rng(seed)
    # The kinds take turns, so that a short table has every kind too.
    turns = sorted((turn / count, kind) for kind, count in KINDS["pellets"].items() for turn in range(count))
    kinds = pd.Series(sorted(str(turns[row % len(turns)][1]) for row in range(rows)), dtype=str)
    names = kinds + "-" + (kinds.groupby(kinds).cumcount() + 1).astype(str).str.zfill(2)

    mixture = mixtures(list(kinds), rng)
    true = truth(mixture)
    volatile = (true["volatile_matter"] + rng.normal(0, 0.45, rows)).round(2)
    ash = (true["ash"] * rng.lognormal(0, 0.03, rows) + rng.normal(0, 0.1, rows)).round(2)
    measured = _analysis(volatile.to_numpy(), ash.to_numpy()).round({"fuel_ratio": 4, "fixed_carbon": 2})

    spectra = reflectance(mixture, rng) + rng.normal(0, 3e-4, (rows, len(AXIS)))
    bands = pd.DataFrame(spectra.round(5), columns=[f"{band:g}" for band in AXIS])
    return pd.concat([names.rename("sample"), measured.rename(columns=HEADERS), bands], axis=1)


def _analysis(volatile: Array, ash: Array) -> pd.DataFrame:
    """Fixed carbon is found by difference, as in a laboratory."""
    fixed = 100 - volatile - ash
    return pd.DataFrame(dict(zip(HEADERS, (fixed / volatile, volatile, fixed, ash), strict=True)))
