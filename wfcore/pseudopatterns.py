"""Pseudopatterns (Robins 1995): noise, labelled with a network's own outputs.

>>> model = nn.Linear(4, 2)
>>> inputs, targets = draw(model, Uniform.like(torch.empty(1, 4)), 100)
>>> float(error(model, inputs, targets).detach())
0.0
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from wfcore.checks import InputError, choice
from wfcore.inputs import row_identities
from wfcore.modes import evaluating

MAX_MATCHED, MAX_PATTERNS = 8192, 1_000_000
# A Gaussian fitted to fewer distinct examples would give them away. To one, it is the example.
MIN_EXAMPLES = 20
# Noise is drawn this many values at a time.
MAX_VALUES = 2**24


class Uniform(NamedTuple):
    """Each value uniform between `low` and `high`, which are shaped like one input."""

    low: Tensor
    high: Tensor

    @classmethod
    def like(cls, inputs: Tensor) -> "Uniform":
        """From 0 to 1. It takes nothing from `inputs` but their shape."""
        return cls(torch.zeros_like(inputs[0]), torch.ones_like(inputs[0]))

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        if not all(isinstance(bound, Tensor) and bound.ndim for bound in self):
            raise InputError("Uniform takes two tensors, each shaped like one input.")
        shares = torch.rand(count, *self.low.shape, generator=generator).to(self.low)
        return self.low + shares * (self.high - self.low)


class Bits(NamedTuple):
    """Each value 1 with its `chance`, and otherwise 0."""

    chance: Tensor

    @classmethod
    def like(cls, inputs: Tensor) -> "Bits":
        """Fair bits. It takes nothing from `inputs` but their shape."""
        return cls(torch.full_like(inputs[0], 0.5))

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        draws = torch.rand(count, *self.chance.shape, generator=generator).to(self.chance)
        return (draws < self.chance).to(self.chance)


class MomentMatched(NamedTuple):
    """A Gaussian with the inputs' mean and covariance, clipped to their range.

    It keeps no example, but it is not free of data: `root` holds their covariance. Fewer than 20
    distinct inputs get uniform noise over their range instead.
    """

    mean: Tensor
    root: Tensor
    low: Tensor
    high: Tensor

    @classmethod
    def like(cls, inputs: Tensor) -> "MomentMatched | Uniform":
        if (size := inputs[0].numel()) > MAX_MATCHED:
            raise InputError(
                f"Moment-matched noise takes inputs of at most {MAX_MATCHED:,} values, not "
                f"{size:,}. Use uniform noise, or real inputs."
            )
        if int(row_identities(inputs).max()) + 1 < MIN_EXAMPLES:
            return Uniform(*(torch.ones_like(inputs[0]) * bound for bound in inputs.aminmax()))
        mean = inputs.mean(0)
        centred = (inputs - mean).reshape(len(inputs), -1)
        # Constant pixels make the covariance singular, so it has no Cholesky factor. QR finds a
        # root all the same.
        centred = centred.to(torch.promote_types(centred.dtype, torch.float32))
        root = torch.linalg.qr(centred, mode="r").R / len(inputs) ** 0.5
        return cls(mean, root.to(mean), *inputs.aminmax())

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        normal = torch.randn(count, len(self.root), generator=generator).to(self.root)
        values = self.mean + (normal @ self.root).view(count, *self.mean.shape)
        return values.clamp(self.low, self.high)


class ClassMatched(NamedTuple):
    """A moment-matched Gaussian for each class, drawn as often as that class occurs.

    Classes with fewer than 20 distinct examples are pooled into one.
    """

    classes: list[MomentMatched | Uniform]
    shares: Tensor

    @classmethod
    def like(cls, inputs: Tensor, labels: Tensor | None = None) -> "ClassMatched":
        """With no labels, the inputs are one class."""
        labels = torch.zeros(len(inputs), dtype=torch.long) if labels is None else labels
        if labels.shape != (len(inputs),) or labels.is_floating_point():
            raise InputError(
                f"Noise needs one whole-number label for each of the {len(inputs):,} inputs, not "
                f"{labels.dtype} of shape {tuple(labels.shape)}."
            )
        labels, identities = labels.cpu(), row_identities(inputs)
        classes = [labels == label for label in labels.unique()]
        groups = [rows for rows in classes if len(identities[rows].unique()) >= MIN_EXAMPLES]
        if len(groups) < len(classes):
            groups.append(~torch.stack([torch.zeros_like(classes[0]), *groups]).any(0))
        shares = torch.stack(groups).sum(1) / len(labels)
        return cls([MomentMatched.like(inputs[rows]) for rows in groups], shares)

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        drawn = torch.multinomial(self.shares.cpu(), count, replacement=True, generator=generator)
        counts = drawn.bincount(minlength=len(self.classes)).tolist()
        parts = [each.sample(n, generator) for each, n in zip(self.classes, counts, strict=True)]
        return torch.cat(parts)[torch.randperm(count, generator=generator)]


class Real(NamedTuple):
    """The inputs themselves: the control that shows what noise costs."""

    inputs: Tensor

    @classmethod
    def like(cls, inputs: Tensor) -> "Real":
        return cls(inputs)

    def sample(self, count: int, generator: torch.Generator | None = None) -> Tensor:
        """No input comes twice until all have come once."""
        order = torch.randperm(len(self.inputs), generator=generator)
        return self.inputs[order[torch.arange(count) % len(order)]]


Noise = Uniform | Bits | MomentMatched | ClassMatched | Real
KINDS: dict[str, type[Noise]] = {
    "uniform": Uniform,
    "bits": Bits,
    "moment-matched": MomentMatched,
    "class-matched": ClassMatched,
    "real": Real,
}


def noise(kind: str, inputs: Tensor, labels: Tensor | None = None) -> Noise:
    """A source of the named kind, for a task with these inputs. One kind uses labels."""
    source = KINDS[choice("noise", kind, KINDS)]
    if inputs.ndim < 2 or not len(inputs):
        raise InputError(f"Noise needs a row for each example, not the shape {[*inputs.shape]}.")
    if not inputs.is_floating_point() and (source is not Real or inputs.dtype == torch.uint8):
        raise InputError(
            f'Noise needs floating-point inputs, not {inputs.dtype}. For tokens, use noise "real".'
        )
    if not inputs.isfinite().all():
        raise InputError("Noise needs finite inputs, and these hold NaN or infinity.")
    if source is ClassMatched:
        return ClassMatched.like(inputs.detach(), labels)
    return source.like(inputs.detach())


def batches(
    source: Noise,
    count: int,
    generator: torch.Generator | None = None,
    per_example: dict[str, Tensor] | None = None,
) -> Iterator[tuple[Tensor, dict[str, Tensor]]]:
    """`count` inputs in bounded batches, each with its rows of `per_example`.

    Real inputs come at most once, since more would say nothing new.
    """
    if per_example and not isinstance(source, Real):
        raise InputError(
            f"{next(iter(per_example))} has a row for each input, and noise has no such rows. "
            'Pass noise="real".'
        )
    size = max(1, MAX_VALUES // source.sample(1, torch.Generator()).numel())
    if isinstance(source, Real):
        for rows in torch.randperm(len(source.inputs), generator=generator)[:count].split(size):
            yield source.inputs[rows], {k: t[rows] for k, t in (per_example or {}).items()}
    else:
        for drawn in range(0, count, size):
            yield source.sample(min(size, count - drawn), generator), {}


@torch.no_grad()
def draw(
    model: nn.Module,
    source: Noise,
    count: int,
    generator: torch.Generator | None = None,
    **keywords: Any,
) -> tuple[Tensor, Tensor]:
    """`count` inputs from `source`, and the model's outputs on them in evaluation mode."""
    inputs = source.sample(count, generator)
    with evaluating(model):
        return inputs, torch.cat([model(part.clone(), **keywords) for part in inputs.split(1000)])


def error(model: nn.Module, inputs: Tensor, targets: Tensor, **keywords: Any) -> Tensor:
    """Half the squared distance from the targets, averaged over the patterns."""
    with evaluating(model):
        outputs: Tensor = model(inputs.clone(), **keywords)
    return (outputs - targets).square().sum() / (2 * len(inputs))
