"""Plain replay: the simplest use of A-GEM's memory."""

import torch
from torch import Tensor

from wfcore.methods.base import Stage, Step, Tensors
from wfcore.methods.memory import IGNORED, Rehearsal, draw_rows, recalled, recalled_loss


class Replay(Rehearsal):
    """Train on each batch joined with as many stored examples, or all if there are fewer.

    Batch norm sees them together. The new and the stored examples each make half of the loss.
    """

    def draw(self, stage: Stage, steps: int) -> Tensors:
        return draw_rows(stage, steps, stage.batch_size)

    def batch(self, step: Step) -> tuple[Tensor, Tensor]:
        inputs, labels, _ = recalled(step)
        ignored = torch.full_like(labels, IGNORED)  # `loss` scores them, under their own tasks
        return torch.cat([step.inputs, inputs]), torch.cat([step.labels, ignored])

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        def predict(inputs: Tensor, task: int | None) -> Tensor:
            if len(step.logits) == len(step.labels):  # a calling method has left out `batch`
                return step.predict(step.weights, inputs, task)
            joined = (
                step.logits if task is None else step.predict(step.weights, step.batch[0], task)
            )
            return joined[-len(inputs) :]

        return (loss + recalled_loss(step, predict)) / 2
