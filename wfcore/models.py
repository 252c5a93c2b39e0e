"""The paper's network, and how any model is called."""

import inspect
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


def task_keywords(model: nn.Module, task: int) -> dict[str, int]:
    """A model asks for the task's index by giving `forward` an argument named `task`."""
    return {"task": task} if "task" in inspect.signature(model.forward).parameters else {}


class MLP(nn.Module):
    """A ReLU network that returns logits, with Xavier uniform weights and zero biases."""

    def __init__(
        self, widths: Sequence[int] = (256, 256, 256), inputs: int = 784, classes: int = 10
    ) -> None:
        super().__init__()
        layers = [nn.Linear(*shape) for shape in pairwise((inputs, *widths, classes))]
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.hidden = nn.ModuleList(layers[:-1])
        self.head = layers[-1]

    def forward(self, inputs: Tensor) -> Tensor:
        activity = inputs.flatten(1)
        for layer in self.hidden:
            activity = layer(activity).relu()
        logits: Tensor = self.head(activity)
        return logits
