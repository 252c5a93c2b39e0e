"""Reads the inputs and labels that a user brings, or refuses what would train to nonsense."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, IterableDataset

from wfcore.checks import InputError

# Images reach at least half of a byte's range. Smaller bytes may be counts or categories.
BRIGHT = 128


def as_floats(inputs: Tensor) -> Tensor:
    """Bytes stand for values from 0 to 1."""
    return inputs * (1 / 255) if inputs.dtype == torch.uint8 else inputs


def read_dataset(where: str, dataset: Any) -> list[Tensor]:
    """The first two fields of every item."""
    loader = DataLoader(dataset, batch_size=1024, generator=torch.Generator())
    try:
        with torch.random.fork_rng([]):
            batches = list(loader)
            repeatable = bool(batches) and not isinstance(dataset, IterableDataset)
            if repeatable and not _same(next(iter(loader))[0], batches[0][0]):
                raise InputError(
                    f"{where}: the Dataset gives other inputs at each reading, but a task is read "
                    "once, which would lose the augmentation. Leave out its random transforms, "
                    "and use compare's crop and flip, or augment in the model's forward."
                )
        return [
            torch.cat([batch[field] for batch in batches] or [torch.empty(0)]) for field in (0, 1)
        ]
    except (TypeError, KeyError, IndexError, RuntimeError) as error:
        raise InputError(
            f"{where}: each item of the Dataset must start with an input and a label, as tensors "
            f"of one shape or as numbers. For images, give it the transform ToTensor(). ({error})"
        ) from error


def _same(a: Tensor, b: Tensor) -> bool:
    return torch.allclose(a, b, rtol=0, atol=0, equal_nan=True)


def _copied(where: str, values: Any, mend: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().to("cpu", copy=True)
    try:
        array = np.array(values)
        # A frame with columns of several types becomes an array of objects.
        return torch.from_numpy(array.astype(np.float32) if array.dtype == object else array)
    except (TypeError, ValueError) as error:
        raise InputError(f"{where}: {mend}") from error


def read_pair(where: str, given: Any) -> tuple[Tensor, Tensor]:
    """Checked copies of the inputs and labels."""
    pair = read_dataset(where, given) if isinstance(given, Dataset) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InputError(
            f"{where}: needs a pair (inputs, labels) or a Dataset, not a {type(given).__name__}."
        )
    numbered = "labels must be whole numbers from 0, with one numbering of classes for all tasks."
    x = _copied(where, pair[0], "inputs must be numbers, in one shape. Encode text and categories.")
    y = _copied(where, pair[1], numbered)
    if x.ndim < 2 or y.ndim != 1 or len(x) != len(y) or len(y) == 0:
        raise InputError(
            f"{where}: needs one example or more, with one label each; "
            f"the inputs have shape {tuple(x.shape)} and the labels {tuple(y.shape)}."
        )
    if x.is_floating_point() or x.dtype == torch.bool:
        x = x.float()
        if not x.isfinite().all():
            raise InputError(f"{where}: the inputs hold NaN or infinity.")
    if (y != y.long()).any() or (y < 0).any():
        raise InputError(f"{where}: {numbered}")
    return x, y.long()


def pixels_or_floats(where: str, *parts: Tensor) -> list[Tensor]:
    """Bytes stay bytes if they are pixels, and become floats if they are only zeros and ones."""
    largest = max((int(x.max()) for x in parts if x.dtype == torch.uint8 and x.numel()), default=0)
    if 1 < largest < BRIGHT:
        raise InputError(
            f"{where}: bytes (uint8) are taken for pixels and divided by 255, but these only reach "
            f"{largest}. Pass x / 255 for pixels, floats for features or int64 for tokens."
        )
    return [x.float() if x.dtype == torch.uint8 and largest <= 1 else x for x in parts]


def require_one_scale(parts: Mapping[str, Tensor]) -> None:
    """Refuse pixels from 0 to 255 in one part beside values from 0 to 1 in another."""
    raw, scaled = [], []
    for name, x in parts.items():
        low, high = (0, 1) if x.dtype == torch.uint8 else map(float, x.aminmax())
        if low >= 0 and high <= 1:
            scaled.append(name)
        elif low >= 0 and BRIGHT <= high <= 255:
            raw.append(name)
    if raw and scaled:
        raise InputError(
            f"The inputs of {raw[0]} run from 0 to 255, and those of {scaled[0]} from 0 to 1 "
            "(bytes are divided by 255). Give both as bytes, or divide the first by 255."
        )


def row_identities(inputs: Tensor) -> Tensor:
    """A number for each row, which only its exact copies share."""
    rows = inputs.detach().cpu().flatten(1).contiguous().view(torch.uint8).numpy()
    seen: dict[int, int] = {}
    return torch.tensor([seen.setdefault(hash(row.tobytes()), len(seen)) for row in rows])


def copies(inputs: Tensor) -> Tensor | None:
    """`row_identities`, if some rows are copies of others.

    Inputs with few possible values, such as five bits, repeat by nature, and do not count.
    """
    identities = row_identities(inputs)
    if int(identities.max()) + 1 == len(inputs):
        return None
    possible = 1
    for column in inputs.flatten(1).T:
        possible *= len(column.unique())
        if possible > 10 * len(inputs):
            return identities
    return None
