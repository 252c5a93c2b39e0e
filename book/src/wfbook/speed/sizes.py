"""The friction step beside a plain loop, on networks and batches that no experiment uses."""

from collections.abc import Iterator

from wfbook.speed.steps import Shape, timed
from wfbook.speed.timing import Timing, fast_path
from wfcore.experiments.networks import ConvNet
from wfcore.training.isolation import isolated
from wfcore.training.run import Execution

SHAPES = (
    Shape("one layer of 48 units", (48,), 4, rounds=5),
    Shape("two layers of 1,200 units", (1200, 1200), 16, rounds=5),
    Shape("two layers of 1,200 units", (1200, 1200), 512, rounds=5),
    Shape("convolutions of 16 and 32 channels", (16, 32, 64), 64, rounds=5, model=ConvNet),
)


def cases(device: str) -> Iterator[Timing]:
    with isolated(device):
        for shape in SHAPES:
            yield timed(shape, Execution(device, "float32", fast_path(device)), "plain loop")
