"""A data file as text: where it comes from, its encoding, and which format it is in."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import chardet

# A few accents amid numbers cannot tell one code page from another, so only one is offered.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_OTHER_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "big5", "mac-roman"),
)
# Below this confidence, chardet's preference is noise: it takes "µg/m³" for Chinese.
_LEAST_LEAD = 0.005
_BLOCK_BYTES = 2**14
_LABEL = re.compile(r"[-+.\deE]+")
# Strict enough that a table's "2024-01-05 12:30,4.5" is no label and pair.
_LABEL_AND_PAIR = re.compile(r"[-+]?[\w.]+([eE][-+]\d+)?\s+(qid|\d+):[-+.\w]+(,\d+)?(\s+\d+:|$)")


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str

    def open(self) -> TextIO:
        return open(self.path, encoding=self.encoding)

    def is_libsvm(self) -> bool:
        with self.open() as stream:
            lines = (line.partition("#")[0].strip() for line in stream)
            sample = list(islice(filter(None, lines), 100))
        with_pairs = sum(bool(_LABEL_AND_PAIR.match(line)) for line in sample)
        without = sum(bool(_LABEL.fullmatch(line)) for line in sample)
        return with_pairs > 0 and 2 * (with_pairs + without) > len(sample)


def _refuse_other_code_pages(sample: bytes) -> None:
    """Nearly any bytes pass for Windows-1252, and would give garbled labels."""
    words = dict.fromkeys(re.findall(rb"[A-Za-z\x80-\xff]+", sample))
    text = b" ".join(word for word in words if not word.isascii())
    guesses = chardet.detect_all(
        text,
        ignore_threshold=True,
        include_encodings=("cp1252", *_OTHER_CODE_PAGES),
        compat_names=False,
    )
    scores = {guess["encoding"] or "cp1252": guess["confidence"] for guess in guesses}
    best = max(scores, key=scores.__getitem__)
    western, other = (text.decode(name, "replace") for name in ("cp1252", best))
    if other != western and scores[best] > 2 * scores.get("cp1252", 0) + _LEAST_LEAD:
        raise ValueError(
            f"the text may read {other[:30]!r} (--encoding {best}), or {western[:30]!r} "
            "(--encoding cp1252). Name its encoding, or save the file as UTF-8."
        )
    if re.search(rb"[\xc2\xc3][\x80-\xbf]", text):
        raise ValueError("a part of the file is UTF-8, and a part is not. Save it all as UTF-8.")


def _encoding(path: Path) -> str:
    with open(path, "rb") as stream:
        blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
        sample = next(blocks, b"")
        if sample.isascii():  # a file's only accent may be in its last row
            sample = next((block for block in blocks if not block.isascii()), sample)
        sample += stream.read(4)  # the rest of a character that the block cut through
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise ValueError("this is not a text file. Unpack it, or export it as CSV.")
    if encoding == "cp1252":
        _refuse_other_code_pages(sample)
    return "utf-8" if encoding == "ascii" else encoding


@contextmanager
def opened(name: str, encoding: str | None) -> Iterator[Source]:
    """The named file, or standard input for "-". Errors in the block get the name."""
    with ExitStack() as stack:
        path = Path(name)
        if name == "-" or not path.is_file():  # a pipe can be read only once
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
            path = Path(stack.enter_context(TemporaryDirectory()), "data")
            with open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy)
        try:
            yield Source(path, encoding or _encoding(path))
        except UnicodeDecodeError as error:
            raise ValueError(
                f"{name}: the byte {error.object[error.start]:#x} is not {error.encoding} text. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            ) from None
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
