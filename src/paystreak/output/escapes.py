"""Names as each format spells them. Whatever a name holds, it stays text."""

import re
from json.encoder import encode_basestring

CSV_SEPARATOR = " | "

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|['\t\r\n]")
_SPMF_WORD = re.compile(r'[^\s"#%@][^\s"#]*')
# Controls, line breaks, and the marks that turn the direction of the text after them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Text that cannot steer a terminal: its control characters are spelt out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def visible_lines(text: str) -> str:
    return "\n".join(map(visible, text.split("\n")))


def json_text(text: str) -> str:
    """A JSON string that is also safe on a terminal, and one line to any reader of lines."""
    quoted = encode_basestring(text)
    if text.isprintable():
        return quoted
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)


def csv_words(text: str) -> str:
    """For the inside of a quoted cell. An apostrophe keeps a spreadsheet from seeing a formula."""
    return ("'" if _FORMULA.match(text) else "") + text.replace('"', '""')


def csv_text(text: str) -> str:
    return f'"{csv_words(text)}"'


def without_bars(text: str) -> str:
    """One of several items in a cell, where every bare bar is a separator."""
    return text.replace("\\", "\\\\").replace("|", "\\|")


def csv_item(text: str) -> str:
    return csv_words(without_bars(text))


def spmf_text(text: str) -> str:
    """SPMF's own items are numbers. A name that is not one plain word is quoted as in JSON."""
    return text if text.isprintable() and _SPMF_WORD.fullmatch(text) else json_text(text)
