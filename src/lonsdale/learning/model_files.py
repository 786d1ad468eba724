"""A model as a file: a NumPy archive of arrays, with one JSON document that says what they are.

Loading one runs no code from it. It names only the classes below, and gives only their numbers.
"""

import json
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lonsdale.descriptors.local import LocalEnvironments
from lonsdale.descriptors.sfcm import SFCM
from lonsdale.descriptors.statistics import VoronoiStatistics
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import replacing
from lonsdale.learning.classics import Forest, Network, SupportVectors
from lonsdale.learning.gaussian_process import GaussianProcess
from lonsdale.learning.model import Model
from lonsdale.learning.reduction import LSI, PearsonSelection

FORMAT_VERSION = 1
MAX_BYTES = 4 << 30  # unpacked
_PARTS = (SFCM, LocalEnvironments, VoronoiStatistics, LSI, PearsonSelection)
_CLASSES = {
    kind.__name__: kind for kind in (*_PARTS, Forest, Network, SupportVectors, GaussianProcess, Model)
}


def save_model(model: Model, path: Path) -> None:
    arrays: dict[str, Any] = {}

    def encoded(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = value
            return {"array": name}
        if type(value) not in _CLASSES.values():
            raise LonsdaleError(
                "a model with a function or a class of your own cannot be saved, since its file holds no code"
            )
        state = {name: item for name, item in vars(value).items() if _is_fitted(name)}
        return {"class": type(value).__name__, "parameters": value.get_params(deep=False), "state": state}

    document = json.dumps({"lonsdale_model": FORMAT_VERSION, "model": model}, default=encoded)
    with replacing(path) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(
            stream, allow_pickle=False, document=np.frombuffer(document.encode(), np.uint8), **arrays
        )


def load_model(path: str | PathLike[str]) -> Model:
    try:
        with Path(path).open("rb") as stream:
            if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > MAX_BYTES:
                raise LonsdaleError(f"{path} unpacks to over {MAX_BYTES >> 30} GB, more than any model")
            stream.seek(0)
            return _decoded(np.load(stream, allow_pickle=False), path)
    except OSError as error:
        raise LonsdaleError(f"cannot read the model {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError, NotImplementedError):
        raise LonsdaleError(f"{path} is damaged, or is not a model that `lonsdale train` wrote") from None


def _decoded(arrays: Any, path: str | PathLike[str]) -> Model:
    text = arrays["document"].tobytes()
    if (version := json.loads(text)["lonsdale_model"]) > FORMAT_VERSION:
        raise LonsdaleError(f"{path} has format {version}, from a newer Lonsdale than this one")

    def revived(fields: dict[str, Any]) -> Any:
        if fields.keys() == {"array"}:
            return arrays[fields["array"]]
        if fields.keys() != {"class", "parameters", "state"}:
            return fields
        estimator = _CLASSES[fields["class"]](**fields["parameters"])
        estimator.__dict__.update({name: item for name, item in fields["state"].items() if _is_fitted(name)})
        return estimator

    model = json.loads(text, object_hook=revived)["model"]
    if (
        not isinstance(model, Model)
        or not {"heads_", "descriptor_", "targets_", "elements_"} <= vars(model).keys()
    ):
        raise TypeError
    return model


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
