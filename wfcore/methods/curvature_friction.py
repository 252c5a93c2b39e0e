"""Curvature friction as a method of the training loop."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad
from torch.overrides import TorchFunctionMode

from wfcore.checks import number
from wfcore.curvature import resistance, squares
from wfcore.curvature.layers import names_in
from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.noisy import Noisy
from wfcore.models import task_keywords


class CurvatureFriction(Noisy):
    """Scales each layer's step by the matrix G of `wfcore.curvature.resistance`."""

    noise: str = "class-matched"
    mu: float = 30.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "mu", number("mu", self.mu))

    def check_model(self, model: nn.Module, tasks: int) -> None:
        resistance.layers_of(model)

    def end_task(self, stage: Stage) -> Any:
        inputs = self.source(stage).sample(self.patterns, stage.generator)
        sums, keywords = stage.state.get("sums", {}), task_keywords(stage.model, stage.task)
        return {"sums": resistance.consolidated(sums, stage.model, inputs, **keywords)}

    def begin_task(self, stage: Stage) -> Stage:
        mus = dict.fromkeys(squares.trainable(stage.model), self.mu)
        gates = resistance.gates(stage.state["sums"], dict(stage.model.named_parameters()), mus)
        # What a subclass or a calling method adds to a step would not pass through gated inputs.
        own = all(
            getattr(type(stage.method), hook, None) is getattr(CurvatureFriction, hook)
            for hook in ("loss", "gradient", "update", "observe")
        )
        quicker = _quicker_on_inputs(stage, gates["layers"]) if own else []
        on_inputs = {name: gates["layers"].pop(name) for name in quicker}
        return stage._replace(state=stage.state | {"on_steps": gates, "on_inputs": on_inputs})

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        if not step.state["on_inputs"]:
            return loss
        with _GatedInputs([(step.weights[k], gate) for k, gate in step.state["on_inputs"].items()]):
            logits = step.predict(step.weights, step.inputs)
        return cross_entropy(logits, step.labels)

    def update(self, step: Step, update: Tensors) -> Tensors:
        return resistance.resisted(step.state["on_steps"], update)


def _quicker_on_inputs(stage: Stage, gates: Tensors) -> list[str]:
    """Under SGD a linear layer's step is a sum of (slope)(input)^T, so G may go on the inputs.

    That is less work where the batch has fewer examples than the layer has units.
    """
    if stage.optimizer != "sgd":
        return []
    inputs = stage.examples.take(torch.arange(min(8, len(stage.examples)))).inputs
    simple = squares.outer_products(stage.model, inputs, task_keywords(stage.model, stage.task))
    wide = [
        names_in(name)[0]
        for name, layer in stage.model.named_modules()
        if type(layer) is nn.Linear and stage.batch_size < layer.out_features
    ]
    return [name for name in wide if name in gates and name in simple]


class _GatedInputs(TorchFunctionMode):
    """Each of these linear layers gives its usual output, but learns as if its input were a G."""

    def __init__(self, gates: list[tuple[Tensor, Tensor]]) -> None:
        super().__init__()
        self.gates = gates

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is linear and len(args) == 3:
            for weight, gate in self.gates:
                if args[1] is weight:
                    return _gated(gate, *args)
        return function(*args, **(kwargs or {}))


def _gated(gate: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    outputs = linear(inputs, weight.detach(), None if bias is None else bias.detach())
    if bias is not None and len(gate) > weight.shape[1]:
        inputs, weight = pad(inputs, (0, 1), value=1), torch.cat([weight, bias[:, None]], 1)
    learner = linear(inputs.detach() @ gate, weight)
    # Only its gradient is wanted. With its value overwritten, the compiler drops that product.
    learner.detach().zero_()
    return outputs + learner
