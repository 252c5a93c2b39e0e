"""Every path is checked on its weights, with the real compiler, against one naive loop."""

import copy
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from naive import naive_tasks, naive_train
from runs import ADAM, PATHS, SGD, assert_same, make, outcomes
from toys import Explode, Heads, NewHead, toy_tasks
from wfcore import InputError
from wfcore.methods import Friction, Joint, Method, Plain
from wfcore.training import paths
from wfcore.training.loop import train
from wfcore.training.run import Optimizer


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("optimizer", [SGD, ADAM], ids=["sgd", "adam"])
def test_friction_matches_the_naive_loop(path, optimizer):
    cases = [(0, 5, 1), (1, 2, 0.5), (0, 0, 2)]  # seed, mu, multiple of the rate
    runs = [
        make(Friction(mu), path, optimizer._replace(rate=optimizer.rate * times), seed)
        for seed, mu, times in cases
    ]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, naive_train(run, run.method.mu), path)


def test_one_compilation_serves_every_seed_rate_and_mu():
    outcomes(make(Friction(1), "compiled"))
    with torch.compiler.set_stance("fail_on_recompile"):
        (outcome,) = outcomes(make(Friction(9), "compiled", Optimizer("sgd", 0.3), seed=4))
    assert outcome.paths == ["compiled", "compiled"]


class Alternating(nn.Linear):
    """Python state that picks another graph at every step."""

    def __init__(self):
        super().__init__(6, 3)
        self.odd = False

    def forward(self, inputs):
        if self.training:
            self.odd = not self.odd
        return super().forward(inputs * (2 if self.odd else 1))


def test_python_state_in_a_model_is_not_frozen():
    run = make(Plain(), "compiled", model=Alternating, epochs=(2,))
    assert_same(outcomes(run)[0], naive_train(run), "compiled")


@pytest.mark.filterwarnings("ignore:Could not compile")  # older torch recompiles for a counter
def test_what_a_hook_does_to_python_objects_happens_at_every_step():
    seen = {}

    class Logging(Method):
        def update(self, step, update):
            seen.update(size=update["0.bias"].norm(), labels=step.labels)
            seen["steps"] += 1
            return update

    def logged(path):
        seen.update(size=None, labels=None, steps=0)
        run = make(Logging(), path)
        outcomes(replace(run, protocol=replace(run.protocol, batch_size=11)))  # no short batch
        return dict(seen)

    torch.testing.assert_close(logged("compiled"), logged("eager"))
    assert seen["steps"] == 3 * 8


def test_draws_that_are_not_one_tensor_are_refused():
    class Ragged(Method):
        def draw(self, stage, steps):
            return {"rows": list(torch.arange(2 * steps - 1).split(2))}

    with pytest.raises(InputError, match="'rows' as one tensor with 6 rows"):
        outcomes(make(Ragged()))


def large_net():
    return nn.Sequential(nn.Linear(6, 512), nn.Tanh(), nn.Linear(512, 512), nn.Linear(512, 3))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_products_through_onednn_match_the_naive_loop(monkeypatch):
    from wfcore.training import products

    monkeypatch.setattr(products, "mkl_is_slow", lambda: True)
    run = make(Plain(), "compiled", model=large_net, epochs=(1,))
    outcomes(run)
    with torch.autograd.profiler.profile() as profile:
        (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), "compiled")
    assert sum(event.name == "wfcore::product" for event in profile.function_events) == 3 * 5


def test_bfloat16_products_computed_in_float32_round_as_torchs_do(monkeypatch):
    from wfcore.training import products

    generator = torch.Generator().manual_seed(0)
    a, b, bias = (torch.randn(s, generator=generator) for s in [(16, 512), (512, 64), (64,)])
    halves = a.bfloat16(), b.bfloat16(), bias.bfloat16()
    exact = (halves[0].double() @ halves[1].double() + halves[2].double()).bfloat16()
    assert (torch.ops.wfcore.product(*halves) == exact).float().mean() > 0.99

    monkeypatch.setattr(products, "has_bfloat16", lambda device: False)
    run = make(Plain(), "compiled", model=large_net, epochs=(1,), precision="bfloat16")
    outcomes(run)
    with torch.autograd.profiler.profile() as profile:
        (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), "compiled", tolerance=3e-3)
    assert sum(event.name == "wfcore::product" for event in profile.function_events) == 3 * 5


def test_draw_knows_how_far_the_task_has_come():
    seen = []

    class Watching(Method):
        def draw(self, stage, steps):
            seen.append((stage.task, stage.epoch, stage.epochs, stage.optimizer))
            return {}

    outcomes(replace(make(Watching(), epochs=(1, 2, 1)), optimizer=ADAM))
    assert seen == [(1, 0, 2, "adam"), (1, 1, 2, "adam"), (2, 0, 1, "adam")]


