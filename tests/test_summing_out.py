"""The entropies of all small sets, summed out of one table."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

import pgeda
from pgeda._core import pacing
from pgeda.learning.counts.sample import Sample
from pgeda.learning.factor_graphs import entropies
from pgeda.learning.factor_graphs.entropies import JointEntropies
from pgeda.models.variables import Variables


@pytest.mark.parametrize("seconds_per_entry", [0.0, np.inf])
@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=6), st.integers(0, 2), st.booleans(), st.integers(0, 99))
def test_both_ways_agree_with_grouping_the_rows(seconds_per_entry, sizes, given_count, is_weighted, seed):
    rng = np.random.default_rng(seed)
    variables = Variables(np.array(sizes))
    points = rng.integers(sizes, size=(40, len(sizes)))
    weights = rng.random(40) if is_weighted else None
    order = rng.permutation(len(sizes)).tolist()
    scope, pool = order[:given_count], order[given_count:]
    largest = int(rng.integers(len(pool) + 1))
    sample = Sample(variables, np.ascontiguousarray(points.T, variables.dtype), weights)
    frame = pd.DataFrame(points).assign(constant=0, weight=1.0 if weights is None else weights)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(entropies, "_SECONDS_PER_SUMMED_ENTRY", seconds_per_entry)
        patch.setattr(entropies, "_SECONDS_PER_TABULATED_STATE", seconds_per_entry)
        patch.setattr(pacing, "WORK_PER_CALL", 1 + seed)
        found = list(JointEntropies(sample).by_size(pool, largest, scope))
    assert len(found) == largest + 1
    for size, (sets, values) in enumerate(found):
        assert sorted(map(tuple, sets.tolist())) == list(combinations(range(len(pool)), size))
        columns = [["constant", *scope, *(pool[position] for position in members)] for members in sets]
        assert values == pytest.approx([entropy(frame.groupby(by).weight.sum()) for by in columns], abs=1e-12)


def test_a_small_space_is_not_counted_set_by_set(monkeypatch):
    monkeypatch.delattr(entropies, "_counted_entropies")
    rows = pgeda.sample(pgeda.problems.ising(3), 2000, seed=1)
    assert len(pgeda.LearnFG(rows, 2, 4, 0.1).blankets) == 9 + 36
