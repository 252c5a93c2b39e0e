"""EWC++ (Chaudhry et al. 2018): the "EWC" of the A-GEM paper, and so of Liu's comparison."""

from typing import Any

import torch

from wfcore.checks import number
from wfcore.methods.base import Method, Stage, Step, Tensors

WINDOW, DECAY = 10, 0.1


class EWCPlusPlus(Method):
    """Adds strength * F (w - w*)^2 to the loss, with F and w* from the last task alone.

    F is a moving average of squared batch gradients, which makes it depend on the batch size. At
    a task's end it is scaled to [0, 1] over all the weights. `strength` is not that of `EWC`.
    """

    strength: float = 10.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", number("strength", self.strength))

    def begin_task(self, stage: Stage) -> Stage:
        weights = {name: w for name, w in stage.model.named_parameters() if w.requires_grad}
        zeros = {name: torch.zeros_like(w) for name, w in weights.items()}
        state = {"steps": 0, "window": zeros, "running": zeros, "fisher": zeros}
        return stage._replace(state=state | stage.state | {"anchor": weights})

    def gradient(self, step: Step, gradient: Tensors) -> Tensors:
        fisher, anchor = step.state["fisher"], step.state["anchor"]
        return {
            name: g + 2 * self.strength * fisher[name] * (step.weights[name] - anchor[name])
            for name, g in gradient.items()
        }

    def observe(self, step: Step, gradient: Tensors, update: Tensors) -> Any:
        steps = step.state["steps"] + 1
        full, window, running = steps % WINDOW == 0, {}, {}
        for name, g in gradient.items():
            total, old = step.state["window"][name] + g * g, step.state["running"][name]
            running[name] = torch.where(full, DECAY * old + (1 - DECAY) / WINDOW * total, old)
            window[name] = torch.where(full, 0, total)
        return step.state | {"steps": steps, "window": window, "running": running}

    def end_task(self, stage: Stage) -> Any:
        running, steps = stage.state["running"], int(stage.state["steps"])
        if steps < WINDOW:  # a task this short would otherwise leave nothing to protect
            share, window = (1 - DECAY) / steps, stage.state["window"]
            running = {name: DECAY * f + share * window[name] for name, f in running.items()}
        low, high = torch.cat([f.flatten() for f in running.values()]).aminmax()
        spread = torch.where(high > low, high - low, 1)
        fisher = {name: (f - low) / spread for name, f in running.items()}
        return {"running": running, "fisher": fisher}
