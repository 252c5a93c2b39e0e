import pytest

from wfbook.speed import steps, timing
from wfcore.training.isolation import isolated
from wfcore.training.run import Execution


def test_the_median_round_counts_and_the_first_is_the_warm_up(monkeypatch):
    monkeypatch.setattr(timing, "seconds", lambda work, device: work())
    ours, theirs = iter([10, 1, 9, 2]), iter([50, 6, 4, 5])
    assert timing.in_turns(ours.__next__, theirs.__next__, "cpu", rounds=3) == (2, 5, 8)


def test_a_peer_that_does_other_work_gives_no_timing(monkeypatch):
    shape, stacked = steps.Shape("small", (8,), 100, rounds=1), Execution(path="stacked")
    monkeypatch.setattr(steps, "STACK", 2)
    with isolated("cpu"):
        assert steps.timed(shape, stacked, "plain loop").peer_seconds > 0
        monkeypatch.setattr(steps.PlainLoop, "epoch", lambda self: None)
        with pytest.raises(RuntimeError, match="we reached"):
            steps.timed(shape, stacked, "plain loop")
