import json
import re
import sys

import pytest

from toys import TINY
from wfcore import Friction, Results, cli
from wfcore.results import store

SMALL = [f"--{name}={value}" for name, value in (TINY | {"seeds": 2}).items()]


@pytest.fixture
def wfcore(monkeypatch, capsys):
    """Runs the command, and returns its exit status and all that it printed."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["wfcore", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        code = stopped.value.code or 0
        printed = "".join(capsys.readouterr())
        return (1, printed + code) if isinstance(code, str) else (code, printed)

    return command


@pytest.fixture
def saved(wfcore, tmp_path):
    folder = tmp_path / "résultats ici"
    status, printed = wfcore("run", "Setting1", *SMALL, "--MU", "5, 9", "--output", folder)
    assert status == 0
    assert "not the paper's scale" in printed
    return folder


def test_verify_retrains_and_agrees(wfcore, saved, trained):
    status, printed = wfcore("verify", "setting1", "--results", saved, "--device=cpu")
    assert (status, len(trained)) == (0, 2)
    assert "Verified" in printed


@pytest.mark.parametrize("file", ["setting1.csv", "setting1-tuning.csv", "setting1.json"])
def test_verify_fails_on_any_alteration(wfcore, saved, file):
    text = (saved / file).read_text()
    old, new = ('"rate": 0.01', '"rate": 0.011') if "json" in file else (",ok", "1,ok")
    head, _, tail = text.rpartition(old)
    (saved / file).write_text(head + new + tail)
    status, printed = wfcore("verify", "setting1", "--results", saved)
    assert status == 1
    assert re.search("FAILED.*(altered|edited)", printed)


def test_verify_fails_on_false_numbers_with_a_true_checksum(wfcore, saved):
    results = Results.load(saved)
    spread = results.per_seed("friction")["task 2"].std()
    results.accuracy.loc[results.accuracy["task"] == 2, "accuracy"] += 6 * spread + 1
    for arm, record in results.records.items():
        record["sha256"] = store.checksum(arm, record, results.tables)
    results.save(saved, replace=True)
    status, printed = wfcore("verify", "setting1", "--results", saved, "--device=cpu")
    assert status == 1
    assert "outside its tolerance" in printed


@pytest.mark.parametrize("name", ["open-conv", "open-lstm", "open-batch-norm"])
def test_verify_rebuilds_other_networks(wfcore, tmp_path, name):
    options = [*SMALL, "--widths=3,4", "--seeds=1", "--arms=friction-tuned", "--output", tmp_path]
    assert wfcore("run", name, *options)[0] == 0
    assert "Verified" in wfcore("verify", name, "--results", tmp_path, "--device=cpu")[1]


def test_the_record_says_how_each_arm_was_run(saved):
    record = json.loads((saved / "setting1.json").read_text())["arms"]["friction"]
    assert record["steps"] == [32, 32]
    assert record["settings"]["hyperparameters"]["mu"] in (5, 9)
    assert {"commit", "torch", "device"} <= set(record["environments"][0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--muu", "5"], "--mu"),
        (["--mu", "-1"], "0 or more"),
        (["--publish"], "needs --preset paper"),
        (["--publish", "--preset", "paper", "--epochs", "1"], "without epochs"),
    ],
)
def test_bad_options_exit_with_2_before_training(wfcore, trained, arguments, message):
    status, printed = wfcore("run", "setting1", *arguments)
    assert (status, trained) == (2, [])
    assert message in printed


@pytest.mark.filterwarnings("ignore:Runs diverged")
def test_a_diverged_run_does_not_exit_with_0(wfcore):
    status, printed = wfcore("run", "setting1", *SMALL, "--arms=sgd", "--sgd-rate=1e30")
    assert status == 1
    assert "2 more diverged" in printed


def test_the_exact_check_needs_no_data_and_fails_on_another_rule(wfcore, monkeypatch):
    status, printed = wfcore("verify", "setting1-float32", "--exact")
    assert (status, "2 of 2 arms pass" in printed) == (0, True)
    monkeypatch.setattr(Friction, "update", lambda self, step, update: update)
    status, printed = wfcore("verify", "setting1-float32", "--exact")
    assert (status, "['friction']" in printed) == (1, True)
