"""Curvature friction with one thing changed at a time."""

from dataclasses import replace

from torch import Tensor

from wfcore.methods import CurvatureFriction, Stage
from wfcore.sweeps.arms import BUILT_IN, Arm


class _Altered(CurvatureFriction):
    """For two tasks, where S is one task's A."""

    def altered(self, matrix: Tensor) -> Tensor:
        raise NotImplementedError

    def begin_task(self, stage: Stage) -> Stage:
        sums = stage.state["sums"]
        layers = {name: self.altered(matrix) for name, matrix in sums["layers"].items()}
        return super().begin_task(stage._replace(state={"sums": sums | {"layers": layers}}))


class Diagonal(_Altered):
    def altered(self, matrix: Tensor) -> Tensor:
        return matrix.diagonal().diag()


class Normalised(_Altered):
    def altered(self, matrix: Tensor) -> Tensor:
        return matrix / matrix.diagonal().mean()


MUS = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)


def _arm(name: str, method: CurvatureFriction, lowest: float = 3) -> Arm:
    return Arm(name, method, rate=0.3, grid={"mu": MUS[MUS.index(lowest) :][:6]})


ARMS = (
    _arm("curvature-friction", CurvatureFriction()),
    _arm("real-inputs", CurvatureFriction("real"), 1),
    _arm("one-gaussian", CurvatureFriction("moment-matched")),
    _arm("uniform-noise", CurvatureFriction("uniform"), 10),
    _arm("1000-patterns", CurvatureFriction(patterns=1000)),
    _arm("100-patterns", CurvatureFriction(patterns=100), 30),
    _arm("diagonal", Diagonal(), 30),
    _arm("normalised", Normalised(), 1),
    replace(BUILT_IN["sgd-tuned"], grid={"rate": (3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1)}),
)
