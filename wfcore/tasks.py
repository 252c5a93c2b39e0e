"""A task is labelled tensors in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wfcore import checks
from wfcore.checks import InputError
from wfcore.inputs import (
    as_floats,
    copies,
    pixels_or_floats,
    read_dataset,
    read_pair,
    require_one_scale,
)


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
    identities: Tensor | None = None
    """If `source` has repeated rows: for each, a number that its copies share."""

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

    def hold_out(self, size: int, generator: torch.Generator) -> tuple["Examples", "Examples"]:
        """`size` random examples to train on, and the others. Copies stay on one side."""
        order = torch.randperm(len(self), generator=generator)
        if self.identities is not None:
            groups = self.identities if self.rows is None else self.identities[self.rows]
            places = torch.randperm(len(self.identities), generator=generator)[groups]
            places, grouped = places.sort(stable=True)
            # Where the cut falls inside a group, its other copies are left out.
            if len(unseen := grouped[places > places[size - 1]]):
                return self.take(grouped[:size]), self.take(unseen)
        return self.take(order[:size]), self.take(order[size:])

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


@dataclass(frozen=True, init=False)
class Task:
    """A classification task: `train` and `test` are each (inputs, labels), as tensors or arrays.

    Either may also be a torch Dataset whose items start with an input and a label. It is read into
    memory once. The task keeps its own copy. Each run holds out its own validation examples
    from `train`.

    >>> import numpy as np, wfcore as wf
    >>> pair = np.zeros((4, 3)), [0, 1, 1, 0]
    >>> wf.Task("mine", train=pair, test=pair).train.inputs.shape
    torch.Size([4, 3])
    """

    name: str
    train: Examples
    test: Examples

    def __init__(self, name: str, train: Any, test: Any) -> None:
        object.__setattr__(self, "name", name)
        if not (isinstance(train, _Derived) and isinstance(test, _Derived)):
            train, test = _checked(f"Task {name!r}", train, test)
        object.__setattr__(self, "train", train.examples)
        object.__setattr__(self, "test", test.examples)


@dataclass(frozen=True)
class _Derived:
    """A view of examples that were checked already. Checking it would copy them."""

    examples: Examples


def _checked(where: str, train: Any, test: Any) -> tuple[_Derived, _Derived]:
    (x, y), (test_x, test_y) = (
        read_pair(f"{where}, {split}", (p.stored, p.labels) if isinstance(p, Examples) else p)
        for split, p in (("train", train), ("test", test))
    )
    if x.shape[1:] != test_x.shape[1:]:
        shapes = [tuple(inputs.shape[1:]) for inputs in (x, test_x)]
        raise InputError(f"{where}: train and test inputs differ in shape: {shapes}.")
    x, test_x = pixels_or_floats(where, x, test_x)
    require_one_scale({f"{where}, train": x, f"{where}, test": test_x})
    return _Derived(Examples(x, y, identities=copies(x))), _Derived(Examples(test_x, test_y))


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
        tasks.append(Task(name, *(read_dataset(name, each.dataset.eval()) for each in experiences)))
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
