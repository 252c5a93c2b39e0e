"""The idea behind Hessian pseudopatterns: does the error on noise look like the true error?"""

from collections.abc import Iterator

import torch
from torch import Tensor

from wfbook.classic import measures
from wfbook.classic.french_chater import PROBLEMS, PSEUDOPATTERNS
from wfbook.classic.network import Networks, Patterns
from wfbook.classic.rules import penalty_slope
from wfbook.classic.study import Row, Scale, pseudo_items

Move = list[Tensor]


def _random_moves(scale: Scale, networks: Networks, count: int) -> list[Move]:
    """Each weight moves by a normal amount of deviation 0.1."""
    generator = scale.generator("moves")
    return [
        [0.1 * torch.randn(w.shape, generator=generator) for w in networks.layers]
        for _ in range(count)
    ]


def heights(
    start: Networks, old: Patterns, noise: Patterns, moves: list[Move]
) -> dict[str, Tensor]:
    """The rise of each of three surfaces from `start`, with shape (moves, seeds)."""
    slope, rows = penalty_slope(start, noise.inputs), []
    for move in moves:
        moved = Networks(start.hidden + move[0], start.output + move[1])
        products = (d * product for d, product in zip(move, slope(moved), strict=True))
        true = measures.error(moved, old) - measures.error(start, old)
        quadratic = torch.stack([product.sum((1, 2)) for product in products]).sum(0)
        rows.append(torch.stack([true, measures.error(moved, noise), quadratic]) / 2)
    names = ("true error", "pseudopattern error", "its quadratic")
    return dict(zip(names, torch.stack(rows, 1), strict=True))


def surfaces(scale: Scale) -> Iterator[Row]:
    """A plane through one network's weights, after it has learned the smooth set."""
    scale = scale._replace(seeds=1)
    problem = PROBLEMS["smooth"](scale)
    start = problem.learned(scale)
    noise = pseudo_items(start, PSEUDOPATTERNS, scale.generator("noise"))
    (across, up), steps = _random_moves(scale, start, 2), [n / 2 for n in range(-8, 9)]
    places = [(x, y) for y in steps for x in steps]
    moves = [[x * a + y * b for a, b in zip(across, up, strict=True)] for x, y in places]
    found = heights(start, problem.old, noise, moves)
    for place, (x, y) in enumerate(places):
        yield Row("", f"{y:g}", x, {name: values[place] for name, values in found.items()})


def agreement(scale: Scale) -> Iterator[Row]:
    """The correlation, over random moves, of the true error's rise with each stand-in's."""
    for group in ("random", "smooth", "votes"):
        problem = PROBLEMS[group](scale)
        start = problem.learned(scale)
        moves = _random_moves(scale, start, scale.pick(100, 30))
        for count in scale.pick([1, 3, 10, 30, 100, 300, 1000], [1, 10, 100]):
            noise = pseudo_items(start, count, scale.generator("noise"))
            found = {k: v - v.mean(0) for k, v in heights(start, problem.old, noise, moves).items()}
            true = found.pop("true error")
            for name, values in found.items():
                correlation = torch.cosine_similarity(true, values, dim=0, eps=1e-30)
                yield Row(group, name, count, {"correlation": correlation})
