import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stoker.evaluation.compositions import distinct_feedstocks, feedstock_codes
from stoker.evaluation.samples import distinct_rows, find_rows, row_codes, sample_codes, sample_means


@given(st.integers(0, 1000), st.sampled_from([1e-80, 1.0, 1e80]))
def test_rows_are_numbered_as_pandas_groups_them(seed, scale):
    x = np.random.default_rng(seed).choice([0.0, -0.0, 1.5, 1.50001, np.nan], (40, 2)) * scale
    expected = pd.DataFrame(x).groupby([0, 1], dropna=False, sort=False).ngroup()
    assert row_codes(x).tolist() == expected.tolist()


def test_a_row_is_found_after_a_trip_through_single_precision():
    x = np.random.default_rng(0).normal(size=(50, 4))
    asked = np.vstack([x[::-1].astype(np.float32), x[:1] + 1e-4])
    assert find_rows(asked, np.vstack([x, x])).tolist() == [*range(49, -1, -1), -1]


def test_replicates_share_a_name_or_else_their_inputs_or_laboratory_values():
    x, y = np.c_[[1.0, 2, 3, 3, 4, 5, 6]], np.c_[[1.0, 2, 3, 4, 4, np.nan, np.nan]]
    labels = ["a", "a", "", "", "", "", ""]
    assert sample_codes(x, labels).tolist() == [0, 0, 1, 1, 2, 3, 4]
    assert sample_codes(x, labels, y).tolist() == [0, 0, 1, 2, 2, 3, 4]


def test_sample_means_are_those_of_pandas():
    random = np.random.default_rng(0)
    values, samples = random.normal(size=(30, 3)), random.integers(-3, 9, 30)
    assert sample_means(values, samples) == pytest.approx(pd.DataFrame(values).groupby(samples).mean().to_numpy())


@pytest.mark.parametrize(("start", "step"), [(1.7e9, 1), (1.7e12, 1), (1.7e9, 0.01), (2460000.5, 1 / 86400)])
def test_rows_that_differ_only_in_a_time_stamp_are_distinct(start, step):
    stamps = start + step * np.append(np.arange(200), 10**7)
    assert row_codes(np.c_[np.ones(201), stamps]).tolist() == list(range(201))


def test_new_rows_get_their_training_feedstock_or_a_code_of_their_own():
    feedstocks, trained = distinct_feedstocks(np.array([[40.0, 1], [50, 2], [40.1, 3]]), np.array([0]))
    assert trained.tolist() == [0, 1, 0]
    assert feedstock_codes(feedstocks, np.array([[45.0, 1], [50.1, 7], [45, 2], [60, 1]])).tolist() == [2, 1, 2, 3]


@pytest.mark.parametrize("columns", [0, 1, 3])
def test_distinct_rows_are_numpys(columns):
    x = np.random.default_rng(0).normal(size=(60, columns)).round()
    _, first, inverse = np.unique(x + 0.0, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(np.concatenate(distinct_rows(x)), np.concatenate([first, inverse]))