def normalised_net():
    layers = [nn.Linear(6, 8, bias=False), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3)]
    layers[-1].bias.requires_grad_(False)
    return nn.Sequential(*layers)


class Everything(Method):
    """An anchor in the loss, a reference gradient like A-GEM's, and a path sum like SI's."""

    strength: float = 0.1

    def begin_task(self, stage):
        sums = {
            k: torch.zeros_like(w) for k, w in stage.model.named_parameters() if w.requires_grad
        }
        return stage._replace(
            state={"sums": sums, "kept": list(stage.examples.take(torch.arange(8)))}
        )

    def draw(self, stage, steps):
        return {"scale": torch.full((steps,), 0.5)}

    def loss(self, step, loss):
        drift = sum(((w - step.previous[k]) ** 2).sum() for k, w in step.weights.items())
        return loss + self.strength * drift

    def gradient(self, step, gradient):
        x, y = step.state["kept"]
        extra = torch.func.grad(lambda w: cross_entropy(step.predict(w, x), y))(step.weights)
        sums = step.state["sums"]
        return {k: g + step.draws["scale"] * extra[k] + sums[k] for k, g in gradient.items()}

    def observe(self, step, gradient, update):
        sums = {k: total - gradient[k] * update[k] for k, total in step.state["sums"].items()}
        return {"kept": step.state["kept"], "sums": sums}


def everything_by_hand(run):
    torch.manual_seed(run.seed_for("weights"))
    model = run.protocol.model()
    weights = [w for w in model.parameters() if w.requires_grad]
    for _, (x, y), batches in naive_tasks(run):
        anchors, sums = [w.detach().clone() for w in weights], [0] * len(weights)
        for rows in batches:
            extra = torch.autograd.grad(
                cross_entropy((twin := copy.deepcopy(model))(x[:8]), y[:8]),
                [w for w in twin.parameters() if w.requires_grad],
            )
            drift = sum(((w - a) ** 2).sum() for w, a in zip(weights, anchors, strict=True))
            alone = torch.autograd.grad(cross_entropy(model(x[rows]), y[rows]), weights)
            for n, pull in enumerate(torch.autograd.grad(run.method.strength * drift, weights)):
                g = alone[n] + pull
                change = -run.optimizer.rate * (g + 0.5 * extra[n] + sums[n])
                weights[n].data += change
                sums[n] = sums[n] - alone[n] * change
    return model


@pytest.mark.parametrize("path", PATHS)
def test_every_hook_with_batch_norm_and_a_frozen_weight(path):
    runs = [make(Everything(s), path, seed=n, model=normalised_net) for n, s in enumerate((0.1, 1))]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, everything_by_hand(run), path)


@pytest.mark.parametrize("path", PATHS)
def test_bfloat16_products_stay_close_and_keep_float32_weights(path):
    run = make(Friction(5), path, precision="bfloat16")
    (outcome,), exact = outcomes(run), naive_train(run, 5)
    assert_same(outcome, exact, path, tolerance=0.01)
    assert (outcome.weights["0.weight"] - exact[0].weight).abs().max() > 1e-5


def test_accuracy_is_that_of_the_final_weights():
    run = make(Plain(), model=normalised_net)
    (outcome,), model = outcomes(run), naive_train(run)
    for row, task in zip(outcome.accuracy[-2:], toy_tasks(), strict=True):
        right = (model(task.test.inputs).argmax(1) == task.test.labels).float().mean()
        assert row["test"] == pytest.approx(100 * right.item())
    assert outcome.steps == 5 * 6  # 88 examples make five full batches and a short one


def test_continuing_from_a_shared_first_task_changes_nothing():
    run = make(Friction(5), optimizer=ADAM, model=normalised_net)
    (whole,), (first,) = outcomes(run), outcomes(run.first_task())
    (continued,) = train([run], [first], keep_weights=True)
    torch.testing.assert_close(continued.weights, whole.weights, atol=0, rtol=0)
    assert (continued.accuracy, continued.steps) == (whole.accuracy, whole.steps)
    assert make(Everything()).first_task() is None


def test_movement_counts_every_weight_by_its_size_before_the_task():
    run = make(Friction(5))
    (whole,), (first,) = outcomes(run), outcomes(run.first_task())
    old, new = (torch.cat([w.flatten() for w in o.weights.values()]) for o in (first, whole))
    assert sum(row["count"] for row in whole.movement) == len(old)
    for row in whole.movement:
        inside = (old.abs() >= row["low"]) & (old.abs() < row["high"])
        assert row["moved"] == pytest.approx((new - old)[inside].abs().mean().item(), rel=1e-4)


