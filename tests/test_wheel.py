"""The built wheel works away from the repository, and writes nothing into its install."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from toys import TINY

SCRIPT = f"""
import wfcore as wf
mine = wf.run("setting1", arms="sgd", seeds=1, **{TINY})
print(wf.__file__, len(mine.accuracy), len(wf.published("setting1").per_seed("friction")), sep="|")
"""


def test_a_wheel_trains_on_the_sample_and_carries_the_published_results(tmp_path):
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(
        directory=str(tmp_path), versions=["standard"]
    )
    site = tmp_path / "site"
    zipfile.ZipFile(wheel).extractall(site)
    installed = set(site.rglob("*"))
    done = subprocess.run(
        [sys.executable, "-B", "-c", SCRIPT],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == f"{site / 'wfcore' / '__init__.py'}|3|10", done.stderr
    assert set(site.rglob("*")) == installed
