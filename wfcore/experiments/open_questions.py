"""The questions with which the paper ends, each as an experiment at a reduced scale."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wfcore.experiments.experiment import Experiment
from wfcore.experiments.networks import BatchNormMLP, ConvNet, LayerNormMLP, RowLSTM
from wfcore.experiments.sources import Images, Permuted
from wfcore.experiments.variants import Frozen, Scheduled, WithDecay, WithMomentum, threshold
from wfcore.friction import gaussian
from wfcore.methods import CurvatureFriction, Friction, Method, Plain
from wfcore.models import MLP
from wfcore.sweeps.arms import Arm

LADDER = [float(f"{digit}e{power}") for power in range(-5, 7) for digit in (1, 3)]


def _from(lowest: float, count: int) -> list[float]:
    return LADDER[LADDER.index(lowest) :][:count]


def _control(rate: float, method: Method | type[Method] = Plain) -> Arm:
    """Six rates, from this one up."""
    return Arm("sgd-tuned", method, grid={"rate": _from(rate, 6)})


def _friction(
    mu: float, rate: float, method: Method | type[Method] = Friction, name: str = "friction-tuned"
) -> Arm:
    """Four values of mu at each of three rates, from these up."""
    return Arm(name, method, grid={"mu": _from(mu, 4), "rate": _from(rate, 3)})


def _inner_points(arms: tuple[Arm, ...]) -> dict[str, Any]:
    return {arm.name: {key: values[1] for key, values in arm.grid.items()} for arm in arms}


def _setting_1(
    name: str, *arms: Arm, model: Any = MLP, widths: Any = (256, 256, 256), **fixed: Any
) -> Experiment:
    return Experiment(
        f"open-{name}",
        lambda _, sample: Images(("MNIST", "Fashion-MNIST"), sample),
        arms,
        paper={"seeds": 5, "epochs": (10, 5), "widths": widths},
        quick={"seeds": 2},
        quick_points=_inner_points(arms),
        fixed={"tasks": 2, **fixed},
        model=model,
    )


def _capacity(width: int, *arms: Arm) -> Experiment:
    return Experiment(
        f"capacity-{width}",
        Permuted,
        tuple(replace(arm, throughout=True) for arm in arms),
        paper={"tasks": 50, "seeds": 3, "epochs": 1, "batch_size": 100, "widths": (width, width)},
        quick={"tasks": 4, "seeds": 2},
        quick_points=_inner_points(arms),
        throughout=True,
        held_out=1 / 6,
    )


def experiments() -> Iterator[Experiment]:
    yield _capacity(64, _control(1e-3), _friction(3, 0.001))
    yield _capacity(256, _control(3e-4), _friction(10, 0.003))
    yield _setting_1(
        "g",
        _control(3e-4),
        _friction(30, 0.03),
        _friction(300, 0.03, Friction(curve=gaussian), "gaussian"),
        _friction(10, 0.03, Friction(curve=threshold), "threshold"),
        _friction(10, 0.003, Frozen, "frozen"),
        _friction(10, 0.003, Scheduled(rising=True), "rising"),
        _friction(10, 0.003, Scheduled(rising=False), "falling"),
    )
    yield _setting_1(
        "momentum", _control(3e-5, WithMomentum(mu=0)), _friction(30, 0.003, WithMomentum)
    )
    yield _setting_1("decay", _control(3e-4, WithDecay(mu=0)), _friction(30, 0.01, WithDecay))
    yield _setting_1("batch-norm", _control(3e-4), _friction(10, 0.003), model=BatchNormMLP)
    yield _setting_1("layer-norm", _control(3e-4), _friction(30, 0.01), model=LayerNormMLP)
    conv = _setting_1(
        "conv", _control(3e-4), _friction(30, 0.03), model=ConvNet, widths=(8, 16, 128)
    )
    yield replace(conv, extra_arms=(_friction(1000, 1, CurvatureFriction, "curvature-friction"),))
    # torch cannot compile its LSTM.
    yield _setting_1(
        "lstm", _control(1e-4), _friction(30, 0.01), model=RowLSTM, widths=(64,), path="eager"
    )
