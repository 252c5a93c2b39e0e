import importlib

import pytest
import torch
from joblib.externals.loky import get_reusable_executor
from torch import nn

import wfcore as wf
from toys import HERE, TINY, Explode, Heads, NewHead, smooth_net, toy_tasks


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
def test_a_seed_gives_one_result_however_the_sweep_is_run(how, trained):
    class Local(wf.Method):  # like a class from a notebook cell, it travels by value
        strength: float = 0.5

        def gradient(self, step, gradient):
            return {name: self.strength * g for name, g in gradient.items()}

    arms = [wf.Arm("a", Local, rate=0.5), wf.Arm("b", Local(2), rate=0.5)]
    state = torch.get_rng_state()
    alone = compare(arms[1], cache=False, seeds=1)
    trained.clear()
    among = compare("adam", *arms, cache=False, seeds=3, **how)
    assert bool(trained) == ("workers" not in how)  # the workers did not hand their runs back
    assert alone.per_seed("b").loc[0].equals(among.per_seed("b").loc[0])
    assert not among.per_seed("a").equals(among.per_seed("b"))
    assert torch.equal(state, torch.get_rng_state())


def test_workers_never_run_other_code_than_the_parent_has(tmp_path, monkeypatch):
    (tmp_path / "users_module.py").write_text(
        "import wfcore\nSCALE = 1\nclass Scaled(wfcore.Method):\n"
        "    def update(self, step, update): return {k: SCALE * u for k, u in update.items()}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    get_reusable_executor().shutdown()  # so that new workers find the module
    module = importlib.import_module("users_module")
    module.SCALE = 0
    results = compare(wf.Arm("frozen", module.Scaled, rate=0.5), workers=2)
    assert results.tables["weights"]["moved"].max() == 0


class Derived(wf.Method):
    power: float = 0.0

    def __post_init__(self):
        object.__setattr__(self, "scale", 10**self.power)

    def update(self, step, update):
        return {name: self.scale * change for name, change in update.items()}


class Shuffled(nn.Module):
    def __init__(self):
        super().__init__()
        self.net, self.order = smooth_net(), torch.randperm(6)

    def forward(self, inputs):
        return self.net(inputs[:, self.order])


@pytest.mark.filterwarnings("ignore:Could not stack")
@pytest.mark.parametrize("model", [smooth_net, Shuffled])
def test_a_stack_never_gives_one_runs_attributes_to_another(model):
    arm = wf.Arm("mine", Derived, grid={"power": [-3, 0, 2]})
    eager, stacked = (
        wf.compare(toy_tasks(), model, [arm], **HERE, path=p) for p in ("eager", "stacked")
    )
    assert eager.tables["tuning"].equals(stacked.tables["tuning"])


def test_a_backbone_that_the_factory_shares_is_not_trained_in_place():
    backbone = nn.Linear(6, 8)
    before = backbone.weight.clone()
    wf.compare(toy_tasks(), lambda: nn.Sequential(backbone, nn.Linear(8, 3)), ["sgd"], **HERE)
    assert torch.equal(backbone.weight, before)


def test_hooks_see_images_as_the_model_does():
    class Looking(wf.Method):
        def begin_task(self, stage):
            inputs, labels = stage.examples.take(torch.arange(100))
            assert inputs.max() == stage.earlier[0].inputs.max() == 1
            return stage._replace(examples=(inputs, labels))

    results = wf.run("setting1", arms=[wf.Arm("mine", Looking)], seeds=1, **TINY)
    assert results.records["mine"]["steps"] == [16 + 1]


def test_a_model_that_asks_for_the_task_may_grow_but_not_train_jointly():
    results = wf.compare(toy_tasks(), Heads, [wf.Arm("grown", NewHead, rate=1)], **HERE)
    assert results.per_seed("grown")["forgetting"].tolist() == [0, 0]
    with pytest.raises(wf.InputError, match="cannot take `task`"):
        wf.compare(toy_tasks(), Heads, ["joint"], **HERE)
