"""Three permuted tasks of the sample, by our methods and by Avalanche's, on one thread.

Avalanche gets tensors in memory, and no logger or metric. Neither side is timed while it tests.
"""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import torch
from avalanche.benchmarks import benchmark_from_datasets, with_classes_timeline
from avalanche.benchmarks.scenarios.task_aware import with_task_labels
from avalanche.benchmarks.utils import AvalancheDataset, DataAttribute, TaskLabels
from avalanche.models import PNN
from avalanche.training import supervised
from avalanche.training.plugins import EvaluationPlugin
from torch import nn
from torch.utils.data import TensorDataset

from wfbook.speed.timing import Timing, fast_path, in_turns, require_alike, train_untested
from wfcore import methods
from wfcore.experiments.sources import Permuted
from wfcore.models import MLP, task_keywords
from wfcore.tasks import Examples
from wfcore.training import measure
from wfcore.training.isolation import isolated
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.run import Execution, Optimizer, Protocol, Run

TASKS, BATCH, EPOCHS, RATE, ROUNDS, WIDTHS = 3, 10, 2, 0.03, 3, (256, 256)
# The two sides draw other batches and memories, so they differ as two seeds do.
SAME_ACCURACY = 5.0
# Avalanche's EWC squares the gradients of batches and has no factor 1/2, hence another strength.
PAIRS: dict[str, tuple[methods.Method, Any]] = {
    "plain SGD": (methods.Plain(), supervised.Naive),
    "EWC": (methods.EWC(10), partial(supervised.EWC, ewc_lambda=50, mode="online", decay_factor=1)),
    "A-GEM": (methods.AGEM(), partial(supervised.AGEM, patterns_per_exp=250, sample_size=256)),
    "PNN": (methods.PNN(), supervised.PNNStrategy),
    "replay": (methods.Replay(), partial(supervised.Replay, mem_size=250 * (TASKS - 1))),
}


def _stream(parts: Sequence[Examples]) -> Any:
    datasets = [
        AvalancheDataset(
            TensorDataset(inputs, labels),
            data_attributes=[
                DataAttribute(labels.tolist(), "targets"),
                TaskLabels([task] * len(labels)),
            ],
        )
        for task, (inputs, labels) in enumerate(parts)
    ]
    benchmark = with_task_labels(with_classes_timeline(benchmark_from_datasets(train=datasets)))
    experiences = list(benchmark.train_stream)
    for experience in experiences:  # a set, with which Avalanche's own heads cannot index
        experience.classes_in_this_experience = sorted(experience.classes_in_this_experience)
    return experiences


def _case(name: str, device: str) -> Timing:
    (method, strategy), sgd = PAIRS[name], Optimizer("sgd", RATE)
    protocol = Protocol(
        Permuted(TASKS, sample=True), partial(MLP, WIDTHS), (EPOCHS,) * TASKS, BATCH
    )
    path = fast_path(device)
    run = Run(protocol, Execution(device, "float32", path), method, sgd, sgd, seed=0)
    splits = split_tasks(run)
    stream, models = _stream([split["train"].to("cpu") for split in splits]), {}

    def ours() -> None:
        learner = Learner(run, splits, None)
        train_untested(learner)
        models["ours"] = learner.model

    def theirs() -> None:
        models["theirs"] = model = PNN(2, 784, WIDTHS[0]) if name == "PNN" else MLP(WIDTHS)
        learner = strategy(
            model=model,
            optimizer=torch.optim.SGD(model.parameters(), lr=RATE),
            criterion=nn.CrossEntropyLoss(),
            train_mb_size=BATCH,
            train_epochs=EPOCHS,
            device=device,
            evaluator=EvaluationPlugin(loggers=[]),
        )
        for experience in stream:
            learner.train(experience)

    def average(model: nn.Module) -> float:
        scores = []
        for task, split in enumerate(splits):
            keywords = (
                {"task_labels": task} if isinstance(model, PNN) else task_keywords(model, task)
            )
            scores.append(measure.accuracy(model.eval(), split["test"], keywords, bfloat16=False))
        return fmean(scores)

    times = in_turns(ours, theirs, device, ROUNDS)
    require_alike(name, average(models["ours"]), average(models["theirs"]), SAME_ACCURACY)
    case = f"{name}, three tasks"
    if name == "PNN":
        sizes = (sum(w.numel() for w in model.parameters()) / 1e6 for model in models.values())
        case += " ({:.2f} million weights, against {:.2f})".format(*sizes)
    return Timing(case, "Avalanche", "float32", *times)


def cases(device: str) -> Iterator[Timing]:
    # Avalanche warns of its own deprecated calls, whatever the filters.
    with isolated(device), warnings.catch_warnings(record=True):
        yield from (_case(name, device) for name in PAIRS)
