"""What a follow-up author brings: batch norm, dropout, frozen parts, and models with faults."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint

import wfcore as wf
from naive import naive_tasks, naive_train
from runs import PATHS, assert_same, make, outcomes
from toys import HERE, smooth_net, toy_tasks
from wfcore.methods import (
    AGEM,
    EWC,
    HPBP,
    CurvatureFriction,
    Method,
    Plain,
    Pseudorehearsal,
    Replay,
)
from wfcore.models import MLP


def compare(model, *arms, tasks=None, **options):
    options = HERE | {"seeds": 1, "cache": False} | options
    return wf.compare(tasks or toy_tasks(), model, arms, keep_weights=True, **options)


def weights(model, method=Plain, **options):
    return compare(model, wf.Arm("a", method, rate=0.1), **options).weights["a"][0]


def normalised():
    return nn.Sequential(nn.BatchNorm1d(6), nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 3))


def with_dropout():
    return normalised().insert(3, nn.Dropout(0.5))


def with_a_frozen_backbone():
    model = with_dropout()
    model[:4].eval().requires_grad_(False)
    return model


class FreezesItself(nn.Sequential):
    def train(self, mode=True):
        super().train(mode)
        self[0].eval()
        return self


@pytest.mark.parametrize("path", PATHS)
def test_a_part_built_in_evaluation_mode_stays_in_it(path):
    run = make(Plain(), path, model=with_a_frozen_backbone)
    (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), path)
    assert outcome.weights["0.num_batches_tracked"] == 0


def test_a_models_own_train_method_is_heeded():
    assert weights(lambda: FreezesItself(*normalised()))["0.num_batches_tracked"] == 0


@pytest.mark.parametrize(
    ("in_the_hook", "batches"),
    [
        (lambda model: model[0].eval(), 12),
        (lambda model: model.apply(lambda m: isinstance(m, nn.BatchNorm1d) and m.train(False)), 12),
        (lambda model: model[0].eval().train(), 36),
        (lambda model: model.eval(), 36),  # a habit before computing something
        (lambda model: model(torch.ones(2, 6)), 36),
        (lambda model: wf.pseudopatterns.error(model[:2], torch.ones(2, 6), torch.ones(8)), 36),
    ],
)
def test_a_hook_sets_the_mode_of_a_part_for_the_rest_of_the_run(in_the_hook, batches):
    class Once(Method):
        def begin_task(self, stage):
            if stage.task == 1:
                in_the_hook(stage.model)
            return stage._replace(model=copy.deepcopy(stage.model))

    assert weights(normalised, Once, tasks=toy_tasks(3))["0.num_batches_tracked"] == batches


@pytest.mark.parametrize("path", PATHS)
def test_batch_norm_sees_new_and_replayed_examples_as_one_batch(path):
    run = make(Replay(per_class=3), path, model=normalised)
    torch.manual_seed(run.seed_for("weights"))
    model, kept = normalised(), None
    optimizer = torch.optim.SGD(model.parameters(), run.optimizer.rate)
    for task, (x, y), batches in naive_tasks(run):
        for rows in batches:
            logits = model(torch.cat([x[rows], kept[0]]) if task else x[rows])
            loss = cross_entropy(logits[: len(rows)], y[rows])
            optimizer.zero_grad()
            ((loss + cross_entropy(logits[len(rows) :], kept[1])) / 2 if task else loss).backward()
            optimizer.step()
        order = torch.randperm(88, generator=torch.Generator().manual_seed(run.seed_for("end")))
        rows = torch.cat([order[y[order] == label][:3] for label in range(3)])
        kept = x[rows], y[rows]
    assert_same(outcomes(run)[0], model, path)


def test_curvature_friction_holds_running_statistics_and_weight_friction_does_not():
    first = compare(normalised, "adam", tasks=toy_tasks(1)).weights["adam"][0]["0.running_mean"]
    methods = CurvatureFriction(), CurvatureFriction(mu=0), wf.Friction()
    held = [torch.equal(weights(normalised, m)["0.running_mean"], first) for m in methods]
    assert held == [True, False, False]


class Distil(Method):
    def loss(self, step, loss):
        return loss + (step.logits - step.predict(step.previous, step.inputs)).square().mean()


@pytest.mark.parametrize(
    ("path", "model"), [("eager", with_dropout), ("compiled", normalised), ("stacked", normalised)]
)
def test_the_previous_weights_give_the_old_network_in_evaluation_mode(path, model):
    run = make(Distil(), path, model=model)
    network = naive_train(run.first_task())
    teacher, optimizer = copy.deepcopy(network), torch.optim.SGD(network.train().parameters(), 0.1)
    _, (x, y), batches = list(naive_tasks(run))[1]
    torch.manual_seed(run.seed_for("dropout", 1))
    for rows in batches:
        optimizer.zero_grad()
        logits, old = network(x[rows]), teacher(x[rows]).detach()
        (cross_entropy(logits, y[rows]) + (logits - old).square().mean()).backward()
        optimizer.step()
    assert_same(outcomes(run)[0], network, path)


def test_pseudopatterns_have_no_error_before_the_network_has_moved():
    """Under batch norm and dropout too, so the first step is that of plain SGD at any strength."""
    options = {"epochs": (3, 1), "batch_size": 88}
    rehearsed = weights(with_dropout, Pseudorehearsal(patterns=50, strength=30), **options)
    torch.testing.assert_close(rehearsed, weights(with_dropout, **options), atol=1e-5, rtol=0)


def test_only_batch_norm_drops_a_last_batch_of_one():
    steps = [
        compare(m, "sgd", batch_size=29).records["sgd"]["steps"] for m in (normalised, smooth_net)
    ]
    assert steps == [[4 * 3], [4 * 4]]  # 88 = 3 * 29 + 1


class Centring(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs - 1)


class CentringInPlace(nn.Linear):
    def forward(self, inputs):
        return super().forward(inputs.sub_(1))


@pytest.mark.parametrize(
    "method", [Distil, Replay, AGEM, EWC(1), HPBP, Pseudorehearsal, CurvatureFriction]
)
def test_a_model_may_change_its_input_in_place(method):
    tasks, arm = toy_tasks(), wf.Arm("a", method, rate=0.1)
    found, expected = (
        compare(lambda k=k: k(6, 3), arm, tasks=tasks) for k in (CentringInPlace, Centring)
    )
    torch.testing.assert_close(found.weights, expected.weights)
    assert found.accuracy.equals(expected.accuracy)
    assert torch.equal(tasks[0].test.inputs, toy_tasks()[0].test.inputs)


class Checkpointed(nn.Sequential):
    reentrant = False

    def forward(self, inputs):
        return checkpoint(super().forward, inputs, use_reentrant=self.reentrant)


class Reentrant(Checkpointed):
    reentrant = True


class Shrunk(Method):
    def loss(self, step, loss):
        halved = {name: w / 2 for name, w in step.weights.items()}
        return loss + cross_entropy(step.predict(halved, step.inputs), step.labels)


@pytest.mark.parametrize("kind", [Checkpointed, Reentrant])
def test_activation_checkpointing_changes_nothing(kind):
    for method in (Shrunk, Replay, AGEM, EWC, HPBP, CurvatureFriction):
        found = weights(lambda: kind(*normalised()), method)
        torch.testing.assert_close(found, weights(normalised, method))
    model, x = smooth_net(), torch.randn(5, 6)
    vector = {name: torch.ones_like(w) for name, w in model.named_parameters()}
    for form in ("full", "products", "diagonal", "kronecker"):
        a, b = (wf.curvature.hessian(m, x, form).times(vector) for m in (kind(*model), model))
        torch.testing.assert_close(a, b)


def test_a_head_may_grow_with_the_classes():
    class Grow(Method):
        def begin_task(self, stage):
            return stage._replace(model=nn.Linear(6, 3 * (stage.task + 1)))

    first, second = toy_tasks()
    later = wf.Task("later", *((x, y + 3) for x, y in (second.train, second.test)))
    assert weights(lambda: nn.Linear(6, 3), Grow, tasks=[first, later])["bias"].shape == (6,)


def test_one_task_is_trained_by_each_arms_own_optimizer():
    results = compare(smooth_net, "adam", wf.Arm("sgd", rate=0.1), tasks=toy_tasks(1))
    expected = naive_train(make(Plain(), epochs=(2,))).state_dict()
    torch.testing.assert_close(results.weights["sgd"][0], dict(expected))
    assert results.records["sgd"]["settings"]["first_optimizer"]["name"] == "sgd"


class Counting(nn.Linear):
    steps = 0

    def forward(self, inputs):
        self.steps += self.training
        return super().forward(inputs) * min(1, (self.steps + 1) / 20)


def test_a_first_task_is_not_shared_if_its_state_dict_would_lose_something():
    found = weights(lambda: Counting(6, 3), first_rate=0.1)
    run = make(Plain(), model=lambda: Counting(6, 3), epochs=(2, 2))
    run = run.__class__(**vars(run) | {"first_optimizer": run.optimizer._replace(name="adam")})
    torch.testing.assert_close(found, dict(naive_train(run).state_dict()))


def pruned():
    model = smooth_net()
    prune.l1_unstructured(model[0], "weight", 0.5)
    return model


@pytest.mark.parametrize("model", [pruned, lambda: nn.Sequential(nn.LazyLinear(3))])
def test_pruned_and_lazy_layers_train(model):
    assert compare(model, wf.Arm("a", EWC(1), rate=0.3)).per_seed("a")["task 2"].item() > 50


def test_a_hook_that_needs_all_the_examples_is_not_refused():
    class Hungry(Method):
        def begin_task(self, stage):
            return stage._replace(state=list(stage.examples.take(torch.arange(80))))

    torch.testing.assert_close(weights(smooth_net, Hungry), weights(smooth_net))


class Wrapped(nn.Linear):
    def forward(self, inputs):
        return {"logits": super().forward(inputs)}


class FailsLate(Method):
    def update(self, step, update):
        return update if step.task < 2 else step.state["absent"]


def longer(task):
    return wf.Task("long", *((x.repeat(1, 2), y) for x, y in (task.train, task.test)))


def any_length():
    return nn.Sequential(nn.Unflatten(1, (1, -1)), nn.AdaptiveAvgPool1d(6), MLP((4,), 6, 3))


@pytest.mark.parametrize(
    ("model", "arm", "message"),
    [
        (lambda: smooth_net().append(nn.Softmax(1)), "sgd", "Remove the model's last softmax"),
        (lambda: smooth_net().append(nn.Sigmoid()), "sgd", "returns probabilities"),
        (lambda: Wrapped(6, 3), "sgd", "tensor of logits, not a dict"),
        (lambda: smooth_net().requires_grad_(False), "adam", "no weight that trains"),
        (pruned, "curvature-friction", "'0', whose weight is computed"),
        (any_length, wf.Arm("late", FailsLate), "'late'.*task 'long'.*KeyError"),
        (any_length, "replay", r"'replay'.*task 'long'.*\(12,\).*pad or resize"),
        (any_length, "joint", "'joint'.*task 'long'.*pad or resize"),
    ],
)
def test_what_cannot_train_is_refused_by_name_before_any_run(trained, model, arm, message):
    *tasks, last = toy_tasks(3)
    with pytest.raises(wf.InputError, match=message):
        compare(model, arm, tasks=[*tasks, longer(last)] if model is any_length else tasks)
    assert not trained
