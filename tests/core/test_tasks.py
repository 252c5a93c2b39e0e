import numpy as np
import pandas as pd
import pytest
import torch

from wfcore import InputError, Task, datasets
from wfcore.sweeps.given import Given
from wfcore.tasks import permuted, split

X, Y = np.zeros((4, 3)), np.array([0, 1, 2, 1])


def test_arrays_become_the_tensors_that_training_needs():
    task = Task("a", (X[:, ::-1], Y.astype(float)), (X, Y.astype(np.uint8)))
    assert task.train.inputs.dtype == torch.float32
    assert task.train.labels.dtype == task.test.labels.dtype == torch.int64


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ((X, Y[:3]), "one label each"),
        ((X[:0], Y[:0]), "one example or more"),
        ((X, np.eye(4)), "one label each"),
        ((X + np.nan, Y), "NaN"),
        ((X, Y - 1), "whole numbers from 0"),
        ((X, Y + 0.5), "whole numbers from 0"),
        ((X[:, :2], Y), "differ in shape"),
    ],
)
def test_a_bad_task_is_refused_by_name(test, message):
    with pytest.raises(InputError, match=f"'digits'.*{message}"):
        Task("digits", (X, Y), test)


def test_a_permutation_is_the_same_in_training_and_test_and_shares_the_data():
    positions = torch.arange(12.0).view(1, 3, 4) + torch.tensor([0, 100, 200]).view(3, 1, 1)
    base = Task("a", (positions, Y[:3]), (positions[:2], Y[:2]))
    tasks, orders = permuted(base, 3, seed=1), set()
    for task in tasks:
        order = task.test.inputs[0].flatten().long()
        assert sorted(order.tolist()) == list(range(12))
        assert torch.equal(task.train.inputs.flatten(1), positions.flatten(1)[:, order])
        rows = torch.tensor([2, 0])
        assert torch.equal(
            task.train.take(rows).take(torch.tensor([0])).inputs, task.train.inputs[2:]
        )
        assert task.train.source is base.train.source
        orders.add(tuple(order.tolist()))
    assert len(orders) == 3
    assert torch.equal(permuted(base, 5, seed=1)[2].test.inputs, tasks[2].test.inputs)
    assert not torch.equal(permuted(base, 3, seed=2)[2].test.inputs, tasks[2].test.inputs)
    (twice,), (copied,) = (
        permuted(t, 1) for t in (tasks[0], Task("b", *[tuple(tasks[0].test)] * 2))
    )
    assert torch.equal(twice.test.inputs, copied.test.inputs)


def test_a_split_keeps_each_groups_examples():
    digits = datasets.load("MNIST", sample=True)
    (x, y), groups = digits.test, [(0, 1), (7, 4)]
    (_, kept), (_, renamed) = split(digits, groups), split(digits, groups, relabel=True)
    chosen = (y == 4) | (y == 7)
    assert torch.equal(kept.test.inputs, x[chosen])
    assert torch.equal(kept.test.labels, y[chosen])
    assert torch.equal(renamed.test.labels, (y[chosen] == 4).long())
    assert (kept.name, len(kept.train)) == ("MNIST 7/4", 1000)
    for wrong in ((10, 11), (1, 11), (1, 1)):
        with pytest.raises(InputError, match="distinct classes"):
            split(digits, [wrong])
    for wrong in (5, [0, 1]):
        with pytest.raises(InputError, match="groups of classes"):
            split(digits, wrong)


class Items(torch.utils.data.Dataset):
    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]


def test_a_dataset_is_read_in_order_and_leaves_the_random_state_alone():
    inputs, state = torch.arange(3000.0).view(1500, 2), torch.get_rng_state()
    dataset = Items([(x.numpy(), index % 7, "more") for index, x in enumerate(inputs)])
    task = Task("mine", dataset, dataset)
    torch.testing.assert_close([*task.train], [inputs, torch.arange(1500) % 7])
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    "items",
    [[], [(object(), 0)], [(torch.ones(n), 0) for n in (1, 2)], [{"x": 1}], [torch.ones(2, 2)] * 2],
)
def test_an_unusable_dataset_is_refused_by_name(items):
    with pytest.raises(InputError, match="Task 'mine', train"):
        Task("mine", Items(items), Items(items))


def test_a_task_keeps_its_own_copy():
    inputs, labels = torch.zeros(4, 3), torch.tensor(Y)
    task = Task("a", (inputs, labels), (inputs, labels))
    task.test.inputs.add_(1), task.test.labels.add_(1)
    assert (inputs.sum(), labels.sum()) == (0, 4)


@pytest.mark.parametrize("kind", [np.uint8, bool])
def test_zeros_and_ones_are_not_taken_for_pixels(kind):
    bits = np.eye(4, dtype=kind), Y
    assert torch.equal(Task("a", bits, bits).train.inputs, torch.eye(4))


def test_a_frame_with_a_boolean_column_is_read_as_numbers():
    frame = pd.DataFrame({"size": [0.5, 2], "ripe": [True, False]}), pd.Series([0, 1])
    assert Task("a", frame, frame).train.inputs.tolist() == [[0.5, 1], [2, 0]]


PIXELS = np.full((4, 3), 255, np.uint8)


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        ((PIXELS // 16, Y), (PIXELS // 16, Y), "only reach 15"),
        ((PIXELS, Y), (PIXELS * 1.0, Y), "test run from 0 to 255"),
        ((PIXELS.astype(int), Y), (PIXELS / 255, Y), "train run from 0 to 255"),
        ((X, list("abab")), (X, Y), "train: labels must be whole numbers"),
        ((pd.DataFrame({"colour": list("abab")}), Y), (X, Y), "Encode text"),
    ],
)
def test_inputs_that_would_train_to_nonsense_are_refused(train, test, message):
    with pytest.raises(InputError, match=f"'mine'.*{message}"):
        Task("mine", train, test)


def test_tasks_on_two_scales_are_refused():
    tasks = [Task(name, (x, Y), (x, Y)) for name, x in (("a", PIXELS), ("b", PIXELS * 1.0))]
    with pytest.raises(InputError, match="task 'b' run from 0 to 255, and those of task 'a'"):
        Given.of(tasks)


def test_a_dataset_with_random_augmentation_is_refused():
    class Flipping(Items):
        def __getitem__(self, index):
            x, y = super().__getitem__(index)
            return x.flip(0) if torch.rand(()) < 0.1 else x, y

    dataset, state = Flipping([(torch.arange(3.0), 0)] * 200), torch.get_rng_state()
    with pytest.raises(InputError, match=r"'mine', train.*augmentation"):
        Task("mine", dataset, dataset)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_a_row_stay_on_one_side_of_the_hold_out(seed):
    generator = torch.Generator().manual_seed(seed)
    rows = torch.randint(40, (200,), generator=generator)
    pair = torch.randn(40, 5, generator=generator)[rows], rows % 4
    (task,) = split(Task("a", pair, pair), [(0, 1, 2)])
    train, validation = (
        {*part.inputs[:, 0].tolist()} for part in task.train.hold_out(100, generator)
    )
    assert len(validation) > 3
    assert not train & validation
    assert len(task.train.hold_out(100, generator)[0]) == 100


def test_inputs_with_few_possible_values_are_all_trained_on():
    pair = (torch.arange(400)[:, None] // torch.tensor([1, 2, 4]) % 2).float(), torch.zeros(400)
    train, validation = Task("a", pair, pair).train.hold_out(320, torch.Generator())
    assert (len(train.inputs.unique(dim=0)), len(validation)) == (8, 80)
