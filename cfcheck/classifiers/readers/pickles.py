"""joblib and pickle files, which name the code that they need and do not hold it."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

import joblib

from cfcheck.classifiers.readers.scikit.known import from_a_like_release
from cfcheck.runtime.errors import InputError


def load(path: Path) -> Any:
    """A module of the user's own may lie beside the file. It never hides one that is installed."""
    before = list(sys.path)
    sys.path.append(str(path.resolve().parent))
    try:
        with from_a_like_release():
            return joblib.load(path)
    except AttributeError as error:
        if "__main__'" not in str(error):
            raise
        name = re.findall(r"attribute '([^']*)'", str(error))[0]
        raise InputError(
            f"it needs `{name}`, from the script or notebook that saved it",
            hint="move that code to a Python file beside the model, import it from there, and save the model again",
        ) from None
    finally:
        sys.path[:] = before
