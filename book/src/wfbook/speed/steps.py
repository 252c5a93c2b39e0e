"""The friction step beside a plain loop and beside its own matrix products, on one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import nn

from wfbook.speed import plain
from wfbook.speed.timing import Timing, fast_path, in_turns, require_alike
from wfcore.experiments.sources import Images
from wfcore.internals import onednn_product
from wfcore.methods import Friction
from wfcore.models import MLP
from wfcore.training import measure, products
from wfcore.training.devices import has_bfloat16
from wfcore.training.isolation import isolated
from wfcore.training.learner import Learner, split_tasks
from wfcore.training.loop import prepare, train_epoch
from wfcore.training.run import Execution, Optimizer, Protocol, Run

MU, RATE, STACK = 20.0, 0.01, 100
SAME_ACCURACY = 2.0


class Shape(NamedTuple):
    title: str
    widths: tuple[int, ...]
    batch: int
    rounds: int = 31
    model: Callable[[tuple[int, ...]], nn.Module] = MLP


SMALL, LARGE = Shape("friction step", (256, 256), 10), Shape("friction step", (256,) * 3, 128)


class Ours:
    """The real loop's epochs on a second task, where friction acts."""

    def __init__(self, shape: Shape, execution: Execution, runs: int) -> None:
        tasks, batch = Images(("MNIST", "Fashion-MNIST"), sample=True), shape.batch
        protocol = Protocol(tasks, partial(shape.model, shape.widths), (1, 1), batch)
        sgd = Optimizer("sgd", RATE)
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
        self.optimizer = torch.optim.SGD(self.model.parameters(), RATE)
        self.batch, self.autocast = learner.run.protocol.batch_size, autocast
        self.order = torch.Generator().set_state(learner.order.get_state())

    def epoch(self) -> None:
        order = torch.randperm(len(self.labels), generator=self.order).to(self.labels.device)
        batches, data = order.split(self.batch), (self.inputs, self.labels)
        plain.epoch(self.model, self.optimizer, MU, data, batches, autocast=self.autocast)


def _products(widths: tuple[int, ...], batch: int, steps: int, onednn: bool) -> Callable[[], None]:
    """An epoch's matrix products alone. The first layer needs no gradient for its input."""
    pairs = []
    for layer, (inputs, outputs) in enumerate(pairwise((784, *widths, 10))):
        x, w, d = torch.rand(batch, inputs), torch.rand(outputs, inputs), torch.rand(batch, outputs)
        pairs += [(x, w.T), (d.T, x)] + [(d, w)] * (layer > 0)
    outputs_of = [a @ b for a, b in pairs]

    def epoch() -> None:
        for _ in range(steps):
            for (a, b), out in zip(pairs, outputs_of, strict=True):
                if onednn and products.suits(a, b):
                    onednn_product(a, b)
                else:
                    torch.mm(a, b, out=out)

    return epoch


def timed(shape: Shape, execution: Execution, peer: str) -> Timing:
    widths, batch, device = shape.widths, shape.batch, execution.device
    runs = STACK if execution.path == "stacked" else 1
    case = f"{shape.title}, batch {batch}" + f", each of {runs} stacked runs" * (runs > 1)
    ours = Ours(shape, execution, runs)
    loop = PlainLoop(ours, autocast=peer.endswith("autocast"))
    alone = peer.startswith("matrix products")
    theirs = _products(widths, batch, ours.steps, "oneDNN" in peer) if alone else loop.epoch
    our_time, their_time, warm_up = in_turns(ours.epoch, theirs, device, shape.rounds)
    if ours.prepared[0].name == "eager":
        raise RuntimeError("The step could not be compiled, so there is no fast path to time.")
    if not alone:
        a, b = (
            measure.accuracy(side.model, ours.test, {}, bfloat16=False) for side in (ours, loop)
        )
        require_alike(case, a, b, SAME_ACCURACY)
    times = our_time / ours.steps / runs, their_time / ours.steps, warm_up
    return Timing(case, peer, execution.precision, *times)


def cases(device: str) -> Iterator[Timing]:
    path = fast_path(device)
    single, half = (Execution(device, precision, path) for precision in ("float32", "bfloat16"))
    with isolated(device):
        yield timed(SMALL, single, "plain loop")
        yield timed(LARGE, single, "plain loop")
        if device == "cpu":
            yield timed(LARGE, single, "matrix products alone")
            if products.mkl_is_slow():
                yield timed(LARGE, single, "matrix products alone, in oneDNN")
        if has_bfloat16(device):
            yield timed(LARGE, half, "plain loop")
            yield timed(LARGE, half, "plain loop under autocast")
