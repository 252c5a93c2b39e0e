import numpy as np
import pytest
import torch

from wfcore import InputError, Task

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
