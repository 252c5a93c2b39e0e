"""The peer of most cases: training as a reader would write it, on tensors in memory."""

import torch
from torch import Tensor, nn
from torch.optim import SGD, Optimizer


def curve(w: Tensor, mu: float) -> Tensor:
    z = torch.exp(-(mu * w).abs())
    return 4 * z / (1 + z) ** 2


@torch.no_grad()
def step(optimizer: Optimizer, mu: float) -> None:
    (group,) = optimizer.param_groups
    if not mu:
        optimizer.step()
    elif isinstance(optimizer, SGD):
        for w in group["params"]:
            w.sub_(curve(w, mu) * w.grad, alpha=group["lr"])
    else:
        before = [w.clone() for w in group["params"]]
        optimizer.step()
        for w, old in zip(group["params"], before, strict=True):
            w.copy_(old + curve(old, mu) * (w - old))


def epoch(
    model: nn.Module,
    optimizer: Optimizer,
    mu: float,
    data: tuple[Tensor, Tensor],
    batches: tuple[Tensor, ...],
    *,
    autocast: bool = False,
) -> None:
    inputs, labels = data
    for rows in batches:
        optimizer.zero_grad()
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=autocast):
            loss = nn.functional.cross_entropy(model(inputs[rows]), labels[rows])
        loss.backward()
        step(optimizer, mu)
