"""Momentum, weight decay, schedules, crops and flips, against torch's and torchvision's own."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torchvision.transforms import functional

import wfcore as wf
from naive import naive_tasks, naive_train
from runs import PATHS, assert_same, make, outcomes
from toys import HERE, smooth_net, toy_tasks
from wfcore.methods import CurvatureFriction, Friction, Plain, Replay
from wfcore.sweeps.given import Given
from wfcore.training.augmentation import Augmentation
from wfcore.training.run import Optimizer

RECIPES = [
    Optimizer("sgd", 0.1, 0.9, 0.05, "cosine"),
    Optimizer("adamw", 0.01, 0, 0.5, "linear"),
    Optimizer("adam", 0.01, 0, 0.05),
]


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("optimizer", RECIPES, ids=lambda optimizer: optimizer.name)
def test_a_recipe_under_friction_matches_the_naive_loop(optimizer, path):
    other = optimizer._replace(momentum=optimizer.momentum / 2, weight_decay=0.01)
    runs = [make(Friction(2), path, each, seed) for seed, each in enumerate([optimizer, other])]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, naive_train(run, 2), path)


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList([nn.Linear(6, 3), nn.Linear(6, 3)])

    def forward(self, inputs, task):
        return self.heads[task](inputs)


@pytest.mark.parametrize("optimizer", RECIPES, ids=lambda optimizer: optimizer.name)
def test_weight_decay_spares_another_tasks_head(optimizer):
    run = make(Plain(), optimizer=optimizer, model=TwoHeads)
    assert_same(outcomes(run)[0], naive_train(run), "eager")


@pytest.mark.parametrize("optimizer", [RECIPES[0], RECIPES[0]._replace(weight_decay=0)])
def test_curvature_friction_resists_the_whole_step(optimizer):
    class OnSteps(CurvatureFriction):
        """A subclass never takes the short cut for small batches."""

    def wide():
        return nn.Sequential(nn.Linear(6, 32), nn.Tanh(), nn.Linear(32, 3))

    kinds = (CurvatureFriction, OnSteps)
    quick, plain = outcomes(*(make(k(patterns=99), "eager", optimizer, model=wide) for k in kinds))
    torch.testing.assert_close(quick.weights, plain.weights, atol=2e-5, rtol=0)


def by_torchvision(images, drawn, crop):
    side, changed = 2 * crop + 1, []
    for image, number in zip(images, drawn.tolist(), strict=False):
        flipped, place = divmod(number, side * side)
        left, top = divmod(place, side)
        image = functional.crop(functional.pad(image, crop), top, left, *image.shape[-2:])
        changed.append(functional.hflip(image) if flipped else image)
    return torch.stack(changed)


def image_tasks():
    generator = torch.Generator().manual_seed(0)
    pairs = [(torch.rand(40, 2, 4, 5, generator=generator), torch.arange(40) % 3) for _ in "ab"]
    return [wf.Task(name, pair, pair) for name, pair in zip("ab", pairs, strict=True)]


def image_net():
    return nn.Sequential(nn.Flatten(), nn.Linear(40, 3))


def augmented(method, path="eager", seed=0, epochs=(2, 2)):
    run = make(method, path, seed=seed, model=image_net, epochs=epochs)
    tasks = Given.of(image_tasks())
    return replace(
        run, protocol=replace(run.protocol, tasks=tasks, augmentation=Augmentation(1, True))
    )


def test_crops_and_flips_match_a_naive_loop_with_torchvision():
    run = augmented(Plain(), epochs=(3,))
    torch.manual_seed(run.seed_for("weights"))
    optimizer = torch.optim.SGD((model := image_net()).parameters(), lr=run.optimizer.rate)
    ((_, (x, y), batches),) = naive_tasks(run)
    seeds = [torch.Generator().manual_seed(run.seed_for(f"augmentation {n}")) for n in range(3)]
    draws = torch.cat([run.protocol.augmentation.draw(2, 16, seed) for seed in seeds])
    assert draws.unique().tolist() == list(range(18))
    for rows, drawn in zip(batches, draws, strict=True):
        optimizer.zero_grad()
        cross_entropy(model(by_torchvision(x[rows], drawn[0], 1)), y[rows]).backward()
        optimizer.step()
    assert_same(outcomes(run)[0], model, "eager")


def test_a_replayed_example_is_changed_anew_at_each_step():
    seen = []

    class Watched(Replay):
        def loss(self, step, loss):
            stored = step.state["inputs"][step.draws["rows"]]
            expected = by_torchvision(stored, step.draws["_augmented"][1], 1)
            torch.testing.assert_close(step.batch[0][len(step.labels) :], expected)
            seen.extend(tuple(image.flatten().tolist()) for image in expected)
            return super().loss(step, loss)

    outcomes(augmented(Watched(per_class=1)))
    assert len(set(seen)) > 2 * 3


@pytest.mark.parametrize("path", PATHS[1:])
def test_the_fast_paths_crop_and_flip_alike(path):
    fast = outcomes(*(augmented(Replay(per_class=4), path, seed) for seed in (0, 1)))
    for seed, outcome in enumerate(fast):
        (eager,) = outcomes(augmented(Replay(per_class=4), seed=seed))
        assert outcome.paths == [path] * 2
        torch.testing.assert_close(outcome.weights, eager.weights, atol=2e-5, rtol=0)


def test_a_searched_recipe_is_stacked_recorded_and_cached_apart(trained):
    def warm_up(done):
        return min(1, 4 * done)

    grid = {"Momentum": "0, 0.5", "weight decay": [0.01], "schedule": ["constant", warm_up]}
    arm = wf.Arm("a", grid=grid, throughout=True)
    paths = ("eager", "stacked")
    eager, stacked = (wf.compare(image_tasks(), image_net, [arm], path=p, **HERE) for p in paths)
    assert eager.tables["tuning"].equals(stacked.tables["tuning"])
    assert stacked.records["a"]["paths"] == ["stacked"]
    assert "weight_decay 0.01" in eager.table().loc["a", "settings"]
    trained.clear()
    flipped = wf.compare(image_tasks(), image_net, [arm], flip=True, path="eager", **HERE)
    assert trained
    with pytest.raises(wf.InputError, match="differ in crop, flip"):
        (eager + flipped.rename({"a": "b"})).paired("a", "b")


def test_a_methods_own_field_goes_before_the_optimizers():
    class Mine(wf.Method):
        momentum: float = 0.0

    method, optimizer = wf.Arm("a", Mine, grid={"momentum": [2]}).at({"momentum": 2})
    assert (method.momentum, optimizer.momentum) == (2, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"momentum": 1}, "below 1"),
        ({"optimizer": "AdamW", "grid": {"momentum": [0.9]}}, "SGD only"),
        ({"weight_decay": -1}, "0 or more"),
        ({"schedule": "cosin"}, "Did you mean 'cosine'"),
        ({"schedule": lambda done: 0.4 - done}, "value at 0.5"),
    ],
)
def test_a_bad_recipe_is_refused(options, message):
    with pytest.raises(wf.InputError, match=message):
        wf.Arm("a", **options)


def test_only_images_are_cropped(trained):
    with pytest.raises(wf.InputError, match=r"task 'toy 0' has .* \(6,\)"):
        wf.compare(toy_tasks(), smooth_net, ["sgd"], crop=1)
    assert trained == []
