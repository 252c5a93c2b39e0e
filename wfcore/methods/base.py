"""What a method is: frozen hyperparameters, explicit state, and hooks into the one loop."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, dataclass_transform

import torch
from torch import Tensor, nn

from wfcore.tasks import Examples

Tensors = dict[str, Tensor]
HOOKS = ("begin_task", "draw", "batch", "loss", "gradient", "update", "observe", "end_task")


class Stage(NamedTuple):
    """One run at the start or the end of a task."""

    task: int
    """The task's index, from 0."""
    model: nn.Module
    """The model, in evaluation mode. Parameters that need no gradient stay frozen, and a part
    on which a hook calls `eval()` stays in evaluation mode during training."""
    examples: Examples
    """What this task trains on."""
    earlier: tuple[Examples, ...]
    """The training examples of the earlier tasks."""
    state: Any
    """The method's state: tensors, in dicts, lists or tuples. It starts as an empty dict."""
    generator: torch.Generator
    """A CPU generator that depends only on the run's seed and the task."""
    batch_size: int
    """How many examples a step has."""
    new_model: Callable[[], nn.Module]
    """Builds another network as the run's first was built, with weights of its own."""
    optimizer: str
    """This task's optimizer: "sgd", "adam" or "adamw"."""
    epochs: int
    """How many epochs this task has."""
    epoch: int = 0
    """In `draw`, how many of them are done."""
    method: "Method | None" = None
    """The run's method. It is not `self` where one method calls the hooks of another."""
    weight_decay: float = 0.0
    """That of this task's optimizer."""


class Step(NamedTuple):
    """One run at one training step."""

    task: int
    """The task's index, from 0."""
    inputs: Tensor
    """This step's examples of the task, cropped and flipped if the comparison asks for that."""
    labels: Tensor
    """Their classes."""
    weights: Tensors
    """The trainable parameters by name, before this step."""
    previous: Tensors
    """The same parameters as the last task left them."""
    rate: Any
    """The learning rate, as the schedule has it at this step."""
    state: Any
    """The method's state."""
    draws: Tensors
    """This step's share of `Method.draw`."""
    predict: Callable[..., Tensor]
    """Logits from weights, inputs and, if it is not this one, a task's index. It leaves
    batch-norm statistics as they are. Given `previous`, it is the old network in evaluation
    mode. For other weights, `training=False` asks for that mode."""
    task_aware: bool
    """Whether the model takes the task's index."""
    augment: Callable[[Tensor], Tensor] = lambda inputs: inputs
    """Crops and flips other inputs, such as stored ones, with this step's own random draws."""
    batch: Any = None
    """In `loss`: the inputs and labels that `Method.batch` returned."""
    logits: Any = None
    """In `loss`: the model's outputs on that batch."""


@dataclass_transform(frozen_default=True)
class Method:
    """Subclass this, declare hyperparameters as fields, and override the hooks that you need.

    Hooks are written for one run, and return new values instead of changing their arguments.
    On the fast paths a `float` field arrives as a tensor with one element, so that one compiled
    step serves a whole grid.

    >>> import wfcore as wf
    >>> class Anchor(wf.Method):
    ...     strength: float = 1.0
    ...
    ...     def loss(self, step, loss):
    ...         drift = sum(((w - step.previous[k]) ** 2).sum() for k, w in step.weights.items())
    ...         return loss + self.strength * drift
    >>> Anchor(strength=2)
    Anchor(strength=2)
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        # Inheriting these lets a subclass carry its own @dataclass(frozen=True) as well.
        del cls.__setattr__, cls.__delattr__

    def __setattr__(self, name: str, value: object) -> None:
        raise dataclasses.FrozenInstanceError(
            f"A method is frozen, so {name!r} cannot be set. Return it from a hook as state."
        )

    @property
    def acts_on_first_task(self) -> bool:
        """Whether hooks other than `end_task` run during the first task.

        By default they do only in a method that overrides `observe`. Other methods have nothing
        to protect yet, and so share one training of the first task. To change that, set
        `acts_on_first_task = True` in the class.
        """
        return overrides(self, "observe")

    def check_model(self, model: nn.Module, tasks: int) -> None:
        """Raise `InputError` if this method cannot train `model` on so many tasks."""

    def _for_dry_run(self) -> "Method":
        """This method with less to do between tasks."""
        return self

    def begin_task(self, stage: Stage) -> Stage:
        """Set up a task: `stage._replace(...)` with another model, examples or state."""
        return stage

    def draw(self, stage: Stage, steps: int) -> Tensors:
        """Random values for the next epoch, from `stage.generator`, with one row a step."""
        return {}

    def batch(self, step: Step) -> tuple[Tensor, Tensor]:
        """Change the inputs and labels of the forward pass. A label of -100 adds no loss."""
        return step.inputs, step.labels

    def _around_forward(self, step: Step) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        """Change the batch's mean cross-entropy before it is differentiated."""
        return loss

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        """Change the gradient before the optimizer sees it."""
        return gradient

    def update(self, step: Step, update: Tensors) -> Tensors:
        """Change the optimizer's step before it is added to the weights."""
        return update

    def observe(self, step: Step, gradient: Tensors, update: Tensors) -> Any:
        """The next state, in the same shapes, from the step really taken and the gradient of the
        task's loss alone, without what `loss` or `gradient` added."""
        return step.state

    def end_task(self, stage: Stage) -> Any:
        """The state to carry into the next task."""
        return stage.state


class Plain(Method):
    """Nothing against forgetting: the optimizer alone."""


def overrides(method: Method, hook: str) -> bool:
    return getattr(type(method), hook) is not getattr(Method, hook)


def with_values(method: Method, values: dict[str, Any]) -> Method:
    """A copy of `method` with other values in its fields, made without its own checks."""
    method = copy.copy(method)
    vars(method).update(values)
    return method


def hyperparameters(method: Any) -> dict[str, Any]:
    """A method's fields by name, with the ones declared `float` as floats."""
    values = {}
    for field in dataclasses.fields(method):
        value = getattr(method, field.name)
        declared_float = field.type in (float, "float") and isinstance(value, int | float)
        values[field.name] = float(value) if declared_float else value
    return values
