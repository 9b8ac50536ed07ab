"""What a caller can learn of how a model was read."""

from __future__ import annotations

from dataclasses import dataclass

from cfcheck.runtime.errors import InputError


@dataclass
class Provenance:
    """Filled in by `load_classifier`.

    `library` is the one that our reading agreed with, as in "xgboost 3.2.0". `unconfirmed` says why a reading was held
    against none, and `failed` that the library was installed but gave no answer. `fallback` says why no reader took
    an estimator, which is therefore opaque. A model that is only asked has no reading to confirm.
    """

    library: str | None = None
    unconfirmed: str | None = None
    failed: bool = False
    fallback: str | None = None


class Unsupported(InputError):
    """No reader takes the model, though its own `predict` may well work."""
