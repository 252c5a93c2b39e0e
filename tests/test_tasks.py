import numpy as np
import pytest
import torch

from wfcore import InputError, Task, datasets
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
