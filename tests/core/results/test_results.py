import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from toys import made_up
from wfcore import InputError, Results, published
from wfcore.results import metrics, store

STORED = Path(__file__).parents[2] / "stored"
A, B = [[90], [60, 80]], [[90], [70, 84]]


def test_metrics_of_a_matrix_worked_on_paper():
    results = made_up({"arm": [[[90], [94, 80], [60, 70, 98]]]})
    assert results.per_seed("arm").loc[0].to_dict() == pytest.approx(
        {"task 1": 60, "task 2": 70, "task 3": 98, "average": 76, "learning": 268 / 3}
        | {"backward transfer": (-30 - 10) / 2, "forgetting": (34 + 10) / 2}
    )


def test_pairing_is_by_seed_and_skips_what_diverged():
    results = made_up({"a": [A, None, B, A], "b": [[[90], [58, 80]], A, [[90], [66, 84]]]})
    row = results.paired("a", "b").loc["task 1"]
    assert row.tolist() == pytest.approx([3, 3 - 12.706, 3 + 12.706, 2], abs=1e-3)
    assert results.summary().loc[("a", "task 1"), "mean"] == pytest.approx(190 / 3)
    assert results.table().loc["a", "seeds"] == "3 (1 more diverged)"


def test_different_protocols_are_never_compared():
    mixed = made_up({"a": [A]}) + made_up({"b": [B]}, epochs=9)
    for compare in (lambda: mixed.paired("a", "b"), mixed.plot):
        with pytest.raises(InputError, match="different protocols, which differ in epochs"):
            compare()
    assert mixed.table()["protocol"].nunique() == 2


def test_arms_with_one_name_must_be_told_apart():
    first, second = made_up({"a": [A]}), made_up({"a": [B]})
    with pytest.raises(InputError, match="Both results have an arm named 'a'"):
        first + second
    assert (first + second.rename({"a": "b"})).paired("b", "a").loc["task 1", "difference"] == 10


def test_saving_some_arms_keeps_the_others(tmp_path):
    made_up({"a": [A], "b": [A]}).save(tmp_path)
    made_up({"a": [A, B], "c": [B]}).save(tmp_path)
    stored = Results.load(tmp_path)
    found = {arm: stored.per_seed(arm)["task 1"].tolist() for arm in stored.arms}
    assert found == {"a": [60, 70], "b": [60], "c": [70]}


def test_saving_never_loses_other_runs_of_an_arm(tmp_path):
    stored = made_up({"a": [A, B]})
    stored.save(tmp_path)
    for other in (made_up({"a": [A, B]}, epochs=9), made_up({"a": [A]}), made_up({"a": [B, B]})):
        with pytest.raises(InputError, match="other runs of 'a'"):
            other.save(tmp_path)
    assert Results.load(tmp_path).records == stored.records


def test_names_stay_text_everywhere(tmp_path):
    names = ["<b>x</b>", "50%_a", "=1+1", "'quoted", "NA", "007", "$x^$", '_é, "y"']
    results = made_up({name: [A, B] for name in names})
    results.save(tmp_path)
    stored = Results.load(tmp_path)
    assert stored.arms == stored.accuracy["arm"].unique().tolist() == names
    assert "\n=" not in (tmp_path / "setting1.csv").read_text()
    assert "&lt;b&gt;x" in results._repr_html_()
    assert "<b>" not in results._repr_html_()
    assert r"50\%\_a & " in results.to_latex()
    assert "<svg" in results.plot()._repr_svg_()


def test_a_newer_format_or_a_damaged_table_is_named(tmp_path):
    made_up({"a": [A]}).save(tmp_path)
    (tmp_path / "setting1.csv").write_text("something,else\n")
    with pytest.raises(InputError, match=r"setting1\.csv cannot be read"):
        Results.load(tmp_path)
    (tmp_path / "setting1.json").write_text(json.dumps({"format": store.FORMAT + 1}))
    with pytest.raises(InputError, match="its format is 3"):
        Results.load(tmp_path)


def test_early_stopping_chooses_by_validation_alone():
    columns = ["epoch", "task", "validation", "test"]
    rows = [(1, 1, 90, 10), (1, 2, 70, 20), (2, 1, 60, 99), (2, 2, 90, 99)]
    curves = pd.DataFrame(rows, columns=columns).assign(seed=0, after_task=2, status="ok")
    assert metrics.stopped_early(curves).loc[0, ["epoch", "average"]].tolist() == [1, 15]


