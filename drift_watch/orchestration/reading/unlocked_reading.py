"""Read a DuckDB file without keeping the lock that would make a writer fail.

DuckDB has no option for that. But its lock is a POSIX record lock, which a process loses when it
closes any descriptor of the file. A read-only connection writes nothing, so the file is safe. What
is read is valid as long as `version_of` the file stays the same: DuckDB overwrites no block of a
checkpoint until it has written the header of the next.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HEADERS = 3 * 4096  # bytes: the file's, and those of its last two checkpoints
_UNLOCK_SECONDS = 0.0005


def version_of(file: Path) -> object:
    """Changes with each commit. Reading it also gives up this process's lock on the file."""
    headers = log = None
    with suppress(FileNotFoundError), file.open("rb") as opened:
        headers = opened.read(_HEADERS)
    with suppress(FileNotFoundError):
        log = Path(f"{file}.wal").stat().st_size
    return headers, log


@contextmanager
def unlocking(file: Path) -> Iterator[None]:
    """DuckDB takes the lock as it starts to load a file, and a large one loads for a second."""
    loaded = threading.Event()

    def unlock() -> None:
        while not loaded.wait(_UNLOCK_SECONDS):
            with suppress(OSError):
                file.open("rb").close()

    thread = threading.Thread(target=unlock, daemon=True)
    thread.start()
    try:
        yield
    finally:
        loaded.set()
        thread.join()


def is_open_here(file: Path) -> bool:
    """Then the lock may be a writer's, which must keep it. Windows cannot say, and keeps any."""
    if os.name != "posix":
        return True
    wanted = file.stat()
    for descriptor in Path("/dev/fd").glob("*"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor.name)), wanted):
                return True
    return False
