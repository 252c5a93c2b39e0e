import pytest
import torch

# Two test processes share two cores, and these networks are tiny.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("WFCORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("WFCORE_DATA", str(tmp_path / "data"))


@pytest.fixture
def trained(monkeypatch):
    """The runs that really get trained in this process, as opposed to read from the cache."""
    from wfcore.sweeps import pools

    seen, train = [], pools.train

    def recording(runs, starts, **keywords):
        seen.extend(runs)
        return train(runs, starts, **keywords)

    monkeypatch.setattr(pools, "train", recording)
    return seen


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
