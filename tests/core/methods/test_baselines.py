"""SI, LwF and DER++ against plain loops that follow their papers' equations, and Avalanche's."""

import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector

from naive import naive_tasks
from runs import assert_same, make, outcomes
from toys import smooth_net
from wfcore.methods import SI, DERPlusPlus, LwF, Plain
from wfcore.models import task_keywords


class ThreeHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 8), nn.Tanh())
        self.heads = nn.ModuleList([nn.Linear(8, 3) for _ in range(3)])

    def forward(self, inputs, task):
        return self.heads[task](self.body(inputs))


def answers(model, inputs, task):
    return model(inputs, **task_keywords(model, task))


def start_of(run):
    torch.manual_seed(run.seed_for("weights"))
    model = run.protocol.model()
    return model, torch.optim.SGD(model.parameters(), run.optimizer.rate)


def in_whole_batches(method, model=smooth_net, epochs=(5, 5, 5)):
    """Every step sees all new and all stored examples, so their order plays no part."""
    run = make(method, model=model, epochs=epochs)
    return replace(run, protocol=replace(run.protocol, batch_size=500))


def test_si_follows_the_equations():
    run = make(SI(strength=0.7, damping=0.05), epochs=(2, 2, 2))
    model, optimizer = start_of(run)
    importance = 0
    for _, (x, y), batches in naive_tasks(run):
        anchor, credit = parameters_to_vector(model.parameters()).detach(), 0
        for rows in batches:
            optimizer.zero_grad()
            cross_entropy(model(x[rows]), y[rows]).backward()
            gradient = torch.cat([w.grad.flatten() for w in model.parameters()])
            before = parameters_to_vector(model.parameters())
            (0.7 * importance * (before - anchor) ** 2).sum().backward()
            optimizer.step()
            after = parameters_to_vector(model.parameters()).detach()
            credit = credit - gradient * (after - before.detach())
        importance = importance + credit.relu() / ((after - anchor) ** 2 + 0.05)
    assert_same(outcomes(run)[0], model, "eager")


@pytest.mark.parametrize("network", [smooth_net, ThreeHeads])
def test_lwf_follows_the_equations(network):
    run = make(LwF(strength=2, temperature=3), model=network, epochs=(2, 2, 2))
    model, optimizer = start_of(run)
    for task, (x, y), batches in naive_tasks(run):
        teacher = copy.deepcopy(model).requires_grad_(False)
        for rows in batches:
            loss = cross_entropy(answers(model, x[rows], task), y[rows])
            for old in range(task if network is ThreeHeads else min(task, 1)):
                targets = (answers(teacher, x[rows], old) / 3).softmax(1)
                loss = loss + 2 * cross_entropy(answers(model, x[rows], old) / 3, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    assert_same(outcomes(run)[0], model, "eager")


@pytest.mark.parametrize("network", [smooth_net, ThreeHeads])
def test_der_follows_the_equations(network):
    run = in_whole_batches(DERPlusPlus(per_class=500, alpha=0.3, beta=0.6), network)
    (model, optimizer), memory = start_of(run), []
    for task, (x, y), batches in naive_tasks(run):
        for _ in batches:
            loss = cross_entropy(answers(model, x, task), y)
            for old, (inputs, labels, then) in enumerate(memory):
                now = answers(model, inputs, old)
                kept = 0.3 * ((now - then) ** 2).mean() + 0.6 * cross_entropy(now, labels)
                loss = loss + kept / len(memory)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        memory.append((x, y, answers(model, x, task).detach()))
    assert_same(outcomes(run)[0], model, "eager")


# Avalanche's SI has a factor 1/2, and caps importances at 0.001, which this damping stays under.
THEIRS = {
    "SynapticIntelligence": (SI(strength=1e6, damping=1e5), {"si_lambda": 2e6, "eps": 1e5}),
    "LwF": (LwF(strength=2, temperature=3), {"alpha": 2, "temperature": 3}),
    "DER": (DERPlusPlus(500, 0.3, 0.6), {"alpha": 0.3, "beta": 0.6, "mem_size": 500}),
}


@pytest.mark.parametrize("name", THEIRS)
def test_avalanche_reaches_the_same_weights(name, monkeypatch):
    """This needs the extra `bench`."""
    avalanche = pytest.importorskip("avalanche")
    from avalanche.benchmarks.utils import DataAttribute, TaskLabels
    from avalanche.benchmarks.utils.classification_dataset import TaskAwareClassificationDataset

    # On a CPU, version 0.6 keeps a view of SI's old weights, sees no step, and trains as plain SGD.
    plugin = avalanche.training.plugins.SynapticIntelligencePlugin
    extract = plugin.extract_weights
    monkeypatch.setattr(plugin, "extract_weights", lambda m, *a: extract(copy.deepcopy(m), *a))

    method, options = THEIRS[name]
    run = in_whole_batches(method, epochs=(20, 20))
    datasets = [
        TaskAwareClassificationDataset(
            torch.utils.data.TensorDataset(x, y),
            data_attributes=[DataAttribute(y.tolist(), "targets"), TaskLabels([0] * len(y))],
        )
        for _, (x, y), _ in naive_tasks(run)
    ]
    model, optimizer = start_of(run)
    strategy = getattr(avalanche.training, name)(
        model=model,
        optimizer=optimizer,
        criterion=nn.CrossEntropyLoss(),
        train_mb_size=len(datasets[0]),
        train_epochs=20,
        evaluator=None,
        **options,
    )
    for experience in avalanche.benchmarks.benchmark_from_datasets(train=datasets).train_stream:
        strategy.train(experience)
    ours, plain = outcomes(run, replace(run, method=Plain()))
    assert_same(ours, model, "eager")
    assert (plain.weights["2.weight"] - ours.weights["2.weight"]).abs().max() > 0.01
