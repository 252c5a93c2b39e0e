"""Learning without Forgetting (Li and Hoiem 2016)."""

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from wfcore.checks import number
from wfcore.methods.base import Method, Stage, Step
from wfcore.models import task_keywords


class LwF(Method):
    """Adds `strength` times the KL divergence from the old network's answers on the new inputs.

    The answers are softened by `temperature`, and cover the classes that earlier tasks had. A model
    that takes the task's index is held to them under each earlier index.
    """

    strength: float = 1.0
    temperature: float = 2.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", number("strength", self.strength))
        temperature = number("temperature", self.temperature, positive=True)
        object.__setattr__(self, "temperature", temperature)

    def begin_task(self, stage: Stage) -> Stage:
        labels = [examples.labels.cpu() for examples in stage.earlier]
        heads = labels if task_keywords(stage.model, stage.task) else [torch.cat(labels)]
        return stage._replace(state={"classes": [each.unique() for each in heads]})

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        inputs = step.batch[0]
        for task, classes in enumerate(step.state["classes"]):
            new = step.predict(step.weights, inputs, task) if step.task_aware else step.logits
            old = step.predict(step.previous, inputs, task)
            new, old = ((z[:, classes] / self.temperature).log_softmax(1) for z in (new, old))
            loss = loss + self.strength * kl_div(new, old, reduction="batchmean", log_target=True)
        return loss
