"""Each rival against an ordinary PyTorch loop written from its description."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector as flat
from torch.nn.utils import vector_to_parameters

from naive import naive_tasks
from runs import assert_same, make, outcomes
from toys import HERE, smooth_net, toy_tasks
from wfcore import InputError, Task, compare
from wfcore.methods import AGEM, EWC, HPBP, PNN, EWCPlusPlus, Pseudorehearsal, Replay, Stage
from wfcore.methods.agem import project
from wfcore.methods.pnn import Progressive
from wfcore.models import MLP, MultiHeadMLP
from wfcore.sweeps.given import Given
from wfcore.tasks import Examples
from wfcore.training.learner import Learner, split_tasks

EPOCHS = (2, 2, 2)


def start(run):
    torch.manual_seed(run.seed_for("weights"))
    return run.protocol.model()


def slope(model, loss):
    return flat(torch.autograd.grad(loss, [*model.parameters()]))


def descend(model, run, gradient):
    moved = flat(model.parameters()).detach() - run.optimizer.rate * gradient
    vector_to_parameters(moved, model.parameters())


def test_ewc_is_a_separate_quadratic_for_each_task():
    run = make(EWC(strength=20), epochs=EPOCHS)
    model, anchors = start(run), []
    for _, (x, y), batches in naive_tasks(run):
        for rows in batches:
            w = flat(model.parameters())
            penalty = sum(20 / 2 * (f * (w - old) ** 2).sum() for f, old in anchors)
            descend(model, run, slope(model, cross_entropy(model(x[rows]), y[rows]) + penalty))
        singles = [slope(model, cross_entropy(model(a), b)) for a, b in zip(x, y, strict=True)]
        anchors.append((torch.stack(singles).square().mean(0), flat(model.parameters()).detach()))
    assert_same(outcomes(run)[0], model, "eager")


@pytest.mark.parametrize("epochs", [4, 1], ids=["24 steps a task", "less than a window"])
def test_ewc_plus_plus_follows_its_description(epochs):
    run = make(EWCPlusPlus(strength=2), epochs=(epochs,) * 3)
    model, running, fisher, anchor = start(run), 0, 0, 0
    for _, (x, y), batches in naive_tasks(run):
        squares = []
        for rows in batches:
            plain = slope(model, cross_entropy(model(x[rows]), y[rows]))
            penalty = 2 * (fisher * (flat(model.parameters()) - anchor) ** 2).sum()
            descend(model, run, plain + slope(model, penalty))
            squares.append(plain**2)
            if len(squares) == min(10, len(batches)):
                running, squares = 0.1 * running + 0.9 * sum(squares) / len(squares), []
        fisher = (running - running.min()) / (running.max() - running.min())
        anchor = flat(model.parameters()).detach()
    assert_same(outcomes(run)[0], model, "eager")


def heads():
    model = MultiHeadMLP((8,), classes=3, heads=3)
    model.network = MLP((8,), inputs=6, classes=9)
    return model


@pytest.mark.parametrize("model", [smooth_net, heads])
def test_agem_projects_only_when_the_memory_disagrees(model):
    """The memory here holds every example, and the reference batch is all of it."""
    run = make(AGEM(per_class=100, reference=1000), epochs=EPOCHS, model=model)
    first, other = toy_tasks()
    tasks = Given.of([first, Task("again", first.train, first.test), other])
    run = replace(run, protocol=replace(run.protocol, tasks=tasks))
    network, memory, conflicts = start(run), [], []

    def loss(x, y, task):
        return cross_entropy(network(x, task) if model is heads else network(x), y)

    for task, (x, y), batches in naive_tasks(run):
        for rows in batches:
            g = slope(network, loss(x[rows], y[rows], task))
            if memory:
                r = slope(network, sum(loss(*kept) for kept in memory) / len(memory))
                conflicts.append(bool(g @ r < 0))
                g = g - (g @ r) / (r @ r) * r if conflicts[-1] else g
            descend(network, run, g)
        memory.append((x, y, task))
    assert set(conflicts) == {True, False}
    assert_same(outcomes(run)[0], network, "eager")


@pytest.mark.parametrize(
    ("reference", "expected"),
    [((1, 0), (1, 2)), ((0, -1), (1, 0)), ((0, 0), (1, 2)), ((0, -1e-30), (1, 2))],
    ids=["agrees", "conflicts", "zero", "its length underflows"],
)
def test_a_projection_worked_on_paper(reference, expected):
    def named(pair):
        return {name: torch.tensor([float(v)]) for name, v in zip("ab", pair, strict=True)}

    torch.testing.assert_close(project(named((1, 2)), named(reference)), named(expected))


def test_replay_trains_on_the_batch_joined_with_stored_examples():
    run = make(Replay(per_class=2), epochs=EPOCHS)  # at most 12 are stored: all join each batch
    model, kept = start(run), []
    for task, (x, y), batches in naive_tasks(run):
        for rows in batches:
            loss = cross_entropy(model(x[rows]), y[rows])
            if kept:
                loss = (
                    loss
                    + cross_entropy(
                        model(torch.stack([a for a, _ in kept])), torch.stack([b for _, b in kept])
                    )
                ) / 2
            descend(model, run, slope(model, loss))
        order = torch.randperm(
            88, generator=torch.Generator().manual_seed(run.seed_for("end", task))
        )
        for label in range(3):
            kept += [(x[row], y[row]) for row in order if y[row] == label][:2]
    assert_same(outcomes(run)[0], model, "eager")


def stage_of(examples, state, task=0):
    generator = torch.Generator().manual_seed(task)
    return Stage(task, None, examples, (), state, generator, 10, None, "sgd", 1)


def test_the_memory_is_a_balanced_random_sample_of_class_sorted_data():
    examples = Examples(torch.arange(1000.0)[:, None], torch.arange(1000) // 100)
    memory = AGEM().end_task(stage_of(examples, {}))
    assert memory["labels"].bincount().tolist() == [25] * 10
    assert torch.equal(memory["inputs"][:, 0] // 100, memory["labels"].float())
    assert 44 < (memory["inputs"] % 100).mean() < 55
    assert AGEM().draw(stage_of(examples, memory, 1), 7)["rows"].shape == (7, 250)

    memory = AGEM().end_task(stage_of(examples, memory, 1))
    assert memory["tasks"].bincount().tolist() == [250, 250]
    rows = AGEM().draw(stage_of(examples, memory, 2), 50)["rows"]
    assert {len(step.unique()) for step in rows} == {256}
    assert len(rows.unique()) == 500


@pytest.mark.parametrize("input_laterals", [False, True])
def test_pnn_is_a_column_a_task_with_a_separate_map_from_each_earlier_one(input_laterals):
    run = make(PNN(input_laterals), epochs=EPOCHS)
    columns = [[start(run)]]

    def predict(x, task):
        hidden = [
            sum(net[0](x) for net in (nets if input_laterals else nets[:1])).tanh()
            for nets in columns[: task + 1]
        ]
        return sum(net[2](h) for net, h in zip(columns[task], hidden, strict=True))

    for task, (x, y), batches in naive_tasks(run):
        if task:
            torch.manual_seed(run.seed_for("global begin", task))
            columns.append([smooth_net() for _ in range(task + 1)])
        optimizer = torch.optim.SGD(nn.ModuleList(columns[-1]).parameters(), run.optimizer.rate)
        for rows in batches:
            optimizer.zero_grad()
            cross_entropy(predict(x[rows], task), y[rows]).backward()
            optimizer.step()

    learner = Learner(run, split_tasks(run), None)
    for task in range(3):
        learner.begin_task(task)
    ours = copy.deepcopy(learner.model)
    ours.load_state_dict(outcomes(run)[0].weights)
    for task in range(3):
        torch.testing.assert_close(ours(x, task), predict(x, task), atol=2e-5, rtol=0)


def test_ten_columns_hold_21_times_the_weights_of_one():
    def network():
        return MLP((256, 256))

    stage = stage_of(None, {})._replace(model=network(), new_model=network)
    for task in range(10):
        stage = PNN().begin_task(stage._replace(task=task))
    assert isinstance(stage.model, Progressive)
    ratio = len(flat(stage.model.parameters())) / len(flat(network().parameters()))
    assert ratio == pytest.approx(21.4, abs=0.05)


def test_pnn_refuses_what_it_cannot_build_before_any_training(trained):
    def normalised():
        return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Linear(8, 3))

    with pytest.raises(InputError, match="pnn builds its columns"):
        compare(toy_tasks(), normalised, ["sgd", "pnn"], **HERE)
    assert trained == []
    with pytest.raises(InputError, match="limit is 100,000,000"):
        PNN().check_model(MLP((256, 256)), 200)


def ending(run, task):
    """The generator of a task's end, after it has picked the examples that set the noise."""
    generator = torch.Generator().manual_seed(run.seed_for("end", task))
    torch.randperm(88, generator=generator)
    return generator


