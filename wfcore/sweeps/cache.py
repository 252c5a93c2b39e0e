"""Finished runs on disk, one safetensors file each."""

import json

import safetensors.torch

from wfcore.folders import cache_folder, write_atomically
from wfcore.training import files
from wfcore.training.run import Outcome


def load(name: str, *, weights: bool = False) -> Outcome | None:
    """A finished run, or None if it is absent, is damaged, or read a file that has changed."""
    try:
        with safetensors.safe_open(cache_folder() / f"{name}.safetensors", "pt") as file:
            outcome = Outcome(**json.loads(file.metadata()["outcome"]))
            if any(files.checksum(path) != then for path, then in outcome.files.items()):
                return None
            if weights:
                outcome.weights = {k: file.get_tensor(k).clone() for k in file.keys()}  # noqa: SIM118
            return outcome
    except (FileNotFoundError, safetensors.SafetensorError, json.JSONDecodeError):
        return None


def store(name: str, outcome: Outcome) -> None:
    """Write a run so that readers see all of it or none of it."""
    record = {field: value for field, value in vars(outcome).items() if field != "weights"}
    content = safetensors.torch.save(outcome.weights, {"outcome": json.dumps(record)})
    try:
        write_atomically({cache_folder() / f"{name}.safetensors": content})
    except OSError as error:
        raise OSError(
            error.errno,
            f"Cannot write to the cache in {cache_folder()}: {error.strerror}. Make room or set "
            "WFCORE_CACHE to another folder, and run this again. Finished runs are kept there.",
        ) from error
