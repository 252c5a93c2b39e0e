"""These need the extra `bench`."""

import pytest
import torch

import wfcore as wf
from toys import toy_tasks

avalanche = pytest.importorskip("avalanche")


@pytest.fixture
def benchmark():
    def dataset(part):
        made = torch.utils.data.TensorDataset(*part)
        made.targets = part.labels.tolist()
        return made

    tasks = toy_tasks()
    return avalanche.benchmarks.nc_benchmark(
        [dataset(task.train) for task in tasks],
        [dataset(task.test) for task in tasks],
        n_experiences=2,
        task_labels=True,
        shuffle=False,
        one_dataset_per_exp=True,
        class_ids_from_zero_in_each_exp=True,
    )


def test_tasks_come_from_a_benchmark(benchmark):
    for read, given in zip(wf.tasks.from_avalanche(benchmark), toy_tasks(), strict=True):
        for ours, theirs in ((read.train, given.train), (read.test, given.test)):
            rows = (sorted(torch.column_stack([*part]).tolist()) for part in (ours, theirs))
            assert next(rows) == next(rows)


@pytest.mark.parametrize("reset", [False, True])
def test_friction_holds_in_a_strategy_that_adds_a_head(benchmark, reset):
    model = avalanche.models.MTSimpleMLP(input_size=6, hidden_size=8)
    sgd = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    optimizer = wf.WeightFriction(sgd, mu=0, curve=lambda w, mu: torch.zeros_like(w))
    strategy = avalanche.training.Naive(
        model=model, optimizer=optimizer, train_mb_size=16, evaluator=None
    )
    body, moved = model.features[0].weight, []
    for mu, experience in zip((0, 1), benchmark.train_stream, strict=True):
        optimizer.mu, before = mu, body.detach().clone()
        strategy.train(experience, reset_optimizer_state=reset)
        moved.append(not torch.equal(body, before))
    assert moved == [True, False]
    assert {w for group in sgd.param_groups for w in group["params"]} == {*model.parameters()}
