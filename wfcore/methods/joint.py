"""The ceiling: a learner that never loses access to old data."""

from torch import nn

from wfcore.checks import InputError
from wfcore.methods.base import Method, Stage
from wfcore.models import task_keywords
from wfcore.tasks import concatenate


class Joint(Method):
    """Train on all the tasks so far at once, for as many steps as any other method takes."""

    def check_model(self, model: nn.Module, tasks: int) -> None:
        if task_keywords(model, 0):
            raise InputError("joint mixes tasks in a batch, so its model cannot take `task`.")

    def begin_task(self, stage: Stage) -> Stage:
        return stage._replace(examples=concatenate([*stage.earlier, stage.examples]))
