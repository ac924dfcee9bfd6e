"""Text as editors save it."""

import codecs
from pathlib import Path

from drift_watch.errors import DriftWatchError


def read_text(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise DriftWatchError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(raw) > most_bytes:
        raise DriftWatchError(f"{path}: larger than the limit of {most_bytes:,} bytes.")
    return decode(raw)


def decode(raw: bytes) -> str:
    """UTF-8 or UTF-16, or else Windows-1252; with any line ends."""
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
