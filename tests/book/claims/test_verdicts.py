import pytest

from toys import made_up
from wfbook.claims import findings, sentences, verdicts
from wfbook.claims.verdicts import FAILS, HIGHER, HOLDS, LOWER, UNSURE
from wfcore.results.statistics import Interval


@pytest.mark.parametrize(
    ("mean", "number", "as_good", "better"),
    [
        (0, HOLDS, HOLDS, UNSURE),
        (2, HOLDS, HOLDS, HOLDS),
        (2.5, UNSURE, HOLDS, HOLDS),
        (4.5, HIGHER, HOLDS, HOLDS),
        (-2, HOLDS, HOLDS, FAILS),
        (-3.5, UNSURE, UNSURE, FAILS),
        (-4.5, LOWER, FAILS, FAILS),
    ],
)
def test_the_three_rules(mean, number, as_good, better):
    found = Interval(mean, 1, 10)
    assert verdicts.reproduces(found, 0) == number
    assert verdicts.comparable(found) == as_good
    assert verdicts.exceeds_zero(found) == better


def test_a_claim_of_several_parts():
    parts = ([HOLDS, HOLDS], [HOLDS, UNSURE], [UNSURE, FAILS], [UNSURE])
    assert [verdicts.overall(each)[2:] for each in parts] == ["Holds", "Partly", "Fails", "Unclear"]


def test_the_steps_of_the_gain_add_up_and_tables_are_ranked():
    olds = {"adam": 20, "sgd": 60, "sgd-tuned": 75, "friction": 72}
    results = made_up({arm: [[[90], [old, 80]]] for arm, old in olds.items()})
    steps = findings.gain_in_steps(results)["Old task"]
    assert steps.tolist() == ["+40.0", "+15.0", "-3.0", "+52.0"]
    assert findings.overview(results)["Old task"].tolist() == ["75.0", "72.0", "60.0", "20.0"]
    assert "not clearly different from Adam" in sentences.answer(results)  # from one seed