def test_reporting_never_imports_torch():
    code = (
        "import sys, wfcore.cli, wfbook.claims.figures, wfbook.claims.findings; "
        "wfcore.published('setting1').table(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_grid_point_with_one_diverged_seed_is_not_on_the_curve():
    rows = [
        {"point": point, "seed": seed, "task": task, "accuracy": 50.0}
        | {"arm": "a", "status": "diverged" if (point, seed) == ("wild", 1) else "ok"}
        for point in ("calm", "wild")
        for seed in (0, 1)
        for task in (1, 2)
    ]
    curve = metrics.old_against_new(store.frame("tuning", rows))
    assert curve.index.unique("point").tolist() == ["calm"]


@pytest.mark.parametrize("name", ["results-format1", "results-d9b7d9e"])
def test_results_stored_in_format_1_open_whole(name, tmp_path):
    """These files are never regenerated: they stand for what users have stored."""
    folder = shutil.copytree(STORED / name, tmp_path / name)
    results = Results.load(folder)
    lines = sum(len(file.read_bytes().splitlines()) - 1 for file in folder.glob("*.csv"))
    assert sum(map(len, results.tables.values())) == lines
    assert results.paired(*results.arms).loc["average", "seeds"] >= 2
    results.select("sgd").rename({"sgd": "again"}).save(folder)
    assert Results.load(folder).select(*results.arms).records == results.records


def test_saving_keeps_a_grid_that_a_rerun_lacks(tmp_path):
    stored = Results.load(STORED / "results-d9b7d9e")
    stored.save(tmp_path)
    rerun = replace(stored, tables=stored.tables | {"grid": stored.tables["grid"][:0]})
    with pytest.raises(InputError, match="other runs of '=mine'"):
        rerun.with_records(rerun.records).save(tmp_path)


@pytest.mark.parametrize("name", ["setting1.csv", "setting1.json"])
def test_a_users_own_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        made_up({"a": [A]}).save(tmp_path, replace=True)
    assert (tmp_path / name).read_text() == "mine"


def test_saved_runs_survive_a_users_other_files_and_columns(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    results, table = made_up({"a": [A]}), tmp_path / "setting1.csv"
    results.save(tmp_path)
    with pytest.raises(InputError, match="holds saved runs"):
        results.to_csv(table)
    pd.read_csv(table).assign(notes="odd").to_csv(table, index=False)
    assert Results.load(tmp_path).records == results.records
    with pytest.raises(InputError, match="drop the column 'notes'"):
        made_up({"b": [A]}).save(tmp_path)


def test_different_experiments_do_not_join_and_precisions_are_labelled():
    with pytest.raises(InputError, match="different experiments, which differ in data, model"):
        published("split-task").select("adam") + published("split-class").select("replay")
    both = published("setting1").select("sgd") + published("setting1-float32").select("friction")
    assert both.experiment == "setting1+setting1-float32"
    for table in (both.table(), both.summary()):
        assert table["precision"].unique().tolist() == ["bfloat16", "float32"]
    assert "bfloat16" in repr(both.select("sgd"))


def resaved(tmp_path, change):
    folder = shutil.copytree(STORED / "results-d9b7d9e", tmp_path / "old")
    Results.load(folder).save(tmp_path)
    table = tmp_path / "comparison-tuning.csv"
    table.write_bytes("\r\n".join(change(table.read_text().splitlines())).encode("utf-8-sig"))
    return Results.load(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [lines[0], *sorted(lines[1:], reverse=True)],
        lambda lines: [f"{line},," for line in [*lines, ",,,,,"]],
        lambda lines: [",".join(f'"{cell}"' for cell in line.split(",")) for line in lines],
    ],
)
def test_a_table_that_a_spreadsheet_saved_again_reads_the_same(tmp_path, change):
    expected = Results.load(STORED / "results-d9b7d9e").tables["tuning"]
    assert resaved(tmp_path, change).tables["tuning"].equals(expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lines: [line.replace(",", ";") for line in lines], "commas between them"),
        (lambda lines: ["My results,,,,,", *lines], "no title above"),
        (lambda lines: lines[:-1], "7 rows, but was written with 8"),
        (
            lambda lines: [re.sub(r"[\d.]+,ok", ",ok", x) for x in lines],
            "line 2: accuracy is empty",
        ),
        (lambda lines: [x.replace(",ok", "%,ok") for x in lines], "line 2: accuracy is '.*%'"),
        (lambda lines: [x.replace(",ok", "1,ok") for x in lines], "edited or rounded"),
    ],
)
def test_a_table_that_reads_otherwise_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"comparison-tuning.csv.*{cause}"):
        resaved(tmp_path, change)


def test_every_stored_float_comes_back_as_it_was(tmp_path):
    values = 10 ** np.random.default_rng(0).uniform(-30, 2, 500)
    results = made_up({"a": [[[value]] for value in values]})
    results.save(tmp_path)
    assert Results.load(tmp_path).accuracy.equals(results.accuracy)


def test_the_summary_as_csv_keeps_a_formula_as_text(tmp_path):
    made_up({"=1+1": [[[90], [50, 80]]]}).to_csv(tmp_path / "table.csv")
    assert "\n'=1+1,average,65.0," in (tmp_path / "table.csv").read_text("utf-8")


def test_spaces_and_capitals_that_an_editor_adds_change_nothing(tmp_path):
    results = made_up({" a": [A, B]})
    results.save(tmp_path)
    header, rows = (tmp_path / "setting1.csv").read_text().split("\n", 1)
    spaced = rows.replace(",", ", ").replace("\n", " \n   \n")
    (tmp_path / "setting1.csv").write_text(f"{header.title()}\n{spaced}")
    assert Results.load(tmp_path).accuracy.equals(results.accuracy)
