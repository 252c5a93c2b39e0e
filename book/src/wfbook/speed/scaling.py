"""Ten times the runs, tasks or data, beside the smaller comparison done ten times over."""

from collections.abc import Iterator
from functools import partial
from math import comb
from pathlib import Path
from statistics import median
from typing import Any

import torch
from joblib.externals.loky import ProcessPoolExecutor

from wfbook.speed.timing import Timing, fast_path, seconds
from wfcore import comparison, datasets
from wfcore.methods import Friction
from wfcore.models import MLP
from wfcore.sweeps.arms import Arm
from wfcore.tasks import Task, permuted
from wfcore.training import measure
from wfcore.training.isolation import isolated
from wfcore.training.run import VALIDATION_SHARE

SMALL = {"runs": 2, "tasks": 2, "examples": 6000}
MODEL, TEST_EXAMPLES, ROUNDS = partial(MLP, (256, 256)), 1000, 3


def _part(examples: int) -> Task:
    digits = datasets.load("MNIST", sample=False)
    train = digits.train.take(torch.arange(examples))
    return Task("part", tuple(train), tuple(digits.test.take(torch.arange(TEST_EXAMPLES))))


def _comparison(device: str, runs: int, tasks: int, examples: int) -> float:
    path = fast_path(device)
    options: dict[str, Any] = {
        "epochs": 1,
        "batch_size": 10,
        "workers": 1,
        "cache": False,
        "path": path,
    }
    sequence = permuted(_part(examples), tasks, seed=0)
    arms = [Arm("friction", Friction, throughout=True)]

    def compare() -> None:
        results = comparison.compare(sequence, MODEL, arms, seeds=runs, device=device, **options)
        if "eager" in results.records["friction"]["paths"]:
            raise RuntimeError(f"The runs left the {path} path, so there is nothing to time.")

    return seconds(compare, device)


def _one_test(device: str) -> float:
    """The time to test one task of the small comparison, on its validation and test images."""
    count = round(VALIDATION_SHARE * SMALL["examples"]) + TEST_EXAMPLES
    (task,), model = permuted(_part(count), 1), MODEL().to(device)
    test = partial(measure.accuracy, model, task.train.to(device), {}, bfloat16=False)
    with isolated(device):
        return median(seconds(test, device) for _ in range(10 * ROUNDS))


def _peak_memory() -> int:
    """From Linux. getrusage would count the parent's peak too."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def _cases(device: str) -> list[Timing]:
    warm_up, warm = (_comparison(device, **SMALL) for _ in range(2))
    before = _peak_memory()
    timings: list[Timing] = []
    for name, size in SMALL.items():
        sides = SMALL | {name: 10 * size}, SMALL
        rounds = [[_comparison(device, **side) for side in sides] for _ in range(ROUNDS)]
        large, small = map(median, zip(*rounds, strict=True))
        peer, allowed = f"ten times {size:,}", 10 * small
        if name == "tasks":  # after each task, every task so far is tested
            more = SMALL["runs"] * (comb(10 * size + 1, 2) - 10 * comb(size + 1, 2))
            peer, allowed = f"{peer}, and {more} more tests", allowed + more * _one_test(device)
        case = f"{10 * size:,} {name}"
        timing = Timing(case, peer, "float32", large, allowed, max(0, warm_up - warm))
        # A process's peak never falls, so it can be read for the first case only.
        growth = None if timings else _peak_memory() / before
        timings.append(timing._replace(memory_growth=growth))
    return timings


def cases(device: str) -> Iterator[Timing]:
    with ProcessPoolExecutor(1) as fresh:  # whose peak memory is its own
        yield from fresh.submit(_cases, device).result()
