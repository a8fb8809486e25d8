import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixtures():
    """`mixtures(rows, bands, seed)` gives spectra of four overlapping peaks, and the peaks' amounts."""

    def make(rows=50, bands=40, seed=0, noise=1e-3):
        rng = np.random.default_rng(seed)
        peaks = np.exp(-(((np.linspace(0, 1, bands) - np.array([[0.15], [0.4], [0.6], [0.85]])) / 0.12) ** 2))
        amounts = rng.uniform(0.5, 1.5, (rows, 4))
        return 0.2 + 0.2 * amounts @ peaks + rng.normal(0, noise, (rows, bands)), amounts

    return make


@pytest.fixture(scope="session")
def table():
    """`table(x, ash=...)` is a frame with bands every 4 nm from 1000."""
    return lambda x, **others: pd.DataFrame(x, columns=[str(1000 + 4 * j) for j in range(x.shape[1])]).assign(**others)
