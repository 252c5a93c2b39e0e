"""The built wheel works away from the repository, and writes nothing into its install."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from toys import TINY

PUBLISHED = """
import wfbook.claims.verdicts, wfcore as wf
print(wf.__file__, wfbook.__file__, len(wf.published("setting3").per_seed("friction")), sep="|")
"""


def test_a_wheel_trains_on_the_sample_and_carries_the_published_results(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    installed = set(site.rglob("*"))

    def python(*arguments):
        only_the_wheel = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, "-B", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=only_the_wheel, text=True).strip()

    small = [f"--{name}={value}" for name, value in TINY.items()]
    assert "friction" in python("-m", "wfcore", "run", "setting1", "--mu=5", *small)
    packages = [str(site / name / "__init__.py") for name in ("wfcore", "wfbook")]
    assert python("-c", PUBLISHED).split("|") == [*packages, "10"]
    assert set(site.rglob("*")) == installed
