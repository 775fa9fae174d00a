"""Files that are written whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from lfda.errors import DataError


def check_writable(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise DataError(f"Cannot write {path}: it is read-only.")


def write_whole(path: Path, content: bytes) -> None:
    check_writable(path)
    try:
        if path.exists() and not path.is_file():  # a pipe or device must not be replaced
            path.write_bytes(content)
        else:
            _replace(path.resolve(), content)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from None


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".lfda-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
