"""Hessian pseudopattern backpropagation (French and Chater 2002), approximated for image scale."""

from typing import Any

from wfcore.checks import number
from wfcore.curvature import hessian
from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.ewc import with_quadratic
from wfcore.methods.noise import PseudopatternMethod
from wfcore.models import task_keywords


class HPBP(PseudopatternMethod):
    """Penalises (strength / 2) H (w - w0)^2 for each earlier task.

    H is the diagonal of the Hessian of the pseudopatterns' squared error on the logits; its
    authors use the whole matrix. The penalty's step is implicit, and so stable at any strength.
    """

    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "strength", number("strength", self.strength))

    def end_task(self, stage: Stage) -> Any:
        inputs = self.source(stage).sample(self.patterns, stage.generator)
        keywords = task_keywords(stage.model, stage.task)
        return with_quadratic(stage, hessian(stage.model, inputs, "diagonal", **keywords).values)

    def update(self, step: Step, update: Tensors) -> Tensors:
        changed = {}
        for name, (importance, anchor) in step.state.items():
            # The new w solves w = (old w + update) - pull * (w - anchor).
            damping = 1 / (1 + step.rate * self.strength * importance)
            changed[name] = damping * update[name] + (1 - damping) * (anchor - step.weights[name])
        return update | changed
