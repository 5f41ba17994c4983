"""From a file's bytes to text, whichever way it was saved."""

import codecs
import logging
import re
from pathlib import Path

from ebstar.errors import InputError
from ebstar.files.syntax import MAX_BYTES, LimitError, compose

logger = logging.getLogger(__name__)

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF-", b"\x1f\x8b", b"{\\rtf")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_STRAIGHT = str.maketrans("‘’‚‛“”„‟", "''''\"\"\"\"")


def straighten(text: str) -> str:
    """Curly quotes and apostrophes as straight ones. Every character keeps its position."""
    return text if text.isascii() else text.translate(_STRAIGHT)


def read_text(path: str | Path) -> str:
    """The text of a UTF-8, UTF-16, UTF-32 or Windows-1252 file, with LF line ends and composed accents."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if data.startswith(_NOT_TEXT):
        raise InputError(f"{path} is a workbook, document or archive, not plain text. Save it as CSV.")
    # Old Windows tools end a file with Ctrl-Z, and joining files leaves a byte-order mark inside.
    text = re.sub(r"\r\r\n|\r\n?", "\n", _decode(data, path)).rstrip("\x1a").replace("\ufeff", "")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"{path}, line {line}: {control[0]!r} is not text. Save the file as UTF-8 text.")
    try:
        return compose(_unfenced(text), 1)
    except LimitError as error:
        raise InputError(f"{path}, {error}") from None


def _unfenced(text: str) -> str:
    """Without the Markdown fence around text that was pasted from a page. Lines keep their numbers."""
    opening = re.match(r"(\s*+)```\w* *(?=\n)", text)
    if opening and text.rstrip().endswith("\n```"):
        return opening[1] + text.rstrip()[opening.end() : -3]
    return text


def _decode(data: bytes, path: str | Path) -> str:
    declared = _declared_encoding(data)
    encoding = declared or "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
    if declared or not _could_be_windows_1252(data):
        raise InputError(f"{path}, line {line}: this is not valid {encoding.upper()}. Save it as UTF-8.")
    logger.info("%s is not UTF-8 (line %d), so it is read as Windows-1252.", path, line)
    return data.decode("cp1252")


def _declared_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each Latin letter.
    head = data[:400]
    for half, encoding in ((head[1::2], "utf-16-le"), (head[::2], "utf-16-be")):
        if half.count(0) > len(half) / 2:
            return encoding
    return None


def _could_be_windows_1252(data: bytes) -> bool:
    """Nearly any bytes decode as Windows-1252, so look for signs that they are something else."""
    undefined = rb"[\x81\x8d\x8f\x90\x9d]"
    another_script = rb"[\xc0-\xff]{4}|[\x80-\xff]{6}"
    partly_utf8 = rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}"
    mac_roman = rb"[a-z][\x88\x8e\x9f\xd5][a-z]|\x8e[a-z]"
    return not re.search(b"|".join((undefined, another_script, partly_utf8, mac_roman)), data)
