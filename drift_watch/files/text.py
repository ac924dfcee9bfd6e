"""Open a file as text, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from drift_watch.errors import DriftWatchError
from drift_watch.files.options import MAX_LINE_CHARACTERS, ReadOptions

COMPRESSED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zip"}
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CHUNK = 1 << 20


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            start = raw.read(6)
            raw.seek(0)
            yield stack.enter_context(_unpacker(path, raw, start))
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
        raise DriftWatchError(f"{path}: cannot be read: {reason}.") from None


def _unpacker(path: Path, raw: IO[bytes], start: bytes) -> IO[bytes]:
    if start.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.open(raw))
    if start.startswith(b"BZh") and start[4:6] == b"1A":
        return bz2.open(raw)
    if start.startswith(b"\xfd7zXZ"):
        return lzma.open(raw)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow

        return io.BufferedReader(pyarrow.CompressedInputStream(raw, "zstd"))
    if start.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(raw)
        members = [
            m for m in archive.infolist() if not (m.is_dir() or m.filename.startswith("__MACOSX"))
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise DriftWatchError(
                f"{path}: a zip file must hold one file, with no password. Unpack it first."
            )
        return archive.open(members[0])
    return raw


def encoding_of(path: Path, options: ReadOptions) -> str:
    if options.encoding:
        try:
            name = codecs.lookup(options.encoding).name
            "".encode(name)
        except LookupError:
            raise DriftWatchError(
                f"--encoding: there is no encoding {options.encoding!r}."
            ) from None
        return "utf-8-sig" if name == "utf-8" else name
    with unpacked(path) as stream:
        chunk = stream.read(_CHUNK)
        if marked := next((name for bom, name in _BOMS if chunk.startswith(bom)), None):
            return marked
        if 8 * (head := chunk[:4096]).count(0) > len(head):
            even, odd = head[::2].count(0), head[1::2].count(0)
            if min(even, odd) * 4 > max(even, odd) or max(even, odd) * 4 < len(head):
                raise DriftWatchError(f"{path}: this is not a kind of file that drift-watch reads.")
            return "utf-16-be" if even > odd else "utf-16-le"
        if b"\n" not in chunk and b"\r" not in chunk:
            return (
                "utf-8-sig"
                if _is_utf8(path, chunk, io.BytesIO(), whole=len(chunk) < _CHUNK)
                else "cp1252"
            )
        if _is_utf8(path, chunk, stream, whole=True):
            return "utf-8-sig"
    options.notify(
        f"{path} is not UTF-8, so it is read as Windows-1252. Give --encoding if it is not."
    )
    return "cp1252"


def _is_utf8(path: Path, chunk: bytes, rest: IO[bytes], *, whole: bool) -> bool:
    decoder, has_accents = codecs.getincrementaldecoder("utf-8")(), False
    try:
        while chunk:
            has_accents |= not decoder.decode(chunk).isascii()
            chunk = rest.read(_CHUNK)
        decoder.decode(b"", final=whole)
    except UnicodeDecodeError as error:
        around = (error.object[: error.start] + error.object[error.end :]).decode(errors="ignore")
        if has_accents or not around.isascii():
            raise DriftWatchError(
                f"{path}: it mixes UTF-8 with another encoding. Save it in one, or give --encoding."
            ) from None
        return False
    return True


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    """With their ends as they are, for the CSV reader."""
    with unpacked(path) as stream:
        text, number = io.TextIOWrapper(stream, encoding, newline=""), 0
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_LINE_CHARACTERS:
                    limit = f"{MAX_LINE_CHARACTERS:,} characters"
                    raise DriftWatchError(
                        f"{path}, line {number}: longer than the limit of {limit}."
                    )
                yield line.lstrip("\ufeff").rstrip("\x1a")  # left by joining files, and by DOS
        except UnicodeError:
            raise DriftWatchError(
                f"{path}, after line {number}: this is not {encoding} text. Give its --encoding."
            ) from None
