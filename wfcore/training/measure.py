"""What is recorded about a model while it trains."""

import math
from typing import Any

import torch
from torch import nn

from wfcore.inputs import as_floats
from wfcore.methods import Tensors
from wfcore.tasks import Examples
from wfcore.training.step import products_in

# On a CPU, a larger batch makes a convolutional network twice as slow to test.
CPU_BATCH, GPU_BATCH = 250, 1000
# Six bins a decade, from 0.001 to 10.
SIZE_EDGES = (0.0, *(float(f"{10 ** (k / 6 - 3):.3g}") for k in range(25)))


def checkpoints(epochs: int) -> set[int]:
    """Epochs 1, 2, 5, 10, 20, 50, ... and the last. Testing at all of them would double a run."""
    spaced = {digit * 10**power for power in range(len(str(epochs))) for digit in (1, 2, 5)}
    return {epoch for epoch in spaced if epoch < epochs} | {epochs}


@torch.no_grad()
def accuracy(
    model: nn.Module, examples: Examples, keywords: dict[str, int], *, bfloat16: bool
) -> float:
    """Percent correct, or NaN if any output is not finite."""
    with products_in(examples.labels.device, bfloat16):
        batches = examples.stored.split(CPU_BATCH if examples.labels.is_cpu else GPU_BATCH)
        logits = torch.cat([model(as_floats(inputs).clone(), **keywords) for inputs in batches])
    # A logit of minus infinity is a masked class, not a divergence.
    best, predicted = logits.max(dim=1)
    if not best.isfinite().all():
        return math.nan
    return 100 * int((predicted == examples.labels).sum()) / len(examples.labels)


def movement(before: Tensors, after: Tensors) -> list[dict[str, Any]]:
    """For each bin of |w| before a task: how many weights it holds, and their mean |change|."""
    old = torch.cat([w.flatten() for w in before.values()]).cpu().double()
    new = torch.cat([after[name].detach().flatten() for name in before]).cpu().double()
    bins = torch.bucketize(old.abs(), torch.tensor(SIZE_EDGES[1:], dtype=old.dtype), right=True)
    counts, totals = bins.bincount().tolist(), bins.bincount((new - old).abs()).tolist()
    highs = (*SIZE_EDGES[1:], math.inf)
    return [
        {"low": low, "high": high, "count": count, "moved": total / count}
        for low, high, count, total in zip(SIZE_EDGES, highs, counts, totals, strict=False)
        if count
    ]
