"""Read a DuckDB file without keeping the lock that would make a writer fail.

DuckDB has no option for that. But its lock is a POSIX record lock, which a process loses when it
closes any descriptor of the file. A read-only connection writes nothing, so the file is safe. What
is read is valid as long as `version_of` the file stays the same: DuckDB overwrites no block of a
checkpoint until it has written the header of the next.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_HEADERS = 3 * 4096  # bytes: the file's, and those of its last two checkpoints
_UNLOCK_SECONDS = 0.0005


def version_of(file: Path) -> object:
    """A value that changes with each commit. Reading it drops this process's lock on the file."""
    headers = log = None
    with suppress(FileNotFoundError), file.open("rb") as opened:
        headers = opened.read(_HEADERS)
    with suppress(FileNotFoundError):
        log = Path(f"{file}.wal").stat().st_size
    return headers, log


@contextmanager
def repeating(action: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `action` at this interval in another thread while the block runs, even if it fails."""
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(seconds):
            with suppress(Exception):
                action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def unlocking(file: Path) -> AbstractContextManager[None]:
    """Keep dropping the lock while DuckDB loads the file, which takes a second for a large one."""
    return repeating(lambda: file.open("rb").close(), _UNLOCK_SECONDS)


def is_open_here(file: Path) -> bool:
    """Whether this process has the file open, perhaps to write. Always true on Windows."""
    if os.name != "posix":
        return True
    wanted = file.stat()
    for descriptor in Path("/dev/fd").glob("*"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor.name)), wanted):
                return True
    return False
