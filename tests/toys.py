"""Small tasks, models and results for the tests."""

import math
from dataclasses import dataclass

import torch
from torch import nn

from wfcore import Method, Results, Task

# Enough for a real run on the shipped sample to take a moment.
TINY = {"epochs": 1, "widths": 16, "batch_size": 250, "workers": 1, "device": "cpu"}
HERE = {"epochs": 2, "batch_size": 16, "seeds": 2, "workers": 1, "device": "cpu"}


def toy_tasks(count=2, size=110):
    """Each task labels Gaussian points by its own linear map. 88 train, so one batch is short."""
    generator, tasks = torch.Generator().manual_seed(0), []
    for index in range(count):
        inputs = torch.randn(size + 50, 6, generator=generator)
        labels = (inputs @ torch.randn(6, 3, generator=generator)).argmax(1)
        tasks.append(
            Task(f"toy {index}", (inputs[:size], labels[:size]), (inputs[size:], labels[size:]))
        )
    return tasks


def smooth_net():
    """With no ReLU kink to amplify rounding, two correct loops agree closely."""
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3))


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Linear(6, 3)])

    def forward(self, inputs, task):
        return self.heads[task](inputs)


@dataclass(frozen=True)
class NewHead(Method):
    def begin_task(self, stage):
        stage.model.requires_grad_(False).heads.append(nn.Linear(6, 3))
        return stage


class Explode(Method):
    factor: float = 1.0

    def update(self, step, update):
        return {name: change * self.factor * self.factor for name, change in update.items()}


def made_up(matrices, experiment="setting1", epochs=1):
    """Results from {arm: [accuracy matrix of each seed]}. None is a seed that diverged."""
    rows, records = [], {}
    for arm, seeds in matrices.items():
        size = len(next(matrix for matrix in seeds if matrix))
        for seed, matrix in enumerate(seeds):
            rows += [
                {"arm": arm, "seed": seed, "after_task": after + 1, "task": task + 1}
                | {"accuracy": matrix[after][task] if matrix else math.nan}
                | {"status": "ok" if matrix else "diverged"}
                for after in range(size)
                for task in range(after + 1)
            ]
        records[arm] = {
            "preset": "custom",
            "protocol": {"tasks": list("ABCD"[:size]), "epochs": [epochs] * size},
            "settings": {"optimizer": {"name": "sgd", "rate": 0.1}, "hyperparameters": {}},
            "points": {},
            "precision": "float32",
            "at_edge": [],
            "seeds": list(range(len(seeds))),
        }
    empty = {name: [] for name in ("tuning", "grid", "curves", "weights")}
    return Results.from_rows(experiment, records, {"accuracy": rows, **empty})
