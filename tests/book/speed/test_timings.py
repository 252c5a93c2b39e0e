import pandas as pd
import pytest

from wfbook.speed import timings


def measured(*rows, device="chip"):
    columns = ["case", "peer", "precision", "ours_seconds", "peer_seconds", "warm_up_seconds"]
    return pd.DataFrame(rows, columns=columns).assign(
        device=device, torch="2.9", commit="abc", memory_growth=None
    )


@pytest.mark.parametrize(
    ("case", "peer", "precision", "expected"),
    [
        ("friction step, batch 10", "plain loop", "float32", "2, met"),
        ("friction step, batch 100", "plain loop", "float32", ""),
        ("friction step, batch 128", "plain loop", "bfloat16", "3, missed"),
        ("friction step, batch 128", "plain loop under autocast", "bfloat16", ""),
        ("friction step, batch 10, each of 100 stacked runs", "plain loop", "float32", ""),
        ("replay, three tasks", "Avalanche", "float32", "3, missed"),
        ("20 tasks", "ten times 2, and 360 more tests", "float32", "1, met"),
    ],
)
def test_each_case_is_judged_by_its_own_target(case, peer, precision, expected):
    (row,) = timings.table(measured((case, peer, precision, 2, 5, 0))).to_dict("records")
    assert (row["Speed-up"][:4], row["Target"]) == ("2.50", expected)


def test_the_warm_up_counts_against_us():
    table = timings.table(measured(("EWC", "Avalanche", "float32", 2, 10, 3)))
    assert table["Speed-up"].tolist() == ["5.00 (2.00)"]


def test_saving_replaces_a_row_and_keeps_other_cases_and_devices(tmp_path):
    a, b = ("a", "peer", "float32"), ("b", "peer", "float32")
    timings.save(measured((*a, 1, 9, 0), (*b, 2, 9, 0)), tmp_path)
    timings.save(measured((*a, 3, 9, 0), device="card"), tmp_path)
    timings.save(measured((*a, 4, 9, 0)), tmp_path)
    assert timings.load(tmp_path)["ours_seconds"].tolist() == [4, 2, 3]
