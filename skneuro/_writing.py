"""Write users' results without leaving half a file, or losing one to another run."""

import glob
import os
import random
import re
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

# Temporary names end in their owner, so that a later run can tell which a killed one left.
_OWNER = re.compile(r"(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}")
_DRAFT = ".draft-"


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a failure leaves the old file whole."""
    target = path.resolve()  # write through a link, not over it
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {target}: create its folder first.")
    with naming_failures(path), draft_folder(target.parent) as folder:
        draft = folder / target.name
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no old file, or no permissions on this disk
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """Put `path` in any OSError. That of a full disk, for one, names no file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise OSError(f"Cannot write {path}: {error}") from error
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Lend a hidden folder in `parent`, and remove those that killed runs left there.

    It has ordinary permissions. Those of `tempfile` are private, and on Windows a file keeps them
    when it is moved out.
    """
    remove_abandoned_drafts(parent)
    draft = parent / f"{_DRAFT}{_new_owner()}"
    try:
        with naming_failures(parent):
            draft.mkdir()
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_abandoned_drafts(parent: Path) -> None:
    """Remove the draft folders in `parent` whose process is gone."""
    for draft, is_abandoned in _temporary_entries(parent, _DRAFT):
        if is_abandoned:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def reserved(path: Path, patience: float = 0.3) -> Iterator[None]:
    """Keep other runs from reserving `path`, which need not exist.

    Raises FileExistsError if another run holds it for more than `patience` seconds.
    """
    prefix = f".{path.name}.busy-"
    marker = path.with_name(prefix + _new_owner())
    deadline = time.monotonic() + patience
    try:
        while True:
            # Each run marks first and looks second, so two can never both see nobody.
            with naming_failures(path):
                marker.touch()
            rivals = [other for other in _live_markers(path.parent, prefix) if other != marker]
            if not rivals:
                break
            marker.unlink()
            if time.monotonic() > deadline:
                raise FileExistsError(
                    f"Another run is writing {path}. Choose another name, or wait for it. If there "
                    f"is no such run, delete {rivals[0]}."
                )
            time.sleep(random.SystemRandom().uniform(0.01, 0.05))  # so that a tie ends
        yield
    finally:
        with suppress(OSError):
            marker.unlink()


def _live_markers(folder: Path, prefix: str) -> Iterator[Path]:
    for marker, is_abandoned in _temporary_entries(folder, prefix):
        if is_abandoned:
            marker.unlink(missing_ok=True)
        else:
            yield marker


def _temporary_entries(folder: Path, prefix: str) -> Iterator[tuple[Path, bool]]:
    """Yield what has `prefix` and an owner in its name, and whether that owner is gone."""
    for entry in list(folder.glob(f"{glob.escape(prefix)}*")):
        if owner := _OWNER.fullmatch(entry.name[len(prefix) :]):
            # A process on another machine cannot be seen from here, so it counts as running.
            yield entry, owner["host"] == _this_host() and not is_running(int(owner["pid"]))


def is_running(pid: int) -> bool:
    """Tell whether a process exists and has not ended."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _new_owner() -> str:
    return f"{_this_host()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"


def _this_host() -> str:
    return f"{zlib.crc32(socket.gethostname().encode()):08x}"
