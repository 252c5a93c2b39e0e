import subprocess
import sys

import pytest
import torch

import wfcore as wf
from naive import naive_train
from toys import HERE, TINY, smooth_net, toy_tasks
from wfcore.experiments.catalogue import experiment
from wfcore.sweeps.settings import Settings


class Mine(wf.Method):
    strength: float = 1.0

    def loss(self, step, loss):
        drift = sum(((w - step.previous[k]) ** 2).sum() for k, w in step.weights.items())
        return loss + self.strength * drift


def test_a_follow_up_authors_script(tmp_path):
    mine = wf.Arm("mine", Mine, optimizer="sgd", grid={"strength": [0.1, 1, 10]})
    ours = wf.run("setting1", arms=[mine], preset="quick", seeds=2, **TINY)

    results = ours + wf.published("setting1")
    with pytest.raises(wf.InputError, match="different protocols"):
        results.paired("mine", "friction")  # a sample against the full data
    results.to_latex(tmp_path / "table.tex")
    assert "mine & a sample, not the paper's scale" in (tmp_path / "table.tex").read_text()

    results = ours + wf.run("setting1", arms=["friction"], preset="quick", seeds=2, **TINY)
    paired = results.paired("mine", "friction")
    gaps = results.per_seed("mine")["average"] - results.per_seed("friction")["average"]
    assert paired.loc["average", ["difference", "seeds"]].tolist() == pytest.approx(
        [gaps.mean(), 2]
    )

    compared = wf.compare(toy_tasks(), smooth_net, [mine, "friction"], seeds=3, epochs=1, workers=1)
    labels = compared.plot().axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["mine", "friction"]


def test_a_run_on_real_images_reports_what_the_naive_loop_reaches():
    parameters = {**TINY, "arms": "friction", "mu": 20, "seeds": 1, "sgd_rate": 0.1}
    reported = wf.run("setting1", **parameters).per_seed("friction").loc[0]
    plan, (arm,) = experiment("setting1").plan(Settings.read(parameters))
    model = naive_train(plan.run(arm, {"mu": 20}, 0), mu=20)
    for number, task in enumerate(plan.protocol.tasks.load(0), 1):
        right = (model(task.test.stored / 255).argmax(1) == task.test.labels).float().mean()
        assert reported[f"task {number}"] == pytest.approx(100 * right.item(), abs=0.25)


def test_a_penalty_reaches_the_weights_and_at_zero_is_the_baseline():
    arms = [wf.Arm(str(s), Mine(s), rate=0.3) for s in (0, 1)] + [wf.Arm("plain", rate=0.3)]
    results = wf.compare(toy_tasks(), smooth_net, arms, epochs=3, seeds=1, batch_size=16, workers=1)
    moved = results.tables["weights"].groupby("arm")["moved"].sum()
    assert moved["0"] == moved["plain"] > 2 * moved["1"]


def test_training_needs_no_jupyter():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['IPython', 'papermill', 'yaml'])); "
        "import wfcore, wfbook.speed.steps; "
        f"wfcore.run('setting1', arms='sgd', seeds=1, **{TINY})"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_kept_weights_give_the_reported_accuracy_also_from_the_cache():
    tasks = toy_tasks()
    wf.compare(tasks, smooth_net, ["sgd"], **HERE)  # which caches these runs without their weights
    for _ in range(2):
        results = wf.compare(tasks, smooth_net, ["sgd"], keep_weights=True, **HERE)
        for seed, weights in results.rename({"sgd": "a"}).select("a").weights["a"].items():
            (model := smooth_net()).load_state_dict(weights)
            right = model(tasks[1].test.inputs).argmax(1) == tasks[1].test.labels
            assert results.per_seed("sgd").loc[seed, "task 2"] == 2 * right.sum()
        assert list(results.weights["sgd"]) == [0, 1]


def test_kept_weights_survive_saving_and_are_never_lost_or_altered(tmp_path):
    kept = wf.compare(toy_tasks(), smooth_net, ["sgd", wf.Arm("same")], keep_weights=True, **HERE)
    kept.save(tmp_path)
    wf.compare(toy_tasks(), smooth_net, ["sgd", "adam"], **HERE).save(tmp_path)
    loaded = wf.Results.load(tmp_path)
    assert loaded.arms == ["sgd", "same", "adam"]
    torch.testing.assert_close(loaded.weights, kept.weights, atol=0, rtol=0)
    assert list(loaded.weights["sgd"][1]) == list(smooth_net().state_dict())
    (tmp_path / "comparison.safetensors").write_bytes(b"other")
    with pytest.raises(wf.InputError, match=r"comparison\.safetensors"):
        wf.Results.load(tmp_path)


def test_the_plot_over_tasks_shows_the_running_average(capsys):
    results = wf.compare(toy_tasks(3), smooth_net, [wf.Arm("_$a")], **HERE)
    assert "% on validation" in capsys.readouterr().err
    figure = results.plot_over_tasks()
    running = results.accuracy.groupby("after_task")["accuracy"].mean()
    assert figure.axes[0].lines[0].get_ydata() == pytest.approx(running.to_numpy())
    assert len(figure.legends[0].texts) == 1
