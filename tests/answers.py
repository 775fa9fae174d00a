"""The oracle's answers, kept under a digest of its code and its inputs.

One that is not in store is worked out, so the store only saves time. `make answers` renews it.
"""

import hashlib
import io
from functools import cache
from pathlib import Path

import numpy as np

STORE = Path(__file__).parent / "reference" / "oracle_answers.npz"

renewed = None
"""While the store is being renewed, the answers so far."""


@cache
def _stored():
    return np.load(io.BytesIO(STORE.read_bytes())) if STORE.exists() else {}


def kept(inputs, work):
    digest = hashlib.sha256()
    for part in inputs:
        numbers = None if part is None or isinstance(part, str) else np.asarray(part, float)
        text = part if numbers is None else (numbers.shape, numbers.tobytes())
        digest.update(repr(text).encode())
    key = digest.hexdigest()[:20]
    if renewed is not None:
        return renewed.setdefault(key, np.array(work(), float)).copy()
    return _stored()[key] if key in _stored() else np.array(work(), float)


def save():
    np.savez_compressed(STORE, **dict(sorted(renewed.items())))
