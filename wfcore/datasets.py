"""MNIST and Fashion-MNIST: the full sets, checksummed, and the sample shipped in the package."""

import functools
import hashlib
import io
import os
from pathlib import Path

import numpy as np
from filelock import FileLock

from wfcore.checks import InputError
from wfcore.folders import data_folder
from wfcore.tasks import Task

SAMPLE = Path(__file__).with_name("sample")
TORCHVISION_NAMES = {"MNIST": "MNIST", "Fashion-MNIST": "FashionMNIST"}
FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
# SHA-256 of the uncompressed FILES. torchvision checks only the archives, and only on download.
CHECKSUMS = {
    "MNIST": (
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
    "Fashion-MNIST": (
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
}
SAMPLE_CHECKSUMS = {
    "MNIST": "ac171b9a5ce070725d1038b207d7cb7d0553cbc252331fea1f44fc9a53e0a03e",
    "Fashion-MNIST": "0cd784914ba785a8f4fe9b49a3bf38c4fb334669acdf4e26eed21ec62fb714a6",
}


def checksums(name: str, *, sample: bool) -> dict[str, str]:
    """The SHA-256 of each file that `load` reads."""
    if sample:
        return {f"{name}.npz": SAMPLE_CHECKSUMS[name]}
    return dict(zip(FILES, CHECKSUMS[name], strict=True))


def load(name: str, *, sample: bool, folder: Path | None = None) -> Task:
    """MNIST or Fashion-MNIST. The full set is downloaded into `folder` if it is not there."""
    return _sample(name) if sample else _full(name, folder or data_folder())


def _verified(path: Path, checksum: str, mend: str) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is missing. {mend}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{path} is truncated or altered: its SHA-256 is not {checksum}. {mend}")
    return content


@functools.cache
def _sample(name: str) -> Task:
    content = _verified(SAMPLE / f"{name}.npz", SAMPLE_CHECKSUMS[name], "Reinstall wfcore.")
    with np.load(io.BytesIO(content)) as arrays:
        train_x, train_y, test_x, test_y = (arrays[file] for file in FILES)
    return Task(name, (train_x, train_y), (test_x, test_y))


@functools.cache
def _full(name: str, folder: Path) -> Task:
    raw = folder / TORCHVISION_NAMES[name] / "raw"
    mend = (
        f"Put the four uncompressed files of {name} in {raw}, or set WFCORE_DATA to a folder "
        "that has them. The book's page 'Rerun it' says how to get them offline."
    )
    if missing := [file for file in FILES if not (raw / file).exists()]:
        try:
            _download(name, folder)
        except (RuntimeError, OSError, EOFError) as error:
            raise InputError(
                f"{raw / missing[0]} is missing and could not be downloaded. {mend}"
            ) from error
    arrays = []
    for file, checksum in checksums(name, sample=False).items():
        content = bytearray(_verified(raw / file, checksum, f"Delete it and run again. Or: {mend}"))
        # The checksum vouches for the IDX header, so it can be skipped.
        values = np.frombuffer(content, np.uint8)
        arrays.append(values[16:].reshape(-1, 28, 28) if "images" in file else values[8:])
    return Task(name, (arrays[0], arrays[1]), (arrays[2], arrays[3]))


def _download(name: str, folder: Path) -> None:
    import torchvision  # a second to import, and needed only here

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "download.lock"):
        getattr(torchvision.datasets, TORCHVISION_NAMES[name])(os.fspath(folder), download=True)


def draw_sample(name: str) -> dict[str, np.ndarray]:
    """The arrays of the shipped sample: each class's first 500 training and 100 test images."""
    task = load(name, sample=False)
    arrays = []
    for examples, per_class in ((task.train, 500), (task.test, 100)):
        labels = examples.labels.numpy()
        rows = np.sort(np.concatenate([np.flatnonzero(labels == c)[:per_class] for c in range(10)]))
        arrays += [examples.stored.numpy()[rows], labels[rows].astype(np.uint8)]
    return dict(zip(FILES, arrays, strict=True))
