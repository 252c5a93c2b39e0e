"""Read values as people type them, or refuse them with a message that says what is allowed."""

import contextlib
import difflib
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A parameter, data file or stored result that the user has to mend."""


def choice(what: str, value: object, allowed: Iterable[str]) -> str:
    """The allowed name that `value` spells, ignoring case, stray spaces, and - against _."""

    def plain(text: object) -> str:
        return re.sub(r"[\s_]+", "-", str(text).strip()).lower()

    exact = list(allowed)
    if isinstance(value, str) and value in exact:
        return value
    names = {plain(name): name for name in exact}
    if plain(value) in names:
        return names[plain(value)]
    nearest = difflib.get_close_matches(plain(value), names, n=1, cutoff=0)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} Allowed: {', '.join(exact)}.")


def _as_float(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return float(value)
    return math.nan


def number(what: str, value: object, *, positive: bool = False) -> float:
    """A finite number that is not negative; with `positive`, not zero either."""
    result = _as_float(value)
    if not math.isfinite(result) or result < 0 or (positive and result == 0):
        bound = "above 0" if positive else "of 0 or more"
        raise InputError(f"{what} must be a finite number {bound}, not {value!r}.")
    return result


def count(what: str, value: object, most: int, least: int = 1) -> int:
    """A whole number from `least` to `most`."""
    result = _as_float(value)
    if not (result.is_integer() and least <= result <= most):
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(result)


def flag(what: str, value: object) -> bool:
    """True or false, from a bool or from the words that stand for one."""
    yes, no = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
    return choice(f"value of {what}", value, yes + no) in yes


def several(what: str, value: object, read: Callable[[Any], T]) -> tuple[T, ...]:
    """One item or more, from a single value, a sequence, or text such as "1,2" or "[1, 2]"."""
    items: list[Any]
    if isinstance(value, str):
        items = re.findall(r"""[^\s,;\[\]()'"]+""", value)
        # "0,5", "1,000" and "0,01" may be one number each, in somebody's locale.
        if re.search(r"\d,0\d|^\s*0,\d+\s*$", value):
            raise InputError(
                f"{what} {value!r} could be one number or a list. Write a number with a point "
                "and no thousands separator (0.5, 1000), and a list in brackets ([0, 5])."
            )
    else:
        listed = value.tolist() if hasattr(value, "tolist") else value
        items = list(listed) if isinstance(listed, Iterable) else [listed]
    if not items:
        raise InputError(f"{what} needs at least one value, not {value!r}.")
    return tuple(read(item) for item in items)
