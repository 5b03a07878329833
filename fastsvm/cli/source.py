"""A data file as text: where it comes from, its encoding, and which format it is in."""

import lzma
import re
import shutil
import sys
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TextIO
from zipfile import BadZipFile

import chardet
from pandas.io.common import get_handle

_UNICODE = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"
# With more on offer, a few accents amid numbers are taken for Cyrillic or Chinese.
_ENCODINGS = *_UNICODE, "cp1252", "cp932"
_BLOCK_BYTES = 2**14
_PACKED = (".gz", ".bz2", ".xz", ".zip")
# A file may unpack to this many bytes, or to this many times its size.
_MOST_BYTES, _MOST_GROWTH = 2**27, 250
_LABEL = re.compile(r"[-+.\deE]+")
# Strict enough that a table's "2024-01-05 12:30,4.5" is no label and pair.
_LABEL_AND_PAIR = re.compile(
    r"([-+]?[\w.]+([eE][-+]\d+)?|\d+(,\d+)+)\s+(qid|\d+):[-+.\w]+(,\d+)?(\s+\d+:|$)"
)


@dataclass(frozen=True)
class Source:
    path: Path
    suffix: str  # of its name, once unpacked
    given_encoding: str | None
    sheet: str | None

    @cached_property
    def _sample(self) -> bytes:
        """The first distinct cells that are not ASCII. Numbers would hide the encoding."""
        with open(self.path, "rb") as stream:
            blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
            sample = next(blocks, b"")
            if sample.isascii():  # a file's only accent may be in its last row
                sample = next((block for block in blocks if not block.isascii()), sample)
            sample += stream.readline(_BLOCK_BYTES)
        cells = dict.fromkeys(c for c in re.split(rb"[,;\t\r\n]", sample) if not c.isascii())
        return b" ".join(cells) if cells and b"\0" not in sample else sample

    @cached_property
    def encoding(self) -> str:
        if self.given_encoding:
            return self.given_encoding
        guess = chardet.detect(self._sample, include_encodings=_ENCODINGS, compat_names=False)
        if (found := guess["encoding"]) is None:
            raise ValueError(
                "this is not a text file. Give it its usual ending, such as .xlsx or .gz, or "
                "export it as CSV."
            )
        return "utf-8" if found == "ascii" else found

    @cached_property
    def has_quotes(self) -> bool:
        with open(self.path, "rb") as stream:
            return any(b'"' in block for block in iter(partial(stream.read, 2**18), b""))

    def describe_encoding(self) -> list[str]:
        """Return notes on the encoding, with a decoded word by which a person can check it."""
        if self.encoding.startswith("utf"):
            return [self.encoding] * (not self.encoding.startswith("utf-8"))
        words = re.findall(r"[^\s,;|\"]+", self._sample.decode(self.encoding, "ignore"))
        word = next((word[:30] for word in words if not word.isascii()), None)
        return [self.encoding + (f" (if {word!r} is garbled, pass --encoding)" if word else "")]

    def open(self) -> TextIO:
        return open(self.path, encoding=self.encoding)

    def is_libsvm(self) -> bool:
        with self.open() as stream:
            lines = (line.partition("#")[0].strip() for line in stream)
            sample = list(islice(filter(None, lines), 100))
        with_pairs = sum(bool(_LABEL_AND_PAIR.match(line)) for line in sample)
        without = sum(bool(_LABEL.fullmatch(line)) for line in sample)
        return with_pairs > 0 and 2 * (with_pairs + without) > len(sample)


def refuse_growth(packed: int, unpacked: int) -> None:
    if unpacked > (limit := max(_MOST_BYTES, _MOST_GROWTH * packed)):
        raise ValueError(
            f"it unpacks to more than the limit of {limit / 2**20:,.0f} MiB for a file of its "
            "size. If that is right, unpack it or export it as CSV first."
        )


def _unpack(path: Path, copy: BinaryIO) -> None:
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as handles:
            while block := handles.handle.read(2**22):
                refuse_growth(path.stat().st_size, copy.tell() + len(block))
                copy.write(block)
    except (EOFError, BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error) as error:
        raise ValueError(f"it is damaged, or not packed as its name says ({error}).") from None


@contextmanager
def opened(name: str, encoding: str | None, sheet: str | None = None) -> Iterator[Source]:
    """Yield the named file, or standard input for "-". Errors in the block are given its name."""
    with ExitStack() as stack:
        path = Path(name)
        is_packed = path.suffix.lower() in _PACKED
        suffix = (path.with_suffix("") if is_packed else path).suffix.lower()
        try:
            if is_packed or name == "-" or not path.is_file():  # a pipe can be read only once
                stream = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
                path = Path(stack.enter_context(TemporaryDirectory()), "data")
                with open(path, "wb") as copy:
                    if is_packed:
                        _unpack(Path(name).absolute(), copy)
                    else:
                        shutil.copyfileobj(stream, copy)
            yield Source(path, suffix, encoding, sheet)
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{name}: the byte {error.object[error.start]:#x} is not {error.encoding} text. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
