import math

import numpy as np
import pytest
import torch
from torch import nn

import wfcore as wf
from toys import HERE, smooth_net, toy_tasks
from wfcore.experiments.catalogue import experiment
from wfcore.sweeps.settings import Settings
from wfcore.training.run import Optimizer


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ({"mu": "1,2,5"}, {"mu": (1, 2, 5)}),
        ({"mu": " [1, 2, 5] "}, {"mu": (1, 2, 5)}),
        ({"mu": "1 2 5"}, {"mu": (1, 2, 5)}),
        ({"mu": "0,10,50"}, {"mu": (0, 10, 50)}),
        ({"mu": np.array([1, 2])}, {"mu": (1, 2)}),
        ({"mu": np.float64(3)}, {"mu": (3,)}),
        ({"MU": 50}, {"mu": (50,)}),
        ({"mu": "None"}, {}),
        ({"sgd_rate": "1e-3"}, {"sgd_rate": 0.001}),
        ({"seeds": 1e3}, {"seeds": 1000}),
        ({"Batch-Size": " 64"}, {"batch_size": 64}),
        ({"cache": "false"}, {"cache": False}),
        ({"cache": "Yes"}, {"cache": True}),
        ({"preset": " Paper "}, {"preset": "paper"}),
        ({"device": "CPU"}, {"device": "cpu"}),
        ({"precision": "BF16"}, {"precision": "bfloat16"}),
        ({"arms": "['sgd', 'adam']"}, {"arms": ("sgd", "adam")}),
    ],
)
def test_values_are_read_as_they_were_meant(typed, meant):
    assert Settings.read(typed).given() == meant


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"muu": 5}, "Unknown parameter 'muu'. Did you mean 'mu'"),
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"arms": "sgd,fricton"}, "Did you mean 'friction'"),
        ({"arms": "sgd,SGD"}, "Two arms"),
        ({"arms": []}, "at least one"),
        ({"mu": -1}, "0 or more, not -1"),
        ({"mu": "5,inf"}, "not 'inf'"),
        ({"mu": math.nan}, "not nan"),
        ({"mu": True}, "not True"),
        ({"mu": "0,5"}, "one number or a list"),
        ({"mu": "1,000"}, "one number or a list"),
        ({"mu": 5, "arms": "sgd"}, "would change nothing"),
        ({"mu": 5, "Mu": 6}, "twice"),
        ({"seeds": 0}, "from 1 to 1,000, not 0"),
        ({"epochs": 1.5}, "whole number.*not 1.5"),
        ({"epochs": "1,2,3"}, "one number or 2"),
        ({"sgd_rate": 0}, "above 0"),
        ({"cache": "maybe"}, "value of cache"),
        ({"device": f"cuda:{torch.cuda.device_count()}"}, "not on this machine.*cpu"),
        ({"widths": [8192] * 40}, "limit is"),
        ({"mu": range(1001)}, "limit is 1,000"),
        ({"mu": range(900), "seeds": 20, "grid_seeds": 20}, "limit is 10,000"),
        ({"preset": "published", "mu": 5}, "trains nothing, so it cannot take mu"),
    ],
)
def test_bad_parameters_fail_before_training(typed, message, trained):
    with pytest.raises(wf.InputError, match=message):
        wf.run("setting1", **typed)
    assert not trained


def test_an_unknown_experiment_names_the_nearest():
    with pytest.raises(wf.InputError, match="Did you mean 'setting2'"):
        wf.run("seting2")


@pytest.mark.parametrize(
    ("tasks", "model", "message"),
    [
        (toy_tasks(), smooth_net(), "not an instance"),
        (toy_tasks(), lambda: nn.Linear(5, 3), "fails on task 'toy 0', whose inputs"),
        (toy_tasks(), lambda: nn.Linear(6, 2), "labels up to 2"),
        (toy_tasks()[:1] * 2, smooth_net, "its own name"),
        ([(1, 2)], smooth_net, "wfcore.Task"),
        ([], smooth_net, "1 to 200 tasks"),
    ],
)
def test_bad_tasks_and_models_fail_before_training(tasks, model, message, trained):
    with pytest.raises(wf.InputError, match=message):
        wf.compare(tasks, model, ["sgd"], **HERE)
    assert not trained


def test_a_grid_names_a_misspelt_hyperparameter():
    with pytest.raises(wf.InputError, match="Did you mean 'mu'"):
        wf.Arm("mine", wf.Friction, grid={"nu": [1]})


def test_methods_that_would_silently_do_something_else_are_refused():
    class Misspelt(wf.Method):
        def gradients(self, step, gradient):
            return gradient

    class Dropping(wf.Method):
        rate: float = 0.5

    with pytest.raises(wf.InputError, match="Did you mean 'gradient'"):
        wf.Arm("mine", Misspelt)
    with pytest.raises(wf.InputError, match=r"Rename Dropping\.rate"):
        wf.Arm("mine", Dropping)
    with pytest.raises(wf.InputError, match="one name"):
        wf.Arm("mine", wf.Friction, grid={"curve": [lambda w, mu: 1, lambda w, mu: 0]})


def test_an_experiment_keeps_what_defines_it():
    with pytest.raises(wf.InputError, match="always has precision float32"):
        wf.run("setting1-float32", precision="bfloat16")


def test_each_parameter_reaches_the_runs():
    typed = {"mu": 7, "sgd_rate": 0.2, "adam_rate": 0.3, "first_rate": 0.4, "epochs": "3,4"}
    typed |= {"widths": "5,6", "batch_size": 9, "arms": "Adam, friction, sgd_tuned"}
    plan, arms = experiment("setting2").plan(Settings.read(typed))
    adam, friction, tuned = (plan.run(arm, arm.points()[0], 0) for arm in arms)
    assert (adam.optimizer, adam.first_optimizer) == (
        Optimizer("adam", 0.3),
        Optimizer("adam", 0.4),
    )
    assert (friction.optimizer, friction.method.mu) == (Optimizer("sgd", 0.2), 7)
    assert tuned.optimizer.rate != 0.2
    assert (plan.protocol.epochs, plan.protocol.batch_size) == ((3, 4), 9)
    assert plan.protocol.model().head.weight.shape == (10, 6)
    assert plan.protocol.tasks.load(0)[0].name == "Fashion-MNIST"


def test_as_written_every_arm_uses_its_own_optimizer_at_the_stated_rate():
    plan, arms = experiment("setting1-as-written").plan(Settings())
    runs = [plan.run(arm, arm.points()[0], 0) for arm in arms]
    expected = [Optimizer(name, 0.01) for name in ("adam", "sgd", "sgd")]
    assert [run.first_optimizer for run in runs] == [run.optimizer for run in runs] == expected
