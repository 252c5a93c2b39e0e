import pytest
import torch

import wfcore as wf
from toys import HERE, smooth_net, toy_tasks


class Explode(wf.Method):
    factor: float = 1.0

    def update(self, step, update):
        return {name: change * self.factor * self.factor for name, change in update.items()}


def compare(*arms, tasks=None, **parameters):
    return wf.compare(tasks or toy_tasks(), smooth_net, arms, **HERE | parameters)


RATES = wf.Arm("rates", grid={"rate": [1e-4, 0.3, 30]})


def test_the_best_validation_score_is_chosen_on_seeds_that_are_not_reported():
    results = compare(RATES, grid_seeds=1)
    tuning, grid = results.tables["tuning"], results.tables["grid"]
    chosen = results.records["rates"]["chosen"]
    assert chosen == tuning.groupby("point")["accuracy"].mean().idxmax()
    assert set(tuning["seed"]).isdisjoint(results.accuracy["seed"])
    final = results.per_seed("rates").loc[0, ["task 1", "task 2"]]
    assert grid[grid["point"] == chosen]["accuracy"].tolist() == final.tolist()


def test_test_data_chooses_nothing():
    wrong = [
        wf.Task(t.name, t.train, (t.test.inputs, (t.test.labels + 1) % 3)) for t in toy_tasks()
    ]
    honest, misled = compare(RATES), compare(RATES, tasks=wrong)
    assert honest.tables["tuning"].equals(misled.tables["tuning"])
    assert honest.records["rates"]["chosen"] == misled.records["rates"]["chosen"]
    assert not honest.accuracy.equals(misled.accuracy)


def test_a_best_point_at_the_edge_is_flagged():
    assert "edge" in repr(compare(wf.Arm("slow", grid={"rate": [1e-4, 1e-3]})))


@pytest.mark.parametrize("cache", [True, False])
def test_arms_share_a_first_task_and_repeated_runs(trained, cache):
    compare("sgd", "adam", wf.Arm("sgd again"), cache=cache)
    assert sorted(len(run.protocol.epochs) for run in trained) == [1, 1, 2, 2, 2, 2]


def test_a_diverged_point_is_recorded_and_never_chosen():
    results = compare(wf.Arm("mine", Explode, grid={"factor": [1e30, 1]}))
    status = results.tables["tuning"].groupby("point")["status"].first().to_dict()
    assert status == {"factor=1": "ok", "factor=1e+30": "diverged"}
    assert (results.records["mine"]["chosen"], results.diverged) == ("factor=1", [])


def test_diverged_arms_are_shown_as_such(tmp_path):
    arms = [wf.Arm("one", Explode(1e30)), wf.Arm("all", Explode, grid={"factor": [1e30, 1e31]})]
    with pytest.warns(UserWarning, match="diverged"):
        compare("sgd", *arms).save(tmp_path / "saved")
    results = wf.Results.load(tmp_path / "saved")
    assert results.diverged == ["one", "all"]
    assert results.table().loc["one", "seeds"] == "0 (2 more diverged)"
    assert results.table().loc["all", "settings"] == "every grid point diverged"
    assert results.summary().index.unique("arm").tolist() == ["sgd"]
    assert "diverged" in results.plot().get_suptitle()


@pytest.mark.parametrize("how", [{"workers": 2}, {"path": "stacked"}])
def test_a_seed_gives_one_result_however_the_sweep_is_run(how):
    class Local(wf.Method):  # like a class from a notebook cell, it travels by value
        strength: float = 0.5

        def gradient(self, step, gradient):
            return {name: self.strength * g for name, g in gradient.items()}

    arms = [wf.Arm("a", Local, rate=0.5), wf.Arm("b", Local(2), rate=0.5)]
    state = torch.get_rng_state()
    alone = compare(arms[1], cache=False, seeds=1)
    among = compare("adam", *arms, cache=False, seeds=3, **how)
    assert alone.per_seed("b").loc[0].equals(among.per_seed("b").loc[0])
    assert not among.per_seed("a").equals(among.per_seed("b"))
    assert torch.equal(state, torch.get_rng_state())
