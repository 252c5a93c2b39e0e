import statistics

import numpy as np
import pytest

from wfcore.results.statistics import Interval


@pytest.mark.parametrize(
    ("freedom", "printed"), [(1, 12.706), (2, 4.303), (9, 2.262), (30, 2.042), (999, 1.962)]
)
def test_t_quantiles_match_the_printed_table(freedom, printed):
    values = range(freedom + 1)
    error = statistics.stdev(values) / len(values) ** 0.5
    assert Interval.of(values).margin / error == pytest.approx(printed, abs=5e-4)


def test_an_interval_covers_the_true_mean_19_times_in_20():
    samples = np.random.default_rng(0).normal(size=(4000, 4))
    covered = np.mean([i.low < 0 < i.high for i in map(Interval.of, samples.tolist())])
    assert covered == pytest.approx(0.95, abs=0.012)


def test_intervals_as_text():
    assert str(Interval.of([1, 2, 3])) == "2.0 ± 2.5"
    assert f"{Interval.of([4]):+}" == "+4.0"
    assert str(Interval.of([])) == "no result"
