"""Times the friction step beside a plain PyTorch loop and beside its own matrix products.

Both sides do the same work on one thread. They take turns, and the median round counts.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from statistics import median
from typing import Any

import pandas as pd
import torch
from torch import nn

from wfcore.experiments.environment import environment
from wfcore.experiments.sources import Images
from wfcore.methods import Friction
from wfcore.models import MLP
from wfcore.training import measure
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.loop import isolated, prepare, train_epoch
from wfcore.training.run import Execution, Optimizer, Protocol, Run

MU, RATE, STACK = 20.0, 0.01, 100
SMALL, LARGE = ((256, 256), 10), ((256, 256, 256), 128)
# Both sides must end this close, in points of test accuracy, for a timing to count.
SAME_ACCURACY = 2.0


class Ours:
    """The real loop's epochs on a second task, where friction acts."""

    def __init__(
        self, widths: tuple[int, ...], batch: int, execution: Execution, runs: int
    ) -> None:
        tasks = Images(("MNIST", "Fashion-MNIST"), sample=True)
        protocol, sgd = Protocol(tasks, partial(MLP, widths), (1, 1), batch), Optimizer("sgd", RATE)
        run = Run(protocol, execution, Friction(MU), sgd, sgd, seed=0)
        splits = split_tasks(run)
        # Whole batches only, as at the paper's scale.
        train = splits[1]["train"]
        size = len(train.labels) // batch * batch
        splits[1]["train"] = self.train = train.take(torch.arange(size))
        self.test, self.steps = splits[1]["test"], size // batch
        self.learners = [Learner(run, splits, None) for _ in range(runs)]
        self.model = self.learners[0].model
        self.prepared = prepare(self.learners, 1)

    def epoch(self) -> None:
        train_epoch(self.learners, *self.prepared)


class PlainLoop:
    """Friction as a reader would write it, from the same weights and in the same order."""

    def __init__(self, ours: Ours, autocast: bool) -> None:
        learner = ours.learners[0]
        self.inputs, self.labels = ours.train
        self.model = learner.run.protocol.model().to(self.inputs.device)
        self.model.load_state_dict(ours.model.state_dict())
        self.batch, self.autocast = learner.run.protocol.batch_size, autocast
        self.order = torch.Generator().set_state(learner.order.get_state())

    def epoch(self) -> None:
        order = torch.randperm(len(self.labels), generator=self.order).to(self.labels.device)
        for rows in order.split(self.batch):
            self.model.zero_grad()
            with torch.autocast(rows.device.type, torch.bfloat16, enabled=self.autocast):
                loss = nn.functional.cross_entropy(self.model(self.inputs[rows]), self.labels[rows])
            loss.backward()
            with torch.no_grad():
                for w in self.model.parameters():
                    z = torch.exp(-(MU * w).abs())
                    assert w.grad is not None
                    w.sub_(4 * z / (1 + z) ** 2 * w.grad, alpha=RATE)


def _products(widths: tuple[int, ...], batch: int, steps: int) -> Callable[[], None]:
    """An epoch's matrix products alone. The first layer needs no gradient for its input."""
    pairs = []
    for layer, (inputs, outputs) in enumerate(pairwise((784, *widths, 10))):
        x, w, d = torch.rand(batch, inputs), torch.rand(outputs, inputs), torch.rand(batch, outputs)
        pairs += [(x, w.T), (d.T, x)] + [(d, w)] * (layer > 0)
    outputs_of = [a @ b for a, b in pairs]

    def epoch() -> None:
        for _ in range(steps):
            for (a, b), out in zip(pairs, outputs_of, strict=True):
                torch.mm(a, b, out=out)

    return epoch


def _seconds(work: Callable[[], None], device: str) -> float:
    began = time.perf_counter()
    work()
    if device != "cpu":
        torch.cuda.synchronize(device)
    return time.perf_counter() - began


def _case(
    shape: tuple[tuple[int, ...], int], execution: Execution, peer: str, rounds: int
) -> dict[str, Any]:
    (widths, batch), device = shape, execution.device
    runs = STACK if execution.path == "stacked" else 1
    ours = Ours(widths, batch, execution, runs)
    plain = PlainLoop(ours, autocast=peer.endswith("autocast"))
    alone = peer == "matrix products alone"
    theirs = _products(widths, batch, ours.steps) if alone else plain.epoch
    times = [(_seconds(ours.epoch, device), _seconds(theirs, device)) for _ in range(1 + rounds)]
    ours_time, peer_time = (median(side) for side in zip(*times[1:], strict=True))
    if (path := ours.prepared[0].name) == "eager":
        raise RuntimeError("The step could not be compiled, so there is no fast path to time.")
    if not alone:
        a, b = (
            measure.accuracy(side.model, ours.test, {}, bfloat16=False) for side in (ours, plain)
        )
        if not abs(a - b) <= SAME_ACCURACY:
            raise RuntimeError(f"The {path} path reached {a}% and the plain loop {b}%.")
    return {
        "case": f"friction step, batch {batch}" + f", each of {runs} stacked runs" * (runs > 1),
        "peer": peer,
        "device": environment(device)["device"],
        "precision": execution.precision,
        "ours_seconds": ours_time / ours.steps / runs,
        "peer_seconds": peer_time / ours.steps,
        "warm_up_seconds": max(0.0, times[0][0] - ours_time),
        "torch": environment(device)["torch"],
    }


def _cases(device: str) -> Iterator[tuple[Any, Execution, str]]:
    path = "compiled" if device == "cpu" else "stacked"
    single, half = (Execution(device, precision, path) for precision in ("float32", "bfloat16"))
    yield SMALL, single, "plain loop"
    yield LARGE, single, "plain loop"
    if device == "cpu":
        yield LARGE, single, "matrix products alone"
    yield LARGE, half, "plain loop"
    yield LARGE, half, "plain loop under autocast"


def benchmark(device: str, rounds: int = 31) -> pd.DataFrame:
    """Seconds a step for each case. Run it on an otherwise idle machine."""
    with isolated(device):
        return pd.DataFrame([_case(*case, rounds) for case in _cases(device)])
