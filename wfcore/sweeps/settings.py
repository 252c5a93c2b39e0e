"""The parameters of an experiment. Notebooks, the command and Python all go through these."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from wfcore.checks import InputError, choice, count, flag, number, several

MAX_SEEDS, MAX_TASKS = 1000, 200


def _device(what: str, value: object) -> str:
    text = str(value).strip().lower()
    if re.fullmatch(r"cuda:\d+", text):
        return text
    return choice(what, "cuda" if text == "gpu" else value, ("auto", "cpu", "cuda"))


def _precision(what: str, value: object) -> str:
    text = str(value).strip().lower().removeprefix("torch.")
    return choice(what, {"bf16": "bfloat16", "fp32": "float32"}.get(text, text), _PRECISIONS)


def _address(what: str, value: object) -> str:
    text = str(value).strip().rstrip("/")
    if not re.fullmatch(r"(\w+://)?[^\s/]+:\d+", text) or text.startswith("http"):
        raise InputError(f"{what} must be an address such as tcp://HOST:8786, not {value!r}.")
    return text


def _list_of(read: Callable[[str, Any], Any]) -> Callable[[str, Any], tuple[Any, ...]]:
    return lambda what, value: several(what, value, partial(read, what))


def _parameter(description: str, read: Callable[[str, Any], Any]) -> Any:
    return dataclasses.field(default=None, metadata={"help": description, "read": read})


_PRECISIONS = ("float32", "bfloat16")
_rate = partial(number, positive=True)


@dataclass(frozen=True)
class Options:
    """What any comparison takes. None leaves a value to the experiment and its preset."""

    arms: tuple[Any, ...] | None = _parameter(
        "the arms to run, by name", _list_of(lambda _, arm: arm)
    )
    mu: tuple[float, ...] | None = _parameter(
        "friction: a number, or a list to search; by default each arm's grid", _list_of(number)
    )
    seeds: int | None = _parameter("how many seeds to report", partial(count, most=MAX_SEEDS))
    grid_seeds: int | None = _parameter(
        "how many of them also run at every grid point, for the trade-off curves",
        partial(count, least=0, most=MAX_SEEDS),
    )
    epochs: tuple[int, ...] | None = _parameter(
        "epochs: one number for all tasks, or one for each", _list_of(partial(count, most=10_000))
    )
    batch_size: int | None = _parameter("examples in a step", partial(count, most=1_000_000))
    first_rate: float | None = _parameter("Adam's learning rate on the shared first task", _rate)
    sgd_rate: float | None = _parameter("the learning rate of untuned SGD arms", _rate)
    adam_rate: float | None = _parameter("the learning rate of untuned Adam arms", _rate)
    device: str | None = _parameter("auto (a GPU if there is one), cpu, cuda or cuda:N", _device)
    precision: str | None = _parameter("float32, or bfloat16 to multiply matrices", _precision)
    path: str | None = _parameter(
        "how the step runs: auto, eager, compiled or stacked",
        partial(choice, allowed=("auto", "eager", "compiled", "stacked")),
    )
    workers: int | None = _parameter(
        "processes; by default one for each core, or one on a GPU", partial(count, most=1024)
    )
    scheduler: str | None = _parameter(
        "a Dask scheduler's HOST:PORT, to train on its workers", _address
    )
    cache: bool | None = _parameter("false neither reads nor writes finished runs", flag)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, str) and value.strip().lower() in ("none", "null"):
                value = None
            if value is not None:
                value = field.metadata["read"](field.name, value)
            object.__setattr__(self, field.name, value)

    @classmethod
    def read(cls, typed: Mapping[str, Any]) -> Self:
        """From names and values as a person typed them."""
        names = [field.name for field in dataclasses.fields(cls)]
        values: dict[str, Any] = {}
        for name, value in typed.items():
            if (key := choice("parameter", name, names)) in values:
                raise InputError(f"The parameter {key} is given twice.")
            values[key] = value
        return cls(**values)

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def over(self, defaults: Mapping[str, Any]) -> Self:
        """These values, with the gaps filled from `defaults`."""
        return type(self)(**{**defaults, **self.given()})


@dataclass(frozen=True)
class Settings(Options):
    """What the book's experiments take."""

    preset: str | None = _parameter(
        "quick (a sample; the default), paper (full scale) or published (trains nothing)",
        partial(choice, allowed=("quick", "paper", "published")),
    )
    widths: tuple[int, ...] | None = _parameter(
        "the widths of the hidden layers", _list_of(partial(count, most=8192))
    )
    tasks: int | None = _parameter(
        "how many tasks, if they are permuted", partial(count, least=2, most=MAX_TASKS)
    )
