"""Write and read model files. `docs/model-file.md` describes the format."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.core.arrays import Array
from foldwise.core.errors import InputError, MissingExtraError
from foldwise.core.files import replacing
from foldwise.core.required import require
from foldwise.core.version import __version__
from foldwise.store.codec import decode, encode

FORMAT = 1


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a table model, a fitted foldwise learner or a pipeline that ends in one. The write is atomic."""
    arrays: list[Array] = []
    document = {"format": FORMAT, "written_by": f"foldwise {__version__}", "model": encode(model, arrays)}
    require_model(model)
    # A ZipInfo made from a name alone has a fixed date, so the same model gives the same bytes.
    with replacing(Path(path)) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, indent=1, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}.npy"), "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)


def require_model(model: Any) -> None:
    if not any(hasattr(model, method) for method in ("predict", "transform", "score_samples", "act")):
        raise InputError(f"A {type(model).__name__} is not a model.")


def load(path: str | os.PathLike[str]) -> Any:
    """Load what `save` wrote. No code from the file runs, and every shape and index is checked first."""
    try:
        file = open(path, "rb")  # noqa: SIM115 - only opening it may be reported as "cannot read"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            # Nothing is compressed, so a small file cannot unpack into a huge one.
            require(
                sum(entry.file_size for entry in archive.infolist()) <= os.path.getsize(path),
                "it is compressed",
            )
            document = json.loads(archive.read("model.json"))
            if document["format"] == FORMAT:
                model = decode(document["model"], lambda number: _array(archive, number))
                require_model(model)
                return model
            require(document["format"] > FORMAT, "its format number is unknown")
    except MissingExtraError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") if isinstance(error, ValueError) else "parts are missing"
        raise InputError(
            f"{path} is not a foldwise model file, or is cut off or damaged: {cause}."
        ) from error
    raise InputError(
        f"{path} has format {document['format']}, and this foldwise reads up to {FORMAT}. Upgrade foldwise."
    )


def _array(archive: zipfile.ZipFile, number: int) -> Array:
    with archive.open(f"arrays/{number:d}.npy") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
        require(not file.read(1), "an array is longer than its header says")
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")
