"""The flat XML of LIME records. Real files hold XML that no parser accepts, so values are found by tag."""

import functools
import re
from xml.sax.saxutils import escape

from lqcd._runtime.errors import FileFormatError

_FORBIDDEN_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def values(text: str, tag: str) -> list[str]:
    """The content of each innermost element named `tag`, whatever its namespace and letter case."""
    return re.findall(rf"<(?:\w+:)?{tag}(?:\s[^<>]*)?>([^<]*)(?=<)", text, re.IGNORECASE)


@functools.lru_cache(maxsize=16)  # One long text may describe any number of fields.
def value(text: str, tag: str) -> str | None:
    """The first of `values`, without the space around it."""
    return next((found.strip() for found in values(text, tag)), None)


def integer(text: str, tag: str, default: int | None = None) -> int:
    """The whole number in element `tag`, which must be there unless it has a `default`."""
    found = value(text, tag)
    return default if found is None and default is not None else whole_number(found, f"<{tag}>")


def whole_number(text: str | None, name: str) -> int:
    """The number that a header gives as `name`."""
    if text is None:
        raise FileFormatError(f"the header lacks {name}")
    if not re.fullmatch(r"\+?[0-9]{1,18}", text):
        raise FileFormatError(f"the header's {name} is {text[:40]!r}, not a whole number")
    return int(text)


def elements(**contents: object) -> str:
    """An element for each keyword, holding its value as plain text."""
    return "".join(f"<{tag}>{_as_text(str(content))}</{tag}>" for tag, content in contents.items())


def document(root: str, body: str, attributes: str = "") -> str:
    """An XML document whose `root` element holds the markup `body`."""
    return f'<?xml version="1.0" encoding="UTF-8"?><{root}{attributes}>{body}</{root}>'


def _as_text(text: str) -> str:
    return escape(_FORBIDDEN_IN_XML.sub("\ufffd", text))
