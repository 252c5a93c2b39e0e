import functools
import gzip
import hashlib
import struct
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import torchvision

from wfcore import InputError, datasets


@pytest.mark.parametrize(
    ("name", "first_labels"),
    # The well-known openings of the two training sets.
    [("MNIST", [5, 0, 4, 1, 9, 2, 1, 3]), ("Fashion-MNIST", [9, 0, 0, 3, 0, 2, 7, 2])],
)
def test_the_sample_is_real_and_balanced(name, first_labels):
    task = datasets.load(name, sample=True)
    assert task.train.labels[:8].tolist() == first_labels
    assert task.train.labels.bincount().tolist() == [500] * 10
    assert task.test.labels.bincount().tolist() == [100] * 10
    assert task.train.inputs.shape == (5000, 28, 28)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server that stands in for MNIST's hosts, with 20 images of the sample."""
    some = datasets.load("MNIST", sample=True).train.take(torch.arange(20))
    x, y = some.stored, some.labels
    images = struct.pack(">4I", 2051, 20, 28, 28) + x.numpy().tobytes()
    labels = struct.pack(">2I", 2049, 20) + y.byte().numpy().tobytes()
    files = dict(zip(datasets.FILES, [images, labels] * 2, strict=True))
    served, resources = tmp_path / "served", []
    served.mkdir()
    for name, content in files.items():
        (served / f"{name}.gz").write_bytes(archive := gzip.compress(content))
        resources.append((f"{name}.gz", hashlib.md5(archive).hexdigest()))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [address])
        monkeypatch.setattr(torchvision.datasets.MNIST, "resources", resources)
        sums = tuple(hashlib.sha256(content).hexdigest() for content in files.values())
        monkeypatch.setitem(datasets.CHECKSUMS, "MNIST", sums)
        yield served
        server.shutdown()


def test_a_download_reads_as_torchvision_reads_it(mirror, tmp_path):
    task = datasets.load("MNIST", sample=False)
    theirs = torchvision.datasets.MNIST(tmp_path / "data")
    torch.testing.assert_close(task.train.inputs, theirs.data / 255)
    assert torch.equal(task.train.labels, theirs.targets)


def test_missing_data_names_the_file_and_the_mend(mirror):
    for file in mirror.iterdir():
        file.unlink()
    with pytest.raises(InputError, match=r"train-images-idx3-ubyte is missing.*WFCORE_DATA"):
        datasets.load("MNIST", sample=False)


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"\x07", lambda b: b""])
def test_damaged_data_names_the_file_and_the_mend(mirror, tmp_path, damage):
    torchvision.datasets.MNIST(tmp_path / "data", download=True)
    file = tmp_path / "data/MNIST/raw/t10k-labels-idx1-ubyte"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=r"t10k-labels-idx1-ubyte is truncated or altered.*Delete"):
        datasets.load("MNIST", sample=False)
