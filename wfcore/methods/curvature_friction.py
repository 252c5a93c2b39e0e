"""Curvature friction as a method of the training loop."""

import contextlib
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad
from torch.overrides import TorchFunctionMode

from wfcore import pseudopatterns
from wfcore.checks import number
from wfcore.curvature import layers, moments, preconditioner, squares
from wfcore.curvature.activations import names_in
from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.noise import PseudopatternMethod
from wfcore.models import task_keywords


class CurvatureFriction(PseudopatternMethod):
    """Scales each layer's step by the matrix G of `wfcore.curvature.preconditioner`.

    Batch norm keeps the statistics that the first task to use it left.
    """

    noise: str = "class-matched"
    mu: float = 30.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mu", number("mu", self.mu))

    def check_model(self, model: nn.Module, tasks: int) -> None:
        layers.require_supported(model, squares.trainable(model))

    def end_task(self, stage: Stage) -> Any:
        batches = pseudopatterns.batches(self.source(stage), self.patterns, stage.generator)
        measured = moments.measure(stage.model, batches, task_keywords(stage.model, stage.task))
        return {"sums": preconditioner.accumulated(stage.state.get("sums", {}), measured)}

    def begin_task(self, stage: Stage) -> Stage:
        sums, mus = stage.state["sums"], dict.fromkeys(squares.trainable(stage.model), self.mu)
        for layer in preconditioner.layers_to_hold(sums, stage.model).values() if self.mu else ():
            layer.eval()
        on_steps = preconditioner.preconditioners(sums, stage.model, mus)
        quicker = _quicker_on_inputs(stage, on_steps["layers"])
        on_inputs = {name: on_steps["layers"].pop(name) for name in quicker}
        return stage._replace(state=stage.state | {"on_steps": on_steps, "on_inputs": on_inputs})

    def _around_forward(self, step: Step) -> contextlib.AbstractContextManager[Any]:
        pairs = [(step.weights[name], matrix) for name, matrix in step.state["on_inputs"].items()]
        return _OnInputs(pairs) if pairs else contextlib.nullcontext()

    def update(self, step: Step, update: Tensors) -> Tensors:
        return preconditioner.precondition(step.state["on_steps"], update)


def _quicker_on_inputs(stage: Stage, matrices: Tensors) -> list[str]:
    """Under SGD a linear layer's step is a sum of (output gradient)(input)^T, so G may go on the
    inputs. That is less work where the batch has fewer examples than the layer has units.

    What weight decay, a subclass or a calling method adds would not pass through those inputs.
    """
    if (
        stage.optimizer != "sgd"
        or stage.weight_decay
        or type(stage.method) is not CurvatureFriction
    ):
        return []
    inputs = stage.examples.take(torch.arange(min(8, len(stage.examples)))).inputs
    simple = squares.outer_products(stage.model, inputs, task_keywords(stage.model, stage.task))
    wide = [
        names_in(name)[0]
        for name, layer in stage.model.named_modules()
        if type(layer) is nn.Linear and stage.batch_size < layer.out_features
    ]
    return [name for name in wide if name in matrices and name in simple]


class _OnInputs(TorchFunctionMode):
    """Each of these linear layers gives its usual output, but learns as if its input were a G."""

    def __init__(self, pairs: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.pairs = pairs

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is linear and len(args) == 3:
            for weight, matrix in self.pairs:
                if args[1] is weight:
                    return _linear(matrix, *args)
        return function(*args, **(kwargs or {}))


def _linear(matrix: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outputs = linear(inputs, weight.detach(), None if bias is None else bias.detach())
    size, biased = weight.shape[1], len(matrix) > weight.shape[1]
    turned = pad(inputs.detach(), (0, int(biased)), value=1) @ matrix
    learner = linear(turned[..., :size], weight)
    if biased and bias is not None:
        learner = learner + turned[..., size:] * bias
    # The difference is zero, and has the gradient that is wanted.
    return outputs + (learner - learner.detach()).to(outputs.dtype)
