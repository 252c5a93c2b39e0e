"""The exact check passes every published arm, and tells any two apart."""

import itertools
import json

import pytest

import wfcore as wf
from wfcore.experiments import exact, verification
from wfcore.experiments.catalogue import EXPERIMENTS
from wfcore.methods import AGEM, Friction


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_published_arm_passes(name):
    results = wf.published(name)
    assert verification.repeat_exactly(results).to_dict() == dict.fromkeys(results.arms, True)


def test_no_published_arm_passes_as_one_that_differs():
    records = [r for name in EXPERIMENTS for r in wf.published(name).records.values()]
    for a, b in itertools.combinations(records, 2):
        same = all(a[key] == b[key] for key in ("protocol", "settings", "precision"))
        assert exact.agree(a["exact"]["sums"], b["exact"]["sums"]) == same


@pytest.mark.parametrize("name", ["setting1-ablations", "setting2", "setting3", "open-g"])
def test_the_steps_tell_arms_apart_even_from_one_seed(name):
    records = wf.published(name).records
    sums = {a: verification.exact_sums(EXPERIMENTS[name], a, r, seed=0) for a, r in records.items()}
    for a, b in itertools.combinations(records, 2):
        same = json.dumps(records[a]["settings"]) == json.dumps(records[b]["settings"])
        assert exact.agree(sums[a], sums[b]) == same, (a, b)


def friction_of_the_old_weights(self, step, update):
    return {k: u * self.curve(step.previous[k], self.mu) for k, u in update.items()}


@pytest.mark.parametrize(
    ("arm", "owner", "name", "wrong"),
    [
        ("friction", Friction, "update", friction_of_the_old_weights),
        ("agem", AGEM, "gradient", lambda self, step, gradient: gradient),
    ],
)
def test_a_wrong_update_rule_fails(arm, owner, name, wrong, monkeypatch):
    monkeypatch.setattr(owner, name, wrong)
    agrees = verification.repeat_exactly(wf.published("setting3").select(arm, "sgd"))
    assert agrees.to_dict() == {arm: False, "sgd": True}
