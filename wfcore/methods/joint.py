"""The ceiling: a learner that never loses access to old data."""

from wfcore.methods.base import Method, Stage
from wfcore.tasks import concatenate


class Joint(Method):
    """Train on all the tasks so far at once, for as many steps as any other method takes."""

    def begin_task(self, stage: Stage) -> Stage:
        return stage._replace(examples=concatenate([*stage.earlier, stage.examples]))
