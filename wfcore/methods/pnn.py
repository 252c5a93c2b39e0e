"""Progressive neural networks (Rusu et al. 2016), with plain linear laterals."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from wfcore.checks import InputError, flag
from wfcore.methods.base import Method, Stage
from wfcore.models import MAX_WEIGHTS, MLP

Layers = list[tuple[nn.Linear, nn.Module]]


class PNN(Method):
    """Freezes the network and adds a column for each task. It needs the task's index at test time.

    Each layer of a column also reads the layer below it in every earlier column. With
    `input_laterals` the first layer does so too, as in the code of Chaudhry et al. (2019).
    """

    input_laterals: bool = False
    acts_on_first_task = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "input_laterals", flag("input_laterals", self.input_laterals))

    def check_model(self, model: nn.Module, tasks: int) -> None:
        first, *others = (linear.weight.numel() for linear, _ in _layers(model))
        if (size := tasks * first + math.comb(tasks + 1, 2) * sum(others)) > MAX_WEIGHTS:
            raise InputError(
                f"On {tasks} tasks pnn would grow to {size:,} weights; the limit is "
                f"{MAX_WEIGHTS:,}. Use fewer tasks, narrower layers or another arm."
            )

    def begin_task(self, stage: Stage) -> Stage:
        model = stage.model if isinstance(stage.model, Progressive) else Progressive()
        # Each lateral starts as that layer of a fresh network would.
        networks = (
            [stage.new_model() for _ in range(stage.task + 1)] if stage.task else [stage.model]
        )
        column = nn.ModuleList()
        for depth, copies in enumerate(zip(*map(_layers, networks), strict=True)):
            used = copies if depth or self.input_laterals else copies[:1]
            column.append(Merged([linear for linear, _ in used], used[0][1], same_input=not depth))
        model.requires_grad_(False).columns.append(column)
        return stage._replace(model=model)


class Merged(nn.Module):
    """The sum of several linear maps and then an activation, in one matrix product.

    k terms that differ only in their values, such as the biases, or maps of the same input, are
    held as their sum over sqrt(k). Under SGD that trains exactly as the k terms would.
    """

    def __init__(self, maps: Sequence[nn.Linear], activation: nn.Module, same_input: bool) -> None:
        super().__init__()
        root, weights = math.sqrt(len(maps)), [linear.weight.detach() for linear in maps]
        self.input_gain, self.bias_gain = root if same_input else 1.0, root
        joined = torch.stack(weights).sum(0) / root if same_input else torch.cat(weights, 1)
        self.weight = nn.Parameter(joined)
        self.bias = nn.Parameter(torch.stack([m.bias.detach() for m in maps]).sum(0) / root)
        self.activation = activation

    def forward(self, inputs: Tensor) -> Tensor:
        sums = nn.functional.linear(
            inputs * self.input_gain, self.weight, self.bias * self.bias_gain
        )
        activity: Tensor = self.activation(sums)
        return activity


class Progressive(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.ModuleList()

    def forward(self, inputs: Tensor, task: int) -> Tensor:
        *hidden, heads = zip(*list(self.columns)[: task + 1], strict=True)
        seen = [inputs.flatten(1)] * (task + 1)
        for layers in hidden:
            *earlier, newest = (layer(x) for layer, x in zip(layers, seen, strict=True))
            # Joined without the newest column, so that no gradient passes through frozen ones.
            frozen, width = torch.cat(earlier, 1) if earlier else newest[:, :0], newest.shape[1]
            seen = [frozen[:, : width * (column + 1)] for column in range(task)]
            seen.append(torch.cat([frozen, newest], 1))
        logits: Tensor = heads[-1](seen[-1])
        return logits


def _layers(model: nn.Module) -> Layers:
    """Each linear layer of a plain stack, with whatever follows it."""
    if isinstance(model, MLP) and type(model).forward is MLP.forward:
        *hidden, head = (part for part in model.modules() if isinstance(part, nn.Linear))
        return [*((linear, nn.ReLU()) for linear in hidden), (head, nn.Identity())]
    parts = list(model) if type(model) is nn.Sequential else [model]
    parts = parts[1:] if isinstance(parts[0], nn.Flatten) else parts
    starts = [at for at, part in enumerate(parts) if type(part) is nn.Linear]
    linears: list[nn.Linear] = [part for part in parts if type(part) is nn.Linear]
    chained = all(a.out_features == b.in_features for a, b in pairwise(linears))
    # Each linear layer has two trainable tensors, and nothing else may have any.
    trainable = [w.requires_grad for w in (*model.parameters(), *model.buffers())]
    if starts[:1] != [0] or not chained or trainable != [True] * 2 * len(linears):
        raise InputError(
            "pnn builds its columns from an nn.Sequential of trainable linear layers with biases, "
            f"and activations between them. It cannot take this {type(model).__name__}."
        )
    ends = [*starts[1:], len(parts)]
    return [
        (linear, nn.Sequential(*parts[start + 1 : end]))
        for linear, start, end in zip(linears, starts, ends, strict=True)
    ]
