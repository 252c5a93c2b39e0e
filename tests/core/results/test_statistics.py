import statistics

import numpy as np
import pytest

from wfbook.claims.verdicts import exceeds_zero, reproduces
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


@pytest.mark.parametrize(
    ("mean", "margin", "verdict"),
    [
        (51, 2, "reproduced"),
        (51, 2.1, "inconclusive"),
        (50, 9, "inconclusive"),
        (55, 1.9, "not reproduced (higher)"),
        (45, 1.9, "not reproduced (lower)"),
        (50, np.nan, "inconclusive"),
    ],
)
def test_the_verdict_on_a_number(mean, margin, verdict):
    assert reproduces(Interval(mean, margin, 10), 50) == verdict


def test_the_verdict_on_better_than():
    verdicts = [exceeds_zero(Interval(mean, 1, 10)) for mean in (1.1, 0.9, -1.1)]
    assert verdicts == ["reproduced", "inconclusive", "not reproduced (lower)"]