def test_joint_sees_old_data_and_takes_no_extra_steps():
    runs = [make(method, optimizer=ADAM) for method in (Plain(), Joint())]
    plain, joint = outcomes(
        *(replace(r, protocol=replace(r.protocol, epochs=(10, 10))) for r in runs)
    )
    assert joint.steps == plain.steps
    assert joint.accuracy[-2]["test"] > plain.accuracy[-2]["test"] + 10


@pytest.mark.parametrize("path", ["eager", "stacked"])
def test_a_method_can_grow_a_model_that_asks_for_the_task(path):
    (outcome,) = outcomes(make(NewHead(), path, Optimizer("sgd", 1), model=Heads))
    learned, (kept, new) = outcome.accuracy[1], outcome.accuracy[-2:]
    assert kept["test"] == learned["test"] > 80
    assert new["test"] > 80


def test_dropout_is_not_stacked_so_that_a_seed_fixes_it():
    def model():
        return nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.5), nn.Linear(8, 3))

    runs = [make(Plain(), "stacked", seed=seed, model=model) for seed in (0, 1)]
    with pytest.warns(UserWarning, match="Could not stack"):
        results = outcomes(*runs)
    for run, outcome in zip(runs, results, strict=True):
        assert_same(outcome, naive_train(run), "eager")


def test_a_stack_is_halved_until_it_fits_in_memory(monkeypatch):
    real, sizes = paths.train_step, set()

    def cramped(recipe, carry, *arguments):
        if len(carry.rate) > 2:
            raise torch.OutOfMemoryError
        sizes.add(len(carry.rate))
        real(recipe, carry, *arguments)

    monkeypatch.setattr(paths, "train_step", cramped)
    runs = [make(Plain(), "stacked", seed=seed) for seed in range(5)]
    for run, outcome in zip(runs, outcomes(*runs), strict=True):
        assert_same(outcome, naive_train(run), "stacked")
    assert sizes == {1, 2}


def test_it_trains_in_inference_mode_too():
    run = make(Plain())
    with torch.inference_mode():
        (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), "eager")


def test_a_loss_that_no_weight_affects_moves_none():
    class Constant(Method):
        def loss(self, step, loss):
            return loss.detach()

    run = make(Constant())
    assert_same(outcomes(run)[0], naive_train(run.first_task()), "eager")


class Branching(Method):
    def loss(self, step, loss):
        return loss if loss > 0 else -loss


def test_a_method_that_will_not_compile_runs_eagerly():
    run = make(Branching(), "compiled")
    with pytest.warns(UserWarning, match="Could not compile"):
        (outcome,) = outcomes(run)
    assert outcome.paths == ["compiled", "eager"]
    torch.testing.assert_close(outcome.weights, dict(naive_train(run).state_dict()))


def test_without_a_compiler_the_step_runs_eagerly(tmp_path):
    code = (
        "import wfcore, toys; r = wfcore.compare(toys.toy_tasks(), toys.smooth_net, ['sgd'], "
        "path='compiled', **toys.HERE); print(r.records['sgd']['paths'])"
    )
    changes = {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    changes["PYTHONPATH"] = os.pathsep.join(map(str, Path(__file__).parents[2:4]))
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | changes, capture_output=True, text=True
    )
    assert done.stdout.strip() == "['eager']", done.stderr


class FromTheHost(Method):
    def loss(self, step, loss):
        return loss * torch.ones(1).to(loss.device).sum()


@pytest.mark.gpu
def test_a_step_that_cannot_be_recorded_runs_eagerly():
    run = make(FromTheHost(), "graphed")
    with pytest.warns(UserWarning, match="Could not stack(?!.*capturing)"):
        (outcome,) = outcomes(run)
    assert_same(outcome, naive_train(run), "eager")


class Broken(Method):
    def loss(self, step, loss):
        return loss * step.state["absent"]


@pytest.mark.parametrize("path", ["compiled", "stacked"])
def test_a_fault_in_a_hook_is_not_hidden_by_a_fallback(path):
    with pytest.raises(KeyError, match="absent"):
        outcomes(make(Broken(), path))


@pytest.mark.parametrize("path", [PATHS[0], *PATHS[2:]])
def test_a_diverging_run_is_marked_and_leaves_its_stack_alone(path):
    calm, wild = (make(Explode(factor), path) for factor in (1, 1e30))
    fine, failed = outcomes(calm, wild)
    assert (fine.diverged, failed.diverged) == (False, True)
    assert {row["after_task"] for row in failed.accuracy} == {1}
    assert_same(fine, naive_train(calm), path)


def test_the_callers_random_state_and_settings_are_left_alone():
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    try:
        outcomes(make(Plain()))
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert torch.equal(state, torch.get_rng_state())
    assert torch.tensor(1e-37) / 100 > 0  # denormals are back
