"""Running the classic studies, and what their chapters say about the published runs."""

import pytest

from wfbook.classic import studies
from wfbook.classic.findings import COLUMNS
from wfcore import InputError
from wfcore.results.text import read_table


def published(notebook, study, measure, **wanted):
    found = studies.run(notebook, preset="published").where(study, measure=measure, **wanted)
    rows = found.rows.set_index("condition")
    return rows.assign(low=rows["mean"] - rows["margin"], high=rows["mean"] + rows["margin"])


def test_a_fresh_run_gives_the_published_numbers_and_survives_storage(monkeypatch, tmp_path):
    monkeypatch.setitem(studies.NOTEBOOKS, "interference", studies.NOTEBOOKS["interference"][:1])
    fresh = studies.run(" Interference", Preset="PAPER", seeds="50")
    studies.save(fresh, tmp_path)
    stored = studies.run("interference", preset="published").where("addition").rows.reset_index()
    for rows in (fresh.rows, read_table(tmp_path / "interference.csv", COLUMNS).reset_index()):
        assert rows["condition"].tolist() == stored["condition"].tolist()
        # On another processor, rounding may change a few answers.
        allowed = stored["margin"] + stored["measure"].map({"error": 1e-5}).fillna(0.5)
        assert ((rows["mean"] - stored["mean"]).abs() <= allowed).all()
    table = fresh.where(group="sequential", condition="ones", x=2).cells()
    assert table.loc["Sums with 1", "Correct (%)"].endswith("[30]")


@pytest.mark.parametrize(
    ("notebook", "parameters", "message"),
    [
        ("remedy", {}, "Did you mean 'remedies'"),
        ("remedies", {"mu": 5}, "takes only preset and seeds, not mu"),
        ("remedies", {"seeds": 201}, "from 1 to 200"),
        ("remedies", {"preset": "published", "seeds": 5}, "takes only preset, not seeds"),
    ],
)
def test_bad_parameters_are_refused(notebook, parameters, message):
    with pytest.raises(InputError, match=message):
        studies.run(notebook, **parameters)


@pytest.mark.parametrize("notebook", studies.NOTEBOOKS)
def test_every_study_is_published_in_full(notebook):
    found = studies.run(notebook, preset="published")
    assert (found.record["preset"], found.record["seeds"]) == ("paper", 50)
    assert list(found.rows["study"].unique()) == [s.__name__ for s in studies.NOTEBOOKS[notebook]]
    theirs = found.reported().query("group != 'people'")
    assert len(theirs.merge(found.rows, on=["study", "group", "condition", "x", "measure"])) == len(
        theirs
    )


def test_what_the_chapter_says_of_the_failed_changes():
    first, last = (published("interference", "manipulations", "best match", x=x) for x in (25, 75))
    theirs = studies.run("interference", preset="published").reported().query("x == 25")
    assert (first["mean"] > theirs.set_index("condition")["mean"]).all()
    assert last["high"].max() < 20


def test_what_the_chapter_says_of_the_remedies():
    gain = published("remedies", "common", "gain over plain")
    assert list(gain["mean"].nlargest(2).index) == ["sweep rehearsal", "Hessian pseudopatterns"]
    assert gain.loc["weight friction", "low"] < 0
    assert published("remedies", "common", "mastered")["mean"].min() >= 90
    kept = published("remedies", "sharpening", "old items")
    assert kept["mean"].max() < kept.loc["plain", "high"]
    mastered = published("remedies", "reverberating", "mastered")["mean"]
    assert mastered["no reverberation"] < 50 < mastered["5 reverberations"]


@pytest.mark.parametrize("task", ["random", "conflicting", "smooth", "votes"])
def test_what_the_chapter_says_of_the_hessian(task):
    error = published("pseudopatterns", "french_chater", "old error", group=task)["mean"]
    assert error["Hessian pseudopatterns"].min() > 0.7 * error["plain"]
    assert error["pseudorehearsal"].min() < 0.5 * error["plain"]
    again = published("pseudopatterns", "french_chater", "to relearn", group=task, x=[0, 100])[
        "mean"
    ]
    assert again["Hessian pseudopatterns"] < again["plain"]
