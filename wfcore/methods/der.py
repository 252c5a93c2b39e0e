"""Dark Experience Replay, in its form DER++ (Buzzega et al. 2020)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, mse_loss

from wfcore.checks import number
from wfcore.inputs import as_floats
from wfcore.methods.base import Stage, Step
from wfcore.methods.replay import Replay
from wfcore.models import task_keywords


class DERPlusPlus(Replay):
    """On stored examples, adds alpha * the squared error from their stored logits, and beta * their
    cross-entropy.

    As in Avalanche, and unlike the paper, the logits are taken at the end of an example's task, and
    one batch of stored examples serves both terms.
    """

    alpha: float = 0.1
    beta: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("alpha", "beta"):
            object.__setattr__(self, name, number(name, getattr(self, name)))

    @torch.no_grad()
    def end_task(self, stage: Stage) -> Any:
        state, earlier = super().end_task(stage), [stage.state["logits"]] if stage.state else []
        added, keywords = (
            state["inputs"][sum(map(len, earlier)) :],
            task_keywords(stage.model, stage.task),
        )
        logits = [stage.model(as_floats(x).clone(), **keywords) for x in added.split(250)]
        return state | {"logits": torch.cat([*earlier, *logits])}

    def loss(self, step: Step, loss: Tensor) -> Tensor:
        rows = step.draws["rows"]
        labels, tasks, stored = (step.state[k][rows] for k in ("labels", "tasks", "logits"))
        logits = step.logits[-len(rows) :]
        for task in range(step.task) if step.task_aware else ():
            own = step.predict(step.weights, step.batch[0], task)[-len(rows) :]
            logits = torch.where(tasks[:, None] == task, own, logits)
        # A class that the model masks has a logit of minus infinity, and nothing to match.
        now, then = (z.where(stored.isfinite() & logits.isfinite(), 0) for z in (logits, stored))
        return loss + self.alpha * mse_loss(now, then) + self.beta * cross_entropy(logits, labels)
