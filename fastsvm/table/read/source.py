"""A data file: where it comes from, how it is unpacked, and its encoding."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO
from zipfile import BadZipFile, ZipFile

import chardet

_BLOCK_BYTES = 2**16
# Around cells. Between two other bytes that are not ASCII, a bar may be part of a character.
_SEPARATOR = re.compile(rb'[,;"\t\r\n]|[.\d]*\d|(?<![\x80-\xff])\||\|(?![\x80-\xff])')
# A file may unpack to this many bytes or cells, or to this many times its size.
_MOST_BYTES, _MOST_GROWTH = 2**27, 250


@dataclass(frozen=True)
class Source:
    path: Path
    suffix: str  # of its name, once unpacked
    given_encoding: str | None

    def _words(self) -> bytes:
        """Return the first distinct cells that are not ASCII. Numbers would hide the encoding."""
        with open(self.path, "rb") as stream:
            if b"\0" in stream.peek()[:16]:  # UTF-16, or no text
                return stream.read(_BLOCK_BYTES)
            blocks = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES), b"")
            cells = _SEPARATOR.split(next(filterfalse(bytes.isascii, blocks), b""))
        return b" ".join(dict.fromkeys(cell.strip() for cell in cells if not cell.isascii()))

    @cached_property
    def encoding(self) -> str:
        """The encoding. A warning names it if it was detected, and is not Unicode."""
        if self.given_encoding:
            return self.given_encoding
        # With the code pages of DOS and mainframes on offer, many more Western words are misread.
        words, era = self._words(), chardet.EncodingEra.MODERN_WEB
        guess = chardet.detect(words, encoding_era=era, prefer_superset=True, compat_names=False)
        if (found := guess["encoding"]) is None:
            raise ValueError("this is not a text file. Give it its usual ending, such as .xlsx.")
        if not found.startswith("utf"):
            start = words.decode(found, "replace")[:60]
            message = f"the text is read as {found}. If {start!r} is garbled, pass --encoding."
            warnings.warn(message, stacklevel=1)
        return found

    def open(self) -> TextIO:
        return open(self.path, encoding=self.encoding)

    def refuse_growth(self, unpacked: int) -> None:
        if unpacked > (limit := max(_MOST_BYTES, _MOST_GROWTH * self.path.stat().st_size)):
            raise ValueError(
                f"it unpacks to more than the limit of {limit / 2**20:,.0f} MiB for a file of its "
                "size. If that is right, unpack it or export it as CSV first."
            )


def _open_zip(path: Path) -> Any:
    with ZipFile(path) as archive:  # macOS adds hidden files
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.[^/]*)?$", name)]
        if len(names) != 1:
            raise ValueError(f"it holds {len(names)} files. Unpack the one that is meant.")
        return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def _unpack(packed: Source, copy: Any) -> str:
    """Write what a packed file holds to `copy`, and return the ending of its name."""
    try:
        with _UNPACKERS[packed.suffix](packed.path) as stream:
            while block := stream.read(2**22):
                packed.refuse_growth(copy.tell() + len(block))
                copy.write(block)
            return Path(stream.name if packed.suffix == ".zip" else packed.path.stem).suffix.lower()
    except (EOFError, OSError, BadZipFile, RuntimeError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(
            f"it is damaged, locked, or not packed as its name says ({error})."
        ) from None


@contextmanager
def opened(name: str, encoding: str | None = None) -> Iterator[Source]:
    """Yield the named file, or standard input for "-". Errors in the block are given its name."""
    source = Source(Path(name), suffix := Path(name).suffix.lower(), encoding)
    with ExitStack() as stack:
        try:
            # A pipe can be read only once.
            if suffix in _UNPACKERS or name == "-" or not source.path.is_file():
                stream = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
                path = Path(stack.enter_context(TemporaryDirectory()), "data")
                with open(path, "wb") as copy:
                    if suffix in _UNPACKERS:
                        suffix = _unpack(source, copy)
                    else:
                        shutil.copyfileobj(stream, copy)
                source = Source(path, suffix, encoding)
            yield source
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{name}: the byte {error.object[error.start]:#x} is not {error.encoding} text. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
