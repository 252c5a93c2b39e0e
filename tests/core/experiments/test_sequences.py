"""The permuted and split experiments, from parameters to figures."""

import pytest
import torch

import wfcore as wf
from toys import TINY
from wfbook.claims import findings, sequence_claims, sequence_figures
from wfcore.experiments import catalogue, verification
from wfcore.sweeps.settings import Settings
from wfcore.training.learner import split_tasks


def plan(name, **parameters):
    return catalogue.experiment(name).plan(Settings.read(parameters))


@pytest.mark.parametrize(
    ("name", "size"), [("setting3", 50_000), ("chaudhry", 55_000), ("split-task", 48_000)]
)
def test_the_full_data_gives_the_stated_training_size(name, size):
    assert plan(name)[0].protocol.training_size(60_000) == size


def test_a_seed_has_its_own_permutations_and_all_share_one_copy_of_the_data():
    made, (arm,) = plan("setting3", tasks=3, arms="adam")
    first, again, tuning = (split_tasks(made.run(arm, {}, seed)) for seed in (0, 0, 1000))
    orders = [tuple(task["train"].columns.tolist()) for task in (*first, *tuning)]
    assert len(set(orders)) == 6
    assert len({task["train"].source.data_ptr() for task in (*first, *tuning)}) == 1
    for task, same in zip(first, again, strict=True):
        assert torch.equal(task["train"].inputs, same["train"].inputs)
        assert torch.equal(task["train"].columns, task["test"].columns)
        assert set(task["train"].rows.tolist()).isdisjoint(task["validation"].rows.tolist())


def test_workers_see_the_permutations_that_the_parent_does():
    options = TINY | {"tasks": 2, "arms": "sgd", "cache": False}
    alone, shared = (wf.run("setting3", **options | {"workers": n}) for n in (1, 2))
    assert alone.accuracy.equals(shared.accuracy)


def test_the_three_forms_of_split_mnist():
    for form, labels, outputs in (
        ("task", [0, 1], 2),
        ("domain", [0, 1], 2),
        ("class", [6, 7], 10),
    ):
        protocol = plan(f"split-{form}")[0].protocol
        task, model = protocol.tasks.load(0)[3], protocol.model()
        assert task.name == "MNIST 6/7"
        assert task.test.labels.unique().tolist() == labels
        keywords = wf.models.task_keywords(model, 3)
        assert bool(keywords) == (form == "task")
        assert model(task.test.inputs, **keywords).shape == (200, outputs)


def test_a_sequence_is_reported_verified_and_drawn():
    results = wf.run("chaudhry", **TINY, tasks=3, arms="sgd, pnn, replay", sgd_rate=0.3, seeds=2)
    assert (results.per_seed("pnn")["forgetting"] == 0).all()
    assert verification.retrain(results, ["pnn"], Settings(workers=1))["agrees"].all()
    assert "no test of the rivals" in sequence_claims.chaudhry_answer(results)
    assert set(findings.against(results, "sgd").index) == {"PNN", "Replay"}
    line = sequence_figures.as_tasks_accumulate({"": results}).draw().axes[0].lines[0]
    assert line.get_ydata()[-1] == pytest.approx(results.per_seed("sgd")["average"].mean())
    cell = sequence_figures.matrices(results).draw().axes[0].collections[0].get_array()[2, 0]
    assert cell == pytest.approx(results.per_seed("sgd")["task 1"].mean())


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("setting1", {"tasks": 5}, "always has tasks 2"),
        ("setting3", {"tasks": 201}, "from 2 to 200"),
        ("setting3", {"tasks": 100, "arms": "pnn"}, "the limit is 100,000,000"),
        ("split-task", {"arms": "joint"}, "cannot take `task`"),
    ],
)
def test_what_cannot_run_is_refused_before_training(name, parameters, message, trained):
    with pytest.raises(wf.InputError, match=message):
        wf.run(name, **parameters)
    assert trained == []
