"""A few steps of an arm in float64, which end at the same weights on any processor.

They take a small network of the experiment's kind through up to three tasks made from the shipped
sample. A few sums of the weights are stored with the arm's results, for `wfcore verify` to repeat.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from wfcore.experiments.experiment import Experiment
from wfcore.methods.base import with_values
from wfcore.tasks import Examples, Task
from wfcore.training.loop import train
from wfcore.training.run import Execution, Protocol, Run, TaskSource

# Twelve steps a task, which is more than the window of EWC++.
TASKS, EXAMPLES, BATCH_SIZE, WIDTH, SUMS = 3, 400, 27, 8, 3
FEWER_PATTERNS = 25
# Rounding stays some forty times below this, and the slowest arm's steps a hundred times above.
TOLERANCE = 1e-9


@dataclass(frozen=True)
class _Shortened:
    source: TaskSource

    def load(self, seed: int) -> Sequence[Task]:
        generator = torch.Generator().manual_seed(0)

        def shortened(examples: Examples) -> tuple[torch.Tensor, torch.Tensor]:
            part = examples.take(torch.arange(EXAMPLES))
            # Blank pixels would leave the root of the inputs' covariance to rounding.
            noise = torch.randint(128, part.stored.shape, generator=generator, dtype=torch.uint8)
            return part.stored // 2 + noise, part.labels

        pairs = {task.name: shortened(task.train) for task in self.source.load(seed)[:TASKS]}
        return [Task(name, pair, pair) for name, pair in pairs.items()]

    def checksums(self) -> dict[str, Any]:
        return self.source.checksums()


def seed_of(record: dict[str, Any]) -> int:
    """A few steps cannot show the number of epochs or the precision, so those choose the seed."""
    text = json.dumps(
        [record[key] for key in ("protocol", "settings", "precision")], sort_keys=True
    )
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:4])


def sums(experiment: Experiment, run: Run, depth: int, seed: int) -> list[float]:
    """For the method and optimizers of `run`, on a network with `depth` hidden layers."""
    tasks, method = min(TASKS, len(run.protocol.epochs)), run.method
    if hasattr(method, "patterns"):
        method = with_values(method, {"patterns": max(1, method.patterns // FEWER_PATTERNS)})
    source, model = (
        _Shortened(experiment.source(tasks, True)),
        partial(experiment.model, [WIDTH] * depth),
    )
    protocol = Protocol(source, model, (1,) * tasks, BATCH_SIZE, run.protocol.held_out)
    execution = Execution("cpu", "float64", "eager")
    run = replace(
        run, protocol=protocol, execution=execution, method=method, seed=seed, tested=False
    )
    (outcome,) = train([run], [None], keep_weights=True)
    weights = torch.cat([w.flatten().double() for w in outcome.weights.values()])
    signs = torch.randint(2, (SUMS, len(weights)), generator=torch.Generator().manual_seed(0))
    return [
        float(f"{total:.13g}") for total in (2.0 * signs - 1).double() @ weights.nan_to_num(0, 0, 0)
    ]


def agree(stored: Sequence[float], found: Sequence[float]) -> bool:
    pairs = zip(stored, found, strict=True)
    return all(abs(a - b) <= TOLERANCE * max(1, abs(a)) for a, b in pairs)
