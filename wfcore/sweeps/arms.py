"""An arm is a named method with its optimizer and the grid on which it is tuned."""

import dataclasses
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from wfcore.checks import InputError, choice, number, several
from wfcore.methods import (
    AGEM,
    EWC,
    HPBP,
    PNN,
    SI,
    CurvatureFriction,
    DERPlusPlus,
    EWCPlusPlus,
    Friction,
    Joint,
    LwF,
    Method,
    Plain,
    Pseudorehearsal,
    Replay,
)
from wfcore.methods.base import HOOKS, hyperparameters
from wfcore.training.optimizers import SCHEDULES, Schedule
from wfcore.training.run import Optimizer

DEFAULT_RATES = {"sgd": 0.01, "adam": 0.001, "adamw": 0.001}
OPTIONS = Optimizer._fields[1:]
MAX_POINTS = 1000
Point = dict[str, Any]


@dataclass(frozen=True)
class Arm:
    """A method, its optimizer, and the values to try.

    Args:
        name: what tables and figures call it.
        method: a `Method` subclass, or an instance whose fields hold fixed values.
        optimizer: "sgd", "adam" or "adamw".
        rate: the learning rate; by default 0.01 for SGD and 0.001 for the others.
        grid: values to search, for fields of the method and for "rate", "momentum",
            "weight_decay" and "schedule". Every combination is tried,
            and the one with the best mean validation accuracy is reported.
        throughout: train the first task with this optimizer too, not with the experiment's.
        first_rate: with `throughout`, the learning rate on the first task, if it is another.
        momentum: SGD's momentum.
        weight_decay: as in torch, an L2 penalty under "sgd" and "adam" and a decoupled one under
            "adamw". Unlike torch's, the default is 0 for all three.
        schedule: how the learning rate changes through each task: "constant", "cosine" or
            "linear", the last two down to zero; or a function from the share of the task's steps
            that are done to a multiple of the rate.
    """

    name: str
    method: Method | type[Method] = Plain
    optimizer: str = "sgd"
    rate: float | None = None
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    throughout: bool = False
    first_rate: float | None = None
    momentum: float = 0.0
    weight_decay: float = 0.0
    schedule: Schedule = "constant"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(f"An arm's name must be some text, not {self.name!r}.")
        self._check_method()
        object.__setattr__(self, "optimizer", choice("optimizer", self.optimizer, DEFAULT_RATES))
        rate = DEFAULT_RATES[self.optimizer] if self.rate is None else self.rate
        for key, value in ({key: getattr(self, key) for key in OPTIONS} | {"rate": rate}).items():
            object.__setattr__(self, key, self._read_option(key, value))
        if self.first_rate is not None:
            if not self.throughout:
                raise InputError(
                    f"Arm {self.name!r} has a first_rate, so it needs throughout=True."
                )
            first_rate = number("first_rate", self.first_rate, positive=True)
            object.__setattr__(self, "first_rate", first_rate)
        grid = {}
        for typed, values in self.grid.items():
            key = choice(f"hyperparameter of {self.name!r}", typed, [*self.fields, *OPTIONS])
            grid[key] = tuple(dict.fromkeys(self._read_values(key, values)))
        object.__setattr__(self, "grid", grid)
        if (size := math.prod(map(len, grid.values()))) > MAX_POINTS:
            raise InputError(
                f"Arm {self.name!r} has {size:,} grid points; the limit is {MAX_POINTS:,}. "
                "Search a coarse grid, then a fine one around its best point."
            )
        if len(set(map(label, self.points()))) < size:
            raise InputError(f"Two values in the grid of {self.name!r} have one name. Name each.")
        for point in self.points():
            self.at(point)  # so that the method checks each value before any training

    def _check_method(self) -> None:
        kind = self.kind
        if not issubclass(kind, Method) or kind is Method:
            raise InputError(f"Arm {self.name!r} needs a subclass of Method, not {self.method!r}.")
        if "rate" in self.fields:
            raise InputError(f"Rename {kind.__name__}.rate: in a grid it means the learning rate.")
        if all(getattr(kind, hook) is getattr(Method, hook) for hook in HOOKS):
            for name, member in vars(kind).items():
                if inspect.isfunction(member) and name[0] != "_" and name not in self.fields:
                    choice(f"hook of {kind.__name__}", name, HOOKS)

    @property
    def kind(self) -> type[Method]:
        return self.method if isinstance(self.method, type) else type(self.method)

    @property
    def fields(self) -> dict[str, Any]:
        """The declared type of each of the method's hyperparameters."""
        method: Any = self.method
        return {field.name: field.type for field in dataclasses.fields(method)}

    def _read_option(self, key: str, value: Any) -> Any:
        if key == "schedule" and callable(value):
            for done in (0.0, 0.5, 0.999):
                number(f"The schedule's value at {done}", value(done))
            return value
        if key == "schedule":
            return choice(key, value, SCHEDULES)
        value = number(key, value, positive=key == "rate")
        if key == "momentum" and (value >= 1 or (value and self.optimizer != "sgd")):
            raise InputError(f"momentum is for SGD only, and must be below 1, not {value:g}.")
        return value

    def _read_values(self, key: str, values: Any) -> tuple[Any, ...]:
        if key not in self.fields:  # a method's own field goes before the optimizer's
            return several(key, values, lambda value: self._read_option(key, value))
        if self.fields[key] in (float, "float"):
            return several(key, values, lambda value: _finite(key, value))
        return several(key, values, lambda v: tuple(v) if isinstance(v, list) else v)

    def points(self) -> list[Point]:
        """Every combination of the grid's values; one empty point if there is no grid."""
        return [dict(zip(self.grid, v, strict=True)) for v in product(*self.grid.values())]

    def at(self, point: Point) -> tuple[Method, Optimizer]:
        """The method and optimizer at one point of the grid."""
        values = {key: value for key, value in point.items() if key in self.fields}
        if isinstance(self.method, type):
            method = self.method(**values)
        else:
            method = type(self.method)(**hyperparameters(self.method) | values)
        searched = {key: value for key, value in point.items() if key not in self.fields}
        options = {key: getattr(self, key) for key in OPTIONS} | searched
        return method, Optimizer(self.optimizer, **options)


