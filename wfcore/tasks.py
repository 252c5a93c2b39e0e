"""A task is labelled tensors in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from wfcore import checks
from wfcore.checks import InputError


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs and their class labels. It unpacks as `inputs, labels`.

    It may be a view that picks `rows` of `source` and reorders each one's values by `columns`.
    Any number of splits and permuted tasks then share one copy of the data.
    """

    source: Tensor
    labels: Tensor
    rows: Tensor | None = None
    columns: Tensor | None = None

    @property
    def stored(self) -> Tensor:
        """The inputs in the type that they were given: bytes are a quarter as much to read."""
        values = self.source if self.rows is None else self.source.index_select(0, self.rows)
        if self.columns is None:
            return values
        flat = values.flatten(1)
        return flat.gather(1, self.columns.expand_as(flat)).view(values.shape)

    @property
    def inputs(self) -> Tensor:
        """What the model sees. To convert only some rows, `take` them first."""
        return as_floats(self.stored)

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.inputs, self.labels))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Tensor) -> "Examples":
        """A view of these rows."""
        rows = rows.to(self.labels.device)
        within = rows if self.rows is None else self.rows.index_select(0, rows)
        return replace(self, labels=self.labels.index_select(0, rows), rows=within)

    def to(self, device: str, moved: dict[int, Tensor] | None = None) -> "Examples":
        """Views that are moved with the same dict `moved` go on sharing their source."""
        moved = {} if moved is None else moved
        if id(self.source) not in moved:
            moved[id(self.source)] = self.source.to(device)
        rows, columns = (i if i is None else i.to(device) for i in (self.rows, self.columns))
        return Examples(moved[id(self.source)], self.labels.to(device), rows, columns)


def concatenate(parts: Sequence[Examples]) -> Examples:
    """All the examples of `parts`, in order and in one tensor."""
    if len(parts) == 1:
        return Examples(parts[0].stored, parts[0].labels)
    alike = len({part.source.dtype for part in parts}) == 1
    inputs = [part.stored if alike else part.inputs for part in parts]
    return Examples(torch.cat(inputs), torch.cat([part.labels for part in parts]))


def as_floats(inputs: Tensor) -> Tensor:
    """Bytes stand for values from 0 to 1."""
    return inputs * (1 / 255) if inputs.dtype == torch.uint8 else inputs


@dataclass(frozen=True, init=False)
class Task:
    """A classification task: `train` and `test` are each (inputs, labels), as tensors or arrays.

    Either may also be a torch Dataset whose items start with an input and a label. It is read into
    memory once. Each run holds out its own validation examples from `train`.

    >>> pair = np.zeros((4, 3)), [0, 1, 1, 0]
    >>> Task("mine", train=pair, test=pair).train.inputs.shape
    torch.Size([4, 3])
    """

    name: str
    train: Examples
    test: Examples

    def __init__(self, name: str, train: Any, test: Any) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "train", _checked(f"Task {name!r}, train", train))
        object.__setattr__(self, "test", _checked(f"Task {name!r}, test", test))
        shapes = [tuple(part.source.shape[1:]) for part in (self.train, self.test)]
        if shapes[0] != shapes[1]:
            raise InputError(f"Task {name!r}: train and test inputs differ in shape: {shapes}.")


@dataclass(frozen=True)
class _Derived:
    """A view of examples that were checked already. Checking it would copy them."""

    examples: Examples


def _read(where: str, dataset: Any) -> list[Tensor]:
    """The first two fields of every item."""
    try:
        batches = list(DataLoader(dataset, batch_size=1024, generator=torch.Generator()))
        return [
            torch.cat([batch[field] for batch in batches] or [torch.empty(0)]) for field in (0, 1)
        ]
    except (TypeError, KeyError, IndexError, RuntimeError) as error:
        raise InputError(
            f"{where}: each item of the Dataset must start with an input and a label, as tensors "
            f"of one shape or as numbers. For images, give it the transform ToTensor(). ({error})"
        ) from error


def _checked(where: str, given: Any) -> Examples:
    if isinstance(given, _Derived):
        return given.examples
    pair = (given.stored, given.labels) if isinstance(given, Examples) else given
    if isinstance(given, Dataset):
        pair = _read(where, given)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(
            f"{where}: needs a pair (inputs, labels) or a Dataset, not a {type(given).__name__}."
        )
    x, y = (
        p.detach().cpu() if isinstance(p, Tensor) else torch.from_numpy(np.array(p)) for p in pair
    )
    if x.ndim < 2 or y.ndim != 1 or len(x) != len(y) or len(y) == 0:
        raise InputError(
            f"{where}: needs one example or more, with one label each; "
            f"the inputs have shape {tuple(x.shape)} and the labels {tuple(y.shape)}."
        )
    if x.is_floating_point():
        x = x.float()
        if not x.isfinite().all():
            raise InputError(f"{where}: the inputs hold NaN or infinity.")
    if (y != y.long()).any() or (y < 0).any():
        raise InputError(f"{where}: labels must be whole numbers from 0.")
    return Examples(x, y.long())


def _derived(name: str, task: Task, view: Callable[[Examples], Examples]) -> Task:
    return Task(name, _Derived(view(task.train)), _Derived(view(task.test)))


def from_avalanche(benchmark: Any) -> list[Task]:
    """A task for each experience of an Avalanche benchmark, read without its augmentation."""
    streams = benchmark.train_stream, benchmark.test_stream
    if len(streams[0]) != len(streams[1]):
        raise InputError("The benchmark needs one test experience for each training experience.")
    tasks = []
    for number, experiences in enumerate(zip(*streams, strict=True), 1):
        name = f"experience {number}"
        tasks.append(Task(name, *(_read(name, each.dataset.eval()) for each in experiences)))
    return tasks


def permuted(task: Task, count: int, seed: int = 0) -> list[Task]:
    """`count` tasks, each of which shuffles the values of every input in its own fixed way.

    A longer sequence with the same seed starts with the same tasks.
    """
    count = checks.count("count", count, 100_000)
    generator, size = torch.Generator().manual_seed(seed), task.train.source[0].numel()

    def shuffled(order: Tensor, examples: Examples) -> Examples:
        before = examples.columns
        return replace(examples, columns=order if before is None else before[order])

    orders = (torch.randperm(size, generator=generator) for _ in range(count))
    return [
        _derived(f"{task.name}, permutation {number}", task, partial(shuffled, order))
        for number, order in enumerate(orders, 1)
    ]


def split(task: Task, groups: Sequence[Sequence[int]], *, relabel: bool = False) -> list[Task]:
    """A task for each group of classes. With `relabel`, a class is named by its place in it."""

    if not isinstance(groups, Iterable) or any(np.ndim(classes) != 1 for classes in groups):
        raise InputError(f"Give groups of classes, such as [(0, 1), (2, 3)], not {groups!r}.")

    def only(classes: Sequence[int], examples: Examples) -> Examples:
        rows, places = (examples.labels[:, None] == torch.tensor([*classes])).nonzero().T
        if len(examples.labels[rows].unique()) < max(1, len(classes)):
            raise InputError(f"{classes} must be distinct classes of task {task.name!r}.")
        chosen = examples.take(rows.contiguous())
        return replace(chosen, labels=places.contiguous()) if relabel else chosen

    return [
        _derived(f"{task.name} {'/'.join(map(str, classes))}", task, partial(only, classes))
        for classes in groups
    ]
