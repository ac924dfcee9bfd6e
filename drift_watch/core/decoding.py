"""Turn bytes into text."""

from pathlib import Path

import chardet

from drift_watch.core.errors import DriftWatchError, MissingFileError

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "latin-1")


def read_text(path: Path, most_bytes: int) -> str:
    """Read a text file in any common encoding. Refuses one larger than `most_bytes`."""
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except FileNotFoundError:
        raise MissingFileError(path) from None
    except OSError as error:
        raise DriftWatchError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(raw) > most_bytes:
        raise DriftWatchError(f"{path}: larger than the limit of {most_bytes:,} bytes.")
    return decode(raw, str(path))


def decode(raw: bytes, name: str) -> str:
    """The text, without a byte order mark and with Unix line ends."""
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeError:
        raise DriftWatchError(f"{name}: this is not text. Save it as UTF-8.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(raw: bytes) -> str:
    """The name of the codec for these bytes; UTF-8 if they do not look like text."""
    found = chardet.detect(
        raw,
        max_bytes=len(raw) + 1,
        include_encodings=_ENCODINGS,
        no_match_encoding="latin-1",
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"
