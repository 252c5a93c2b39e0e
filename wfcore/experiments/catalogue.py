"""The named experiments. A grid here replaces an arm's default, to keep the best point inside."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from wfcore.checks import choice
from wfcore.experiments import ablations, open_questions
from wfcore.experiments.experiment import QUICK_MUS, Experiment
from wfcore.experiments.sources import Images, Permuted, Split
from wfcore.methods import PNN, EWCPlusPlus, Replay
from wfcore.models import MLP, MultiHeadMLP, TruncatedNormalMLP
from wfcore.sweeps.arms import BUILT_IN, RATES, Arm

QUICK = {"mu": 30, "rate": 0.1}


def _arm(name: str, **grid: Any) -> Arm:
    return replace(BUILT_IN[name], grid=grid or BUILT_IN[name].grid)


def _throughout(name: str, **grid: Any) -> Arm:
    return replace(_arm(name, **grid), throughout=True)


def _two_tasks(
    name: str, sets: tuple[str, str], arms: tuple[Arm, ...], *, brief: bool = False, **fixed: Any
) -> Experiment:
    seeds = {"seeds": 3, "grid_seeds": 0} if brief else {"seeds": 10, "grid_seeds": 3}
    quick_arms = [arm.name for arm in arms if arm.name in ("adam", "sgd", "friction")]
    return Experiment(
        name,
        lambda _, sample: Images(sets, sample),
        arms,
        paper={**seeds, "epochs": (50, 100), "widths": (256, 256, 256)},
        quick={"seeds": 6, "grid_seeds": 2, "epochs": (10, 20), "arms": quick_arms},
        fixed={"tasks": 2, **fixed},
        throughout=all(arm.throughout for arm in arms),
    )


def _settings_1_and_2() -> Iterator[Experiment]:
    digits_first, clothes_first = ("MNIST", "Fashion-MNIST"), ("Fashion-MNIST", "MNIST")
    names = ("adam", "sgd", "adam-tuned", "sgd-tuned", "friction", "friction-adam")
    common, joint = tuple(map(_arm, names)), _arm("joint")
    first = _two_tasks("setting1", digits_first, (*common, _arm("friction-tuned"), joint))
    noisy = ("hpbp", "pseudorehearsal", "hpbp-matched", "pseudorehearsal-matched")
    curvature = _arm("curvature-friction", mu=(3, 10, 30, 100), rate=(0.01, 0.03, 0.1))
    # As many bytes as curvature friction's S and G.
    equal = Arm("replay-equal", Replay(per_class=814), grid={"rate": (*RATES[1:], 1)})
    yield replace(first, extra_arms=(*map(_arm, noisy), curvature, equal))
    yield replace(
        first,
        name="setting1-ablations",
        arms=ablations.ARMS,
        paper={**first.paper, "epochs": (50, 10), "seeds": 3, "grid_seeds": 0},
        quick={"seeds": 2, "epochs": (10, 3), "arms": ("curvature-friction", "uniform-noise")},
        quick_points={"curvature-friction": QUICK, "uniform-noise": QUICK},
    )
    tuned = _arm("friction-tuned", mu=(0, 10, 20, 50), rate=(1e-4, 1e-3, 1e-2))
    second = _two_tasks("setting2", clothes_first, (*common, tuned, joint))
    hpbp = _arm("hpbp", strength=(0.001, 0.01, 0.1, 1), rate=(1e-4, 1e-3, 1e-2))
    yield replace(
        second, extra_arms=(hpbp, _arm("pseudorehearsal"), _arm("curvature-friction"), equal)
    )

    # The stated rate of 0.01 everywhere, and each arm's own optimizer from the start.
    adam = replace(_arm("adam"), rate=0.01)
    friction = _throughout("friction", mu=(50, 100, 200, 500, 1000, 2000))
    # The control starts from friction's own first network, and only then lowers its rate.
    slow = _throughout("sgd-tuned", rate=(3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3))
    control = replace(slow, first_rate=0.01)
    written = (replace(adam, throughout=True), _throughout("sgd"), control, friction)
    yield _two_tasks("setting1-as-written", digits_first, written, first_rate=0.01)
    yield _two_tasks("setting2-as-written", clothes_first, written, first_rate=0.01)
    yield _two_tasks(
        "setting1-adam-first", digits_first, (adam, _arm("friction")), brief=True, first_rate=0.01
    )
    # The check on bfloat16: the same seeds in float32, at the mu that Setting 1 chose.
    chosen = (_arm("sgd"), _arm("friction", mu=(50,)))
    exact = _two_tasks("setting1-float32", digits_first, chosen, precision="float32")
    yield replace(exact, paper={**exact.paper, "grid_seeds": 0})


def _rivals(rate: float | None = None) -> tuple[Arm, ...]:
    """As Chaudhry et al. set them, at their rates or all at `rate`."""
    return (
        Arm("ewc++", EWCPlusPlus(strength=10), rate=rate or 0.03, throughout=True),
        replace(_throughout("agem"), rate=rate or 0.1, grid={}),
        Arm("pnn", PNN(input_laterals=True), rate=rate or 0.1, throughout=True),
    )


def _permuted() -> Iterator[Experiment]:
    arms = (
        _arm("adam"),
        _arm("sgd"),
        _throughout("sgd-tuned", rate=RATES),
        _arm("friction"),
        _arm("friction-adam"),
        _throughout("friction-tuned", mu=(10, 20, 50, 100), rate=(0.1, 0.3, 1)),
        _throughout("ewc", strength=(1, 3, 10, 30), rate=(0.03, 0.1, 0.3)),
        _throughout("ewc++", strength=(3, 10, 30, 100), rate=(0.01, 0.03, 0.1)),
        _throughout("agem"),
        _throughout("pnn"),
        _throughout("replay"),
        Arm("joint", BUILT_IN["joint"].method, grid={"rate": RATES}, throughout=True),
    )
    paper = {"tasks": 10, "seeds": 10, "epochs": 1, "batch_size": 10, "widths": (256, 256)}
    setting3 = Experiment(
        "setting3",
        Permuted,
        arms,
        paper,
        quick={"tasks": 4, "seeds": 2, "arms": ("adam", "friction", "ewc++", "agem", "pnn")},
        # Searching them would take too long, so they get what Chaudhry et al., or we, found best.
        quick_points={
            "friction-tuned": {"mu": QUICK_MUS, "rate": 0.3},
            "ewc++": {"strength": 10, "rate": 0.03},
            "agem": {"rate": 0.1},
            "pnn": {"rate": 0.1},
            "curvature-friction": QUICK,
            "replay-equal": {"rate": 0.1},
        },
        throughout=True,
        held_out=1 / 6,  # one pass over the other 50,000 images is the paper's 5,000 steps
        extra_arms=(
            _throughout("hpbp", strength=(0.001, 0.003, 0.01, 0.03), rate=RATES[1:4]),
            _throughout("pseudorehearsal", strength=(1, 3, 10, 30), rate=RATES[:3]),
            _throughout("curvature-friction"),
            # As many bytes as curvature friction's S and G, by the last task.
            Arm("replay-equal", Replay(per_class=83), grid={"rate": RATES}, throughout=True),
        ),
    )
    yield setting3
    yield replace(
        setting3,
        name="setting3-as-written",
        arms=_rivals(0.001),
        quick={"tasks": 4, "seeds": 2},
        quick_points={},
        extra_arms=(),
    )
    yield Experiment(
        "chaudhry",
        Permuted,
        (Arm("sgd", rate=0.03, throughout=True), *_rivals()),
        paper | {"tasks": 17, "seeds": 5},
        quick={"tasks": 4, "seeds": 2},
        model=TruncatedNormalMLP,
        throughout=True,
        held_out=1 / 12,  # they train on 55,000
    )


def _split(form: str, model: Any, *tuned: Arm) -> Experiment:
    return Experiment(
        f"split-{form}",
        lambda _, sample: Split(form != "class", sample),
        (_throughout("adam"), _throughout("sgd"), *tuned),
        paper={"seeds": 5, "epochs": 4, "batch_size": 128, "widths": (400, 400)},
        quick={"seeds": 2, "batch_size": 32, "arms": ("adam", "sgd", "friction-tuned", "replay")},
        quick_points={"friction-tuned": {"mu": 50, "rate": 0.01}, "replay": {"rate": 0.01}},
        fixed={"tasks": 5},
        model=model,
        throughout=True,
    )


def _splits() -> Iterator[Experiment]:
    high, replay = (0.03, 0.1, 0.3, 1), _throughout("replay", rate=(*RATES[1:], 1))
    friction = _throughout("friction-tuned", mu=(200, 500, 1000), rate=high)
    yield _split(
        "task",
        partial(MultiHeadMLP, classes=2, heads=5),
        _throughout("sgd-tuned", rate=RATES),
        _throughout("friction-tuned", mu=(20, 100, 500), rate=high),
        _throughout("ewc", strength=(10, 100, 1000, 10_000), rate=(0.01, 0.03, 0.1)),
        replay,
    )
    yield _split(
        "domain",
        partial(MLP, classes=2),
        _throughout("sgd-tuned", rate=(1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03)),
        friction,
        _throughout("ewc", strength=(0, 100, 1000, 10_000), rate=(3e-4, 1e-3, 3e-3)),
        replay,
    )
    classes = _split(
        "class",
        MLP,
        _throughout("sgd-tuned", rate=(1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 0.01)),
        friction,
        _throughout("ewc", strength=(0, 1000, 10_000, 100_000), rate=(1e-4, 3e-4, 1e-3)),
        replay,
    )
    curvature = _throughout("curvature-friction", mu=(10, 100, 1000, 10_000), rate=high[1:])
    # As many bytes as curvature friction's S and G, by the last task.
    equal = replace(replay, name="replay-equal", method=Replay(per_class=1172))
    yield replace(classes, extra_arms=(curvature, equal))


EXPERIMENTS = {
    each.name: each
    for each in (*_settings_1_and_2(), *_permuted(), *_splits(), *open_questions.experiments())
}


def experiment(name: str) -> Experiment:
    return EXPERIMENTS[choice("experiment", name, EXPERIMENTS)]
