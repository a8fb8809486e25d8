import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from stoker.runtime import Notes
from stoker.runtime.cells import as_numbers, stored_numbers
from stoker.runtime.domain import TableDomain, gap_patterns
from stoker.runtime.spectra import Spectrum
from stoker.runtime.spectral_domain import SpectralDomain
from stoker.runtime.texts import distinct_texts


@settings(max_examples=30, derandomize=True, deadline=None)
@given(arrays(bool, st.tuples(st.integers(0, 20), st.integers(1, 11))))
def test_rows_with_gaps_are_grouped_by_their_pattern(gaps):
    expected = {}
    for row in np.flatnonzero(gaps.any(axis=1)):
        expected.setdefault(tuple(gaps[row]), []).append(row)
    assert sorted((tuple(missing), list(rows)) for missing, rows in gap_patterns(gaps)) == sorted(expected.items())


@pytest.mark.parametrize("order", "CF")
def test_a_row_with_gaps_has_the_distance_of_the_inputs_that_it_has(order):
    random = np.random.default_rng(0)
    x = np.array(random.normal(size=(60, 4)) @ random.normal(size=(4, 4)), order=order)
    ends = x.min(axis=0), x.max(axis=0)
    domain = TableDomain(np.arange(4), list("abcd"), *ends, np.zeros(4), x.mean(axis=0), np.cov(x.T), 1.0)
    x[random.random(x.shape) < 0.3] = np.nan
    for row, distance in zip(x, domain.distance_shares(x).sum(axis=1), strict=True):
        has = np.isfinite(row)
        offset = (row - domain.centre)[has]
        assert distance == pytest.approx(offset @ np.linalg.solve(domain.covariance[np.ix_(has, has)], offset))


@pytest.mark.parametrize("order", "CF")
def test_spectral_distances_hold_over_several_blocks(order):
    random = np.random.default_rng(0)
    x, loadings = np.array(random.normal(size=(700, 200)), order=order), np.linalg.qr(random.normal(size=(200, 3)))[0]
    domain = SpectralDomain(x[0], loadings, np.array([3.0, 2.0, 1.0]), np.ones(2), np.zeros((0, 2)))
    scores, residuals, *_ = np.linalg.lstsq(loadings, (x - x[0]).T)
    np.testing.assert_allclose(domain.distances(x).T, [(scores.T**2 / [3, 2, 1]).sum(axis=1), residuals], atol=1e-9)


@pytest.mark.parametrize(("level", "noise"), [(0.5, 1e-3), (1e4, 1e-3), (0.5, 1e-12)])
def test_exactly_the_spectra_past_a_limit_are_flagged(level, noise):
    random = np.random.default_rng(0)
    loadings = np.linalg.qr(random.normal(size=(40, 3)))[0]
    x = level + random.normal(size=(400, 3)) @ loadings.T + random.normal(0, noise, (400, 40))
    domain = SpectralDomain(np.full(40, level), loadings, np.ones(3), np.array([5, 40 * noise**2]), np.zeros((0, 2)))
    domain.check(x, notes := Notes(len(x)))
    assert notes.outside.tolist() == (domain.distances(x) > domain.limits).any(axis=1).tolist()
    assert 100 < notes.outside.sum() < 300


@pytest.mark.parametrize("kind", [list, pd.Series, lambda cells: pd.Series(cells, dtype="category")])
def test_each_cell_keeps_its_label(kind):
    texts, index = distinct_texts(kind(["oak", "pine", "oak", "Oak"]))
    assert [texts[i] for i in index] == ["oak", "pine", "oak", "Oak"] and len(texts) == 3


def test_true_and_one_are_two_labels():
    assert distinct_texts(pd.Series([True, 1, None], dtype=object))[0] == ["True", "1", ""]


def test_durations_and_dates_are_not_stored_numbers():
    assert stored_numbers(pd.Series(pd.to_timedelta([1, 2], "min"))) is None
    assert stored_numbers([np.timedelta64(1, "m"), np.timedelta64(2, "m")]) is None
    assert stored_numbers(pd.Series(pd.to_datetime(["2020-01-01"]))) is None
    np.testing.assert_array_equal(stored_numbers([1, None, np.int64(2), 0.5]), [1, np.nan, 2, 0.5])


def test_one_long_text_does_not_widen_every_cell():
    cells = ["x" * 20_000, *[0.5] * 999]
    tracemalloc.start()
    try:
        assert list(as_numbers(cells)[1]) == [0]
        Spectrum(np.array([900.0, 910.0, 920.0])).take(dict.fromkeys(["900", "910", "920"], cells), Notes(1000))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
