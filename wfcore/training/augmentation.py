"""A random crop and flip for each image at each step, drawn before the epoch like all else."""

from typing import NamedTuple

import torch
from torch import Tensor

from wfcore.checks import InputError

MAX_CROP = 100
# A step has this many draws for stored examples, or one for each new example if those are more.
FEWEST_DRAWS = 256


class Augmentation(NamedTuple):
    """As torchvision's RandomCrop with this padding of zeros, and then RandomHorizontalFlip."""

    crop: int
    flip: bool

    def draw(self, steps: int, batch_size: int, generator: torch.Generator) -> Tensor:
        """For each step, for new and for stored examples: a number for each one's crop and flip."""
        kinds = (2 * self.crop + 1) ** 2 * (1 + self.flip)
        shape = (steps, 2, max(batch_size, FEWEST_DRAWS))
        return torch.randint(kinds, shape, generator=generator, dtype=torch.int32)

    def apply(self, drawn: Tensor, images: Tensor) -> Tensor:
        """The last two dimensions of `images` are their height and width."""
        side, (height, width) = 2 * self.crop + 1, images.shape[-2:]
        examples = torch.arange(len(images), device=images.device) % len(drawn)
        drawn = drawn[examples].long().view(-1, *[1] * (images.ndim - 1))
        down, across, flipped = drawn % side, drawn // side % side, drawn >= side * side
        rows = torch.arange(height, device=images.device)[:, None] + down - self.crop
        columns = torch.arange(width, device=images.device)
        columns = torch.where(flipped, width - 1 - columns, columns) + across - self.crop
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        pixels = (rows * width + columns).clamp(0, height * width - 1).expand(images.shape)
        return images.flatten(-2).gather(-1, pixels.flatten(-2)).view(images.shape) * inside


def require_images(task: str, inputs: Tensor, crop: int) -> None:
    shape = tuple(inputs.shape[1:])
    numbers = inputs.is_floating_point() or inputs.dtype == torch.uint8
    channels_last = len(shape) == 3 and shape[-1] <= 4 < shape[0]
    if not numbers or len(shape) < 2 or channels_last or crop >= min(shape[-2:]):
        raise InputError(
            f"crop and flip need images that end in their height and width, both above {crop}, "
            f"but task {task!r} has {inputs.dtype} inputs of the shape {shape}."
        )
