"""What the book calls each method and experiment, where the code has a short name."""

from collections.abc import Mapping
from typing import Any

from wfcore.results.tables import OPTIMIZERS

METHODS = {
    "adam": "Adam",
    "adam-tuned": "Adam, tuned learning rate",
    "sgd": "SGD",
    "sgd-tuned": "SGD, tuned learning rate",
    "friction": "Weight friction",
    "friction-tuned": "Weight friction, tuned learning rate",
    "friction-adam": "Weight friction, with Adam",
    "joint": "Joint training",
    "ewc": "EWC",
    "ewc++": "EWC++",
    "agem": "A-GEM",
    "pnn": "PNN",
    "si": "SI",
    "lwf": "LwF",
    "der++": "DER++",
    "replay": "Replay",
    "replay-equal": "Replay, equal memory",
    "curvature-friction": "Curvature friction",
    "hpbp": "Hessian penalty",
    "hpbp-matched": "Hessian penalty, fitted noise",
    "pseudorehearsal": "Pseudorehearsal",
    "pseudorehearsal-matched": "Pseudorehearsal, fitted noise",
    "real-inputs": "Real inputs",
    "one-gaussian": "One Gaussian",
    "uniform-noise": "Uniform noise",
    "1000-patterns": "1,000 pseudopatterns",
    "100-patterns": "100 pseudopatterns",
    "diagonal": "Diagonal of S",
    "normalised": "Normalised S",
    "gaussian": "Gaussian curve",
    "threshold": "Hard threshold",
    "frozen": "Friction fixed at the start",
    "rising": "Rising friction",
    "falling": "Falling friction",
}
ARMS = {name: arm for arm, name in METHODS.items()}
PARAMETERS = {"mu": "μ", "rate": "learning rate", "strength": "strength", "alpha": "alpha"}


def method(arm: str) -> str:
    return METHODS.get(arm, arm)


def in_a_sentence(arm: str) -> str:
    name, _, variant = method(arm).partition(", ")
    proper = name.startswith(("Adam", "Hessian", "Gaussian", "LwF")) or not name[1:2].islower()
    variant = {"tuned learning rate": "a tuned learning rate"}.get(variant, variant)
    name = name if proper else name[0].lower() + name[1:]
    return f"{name} with {variant.removeprefix('with ')}" if variant else name


def settings(record: Mapping[str, Any]) -> str:
    """Such as "SGD at 0.01, μ = 50"."""
    if record["settings"] is None:
        return "every setting diverged"
    optimizer, rate, *_ = record["settings"]["optimizer"].values()
    values = record["settings"]["hyperparameters"].items()
    shown = [f"{PARAMETERS[key]}\xa0=\xa0{value:g}" for key, value in values if key in PARAMETERS]
    edge = " (at the edge of the search)" * bool(record["at_edge"])
    return ", ".join([f"{OPTIMIZERS[optimizer]}\xa0at\xa0{rate:g}", *shown]) + edge


def series(words: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
