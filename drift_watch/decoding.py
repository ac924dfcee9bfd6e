"""Turn bytes into text."""

from pathlib import Path

from charset_normalizer import from_bytes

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
    """The text, without a byte order mark and with Unix line ends."""
    text = raw.decode(encoding_of(raw)).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(raw: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, whichever the bytes are valid in; or else Latin-1."""
    # Any bytes may pass for UTF-16, so without a byte order mark it is offered only among NULs.
    nuls = {"utf_16_be": raw[::2].count(0), "utf_16_le": raw[1::2].count(0)}
    unmarked = max(nuls, key=nuls.__getitem__) if 20 * raw.count(0) > len(raw) else "utf_8"
    # An empty sample turns off the library's scores, which take the UTF-8 of '€5' for Windows-1252.
    return from_bytes(
        raw,
        cp_isolation=[unmarked, "utf_16", "utf_32", "cp1252", "latin_1"],
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
    )[0].encoding