@pytest.mark.parametrize("strength", [2, 1e6])
def test_hpbp_takes_the_implicit_step_at_any_strength(strength):
    run = make(HPBP(patterns=20, strength=strength), epochs=EPOCHS)
    model, anchors, rate = start(run), [], run.optimizer.rate
    for task, (x, y), batches in naive_tasks(run):
        for rows in batches:
            descend(model, run, slope(model, cross_entropy(model(x[rows]), y[rows])))
            # The minimiser of |w - stepped|^2 / (2 rate) and the tasks' penalties together.
            pulled = flat(model.parameters()).detach() + sum(
                rate * strength * h * w for h, w in anchors
            )
            stiffness = 1 + sum(rate * strength * h for h, _ in anchors)
            vector_to_parameters(pulled / stiffness, model.parameters())
        inputs = torch.rand(20, 6, generator=ending(run, task))
        squares = sum(slope(model, model(row)[k]) ** 2 for row in inputs for k in range(3))
        anchors.append((squares / 20, flat(model.parameters()).detach()))
    assert_same(outcomes(run)[0], model, "eager")


@pytest.mark.parametrize("model", [smooth_net, heads])
def test_pseudorehearsal_trains_on_fixed_targets_from_a_fresh_pool(model):
    run = make(Pseudorehearsal(patterns=12, strength=3), epochs=EPOCHS, model=model)
    network = start(run)

    def predict(x, task):
        return network(x, task) if model is heads else network(x)

    for task, (x, y), batches in naive_tasks(run):
        generator = torch.Generator().manual_seed(run.seed_for("begin", task))
        noises = [torch.rand(12 // task, 6, generator=generator) for _ in range(task)]
        pool = [(z, old, predict(z, old).softmax(1).detach()) for old, z in enumerate(noises)]
        for rows in batches:
            rehearsed = sum(cross_entropy(predict(z, old), p) / task for z, old, p in pool)
            loss = cross_entropy(predict(x[rows], task), y[rows]) + 3 * rehearsed
            descend(network, run, slope(network, loss))
    assert_same(outcomes(run)[0], network, "eager")