def plain(value: Any) -> Any:
    """A hyperparameter as JSON can hold it."""
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return getattr(value, "__name__", None) or repr(value)


def label(point: Point) -> str:
    """Such as "mu=50 rate=0.01"."""
    return " ".join(
        f"{key}={value:.15g}" if isinstance(value, float) else f"{key}={plain(value)}"
        for key, value in point.items()
    )


def _finite(what: str, value: Any) -> float:
    """A user's hyperparameter may be negative; the method is the judge of that."""
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be a finite number, not {value!r}.")


MUS = (10, 20, 50, 100, 200, 500)
RATES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3)

BUILT_IN = {
    arm.name: arm
    for arm in (
        Arm("adam", optimizer="adam"),
        Arm("sgd"),
        Arm("adam-tuned", optimizer="adam", grid={"rate": (3e-7, 1e-6, 3e-6, 1e-5, 3e-5, 1e-4)}),
        Arm("sgd-tuned", grid={"rate": (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)}),
        Arm("friction", Friction, grid={"mu": MUS}),
        Arm("friction-adam", Friction, "adam", grid={"mu": MUS}),
        Arm("friction-tuned", Friction, grid={"mu": MUS[1:5], "rate": (0.01, 0.1, 1)}),
        Arm("joint", Joint, "adam"),
        Arm("ewc", EWC, grid={"strength": (1, 10, 100, 1000), "rate": (0.003, 0.01, 0.03)}),
        Arm("ewc++", EWCPlusPlus, grid={"strength": (1, 3, 10, 30), "rate": (0.003, 0.01, 0.03)}),
        Arm("agem", AGEM, grid={"rate": RATES}),
        Arm("si", SI, grid={"strength": (0.1, 1, 10, 100), "rate": (0.003, 0.01, 0.03)}),
        Arm("lwf", LwF, grid={"strength": (0.3, 1, 3, 10), "rate": (0.003, 0.01, 0.03)}),
        Arm("der++", DERPlusPlus, grid={"alpha": (0.03, 0.1, 0.3, 1), "rate": (0.01, 0.03, 0.1)}),
        Arm("pnn", PNN, grid={"rate": RATES}),
        Arm("replay", Replay, grid={"rate": RATES}),
        Arm(
            "curvature-friction",
            CurvatureFriction,
            grid={"mu": (10, 30, 100, 300), "rate": (0.03, 0.1, 0.3)},
        ),
        Arm("hpbp", HPBP, grid={"strength": (0.001, 0.01, 0.1, 1), "rate": (0.001, 0.01, 0.1)}),
        Arm(
            "pseudorehearsal",
            Pseudorehearsal,
            grid={"strength": (0.03, 0.3, 3, 30), "rate": (1e-4, 1e-3, 0.01)},
        ),
        Arm(
            "hpbp-matched",
            HPBP("moment-matched"),
            grid={"strength": (0.01, 0.1, 1, 10), "rate": RATES[2:5]},
        ),
        Arm(
            "pseudorehearsal-matched",
            Pseudorehearsal("moment-matched"),
            grid={"strength": (0.1, 1, 10, 100), "rate": RATES[2:5]},
        ),
    )
}
