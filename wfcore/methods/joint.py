"""The ceiling: a learner that never loses access to old data."""

from wfcore.checks import InputError
from wfcore.methods.base import Method, Stage
from wfcore.models import task_keywords
from wfcore.tasks import concatenate


class Joint(Method):
    """Train on all the tasks so far at once, for as many steps as any other method takes."""

    def begin_task(self, stage: Stage) -> Stage:
        if task_keywords(stage.model, stage.task):
            raise InputError("joint mixes tasks in a batch, so its model cannot take `task`.")
        return stage._replace(examples=concatenate([*stage.earlier, stage.examples]))
