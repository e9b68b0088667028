"""PostgreSQL refuses U+0000 and lone surrogates. Each becomes ␀ and four hex digits, and so does ␀ itself."""

import re

MARK = "␀"
_MARK = MARK.encode()
_REFUSED = re.compile("[\0␀\ud800-\udfff]")
_MARKED = re.compile("␀([0-9a-f]{4})")
# An escaped backslash and a surrogate pair are matched only to be stepped over.
_IN_JSON = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|\\u(0000|2400|d[89a-f]..)|(%b)" % _MARK, re.IGNORECASE)
_MARKED_IN_JSON = re.compile(_MARK + rb"([0-9a-f]{4})")


def escape(text: str) -> str:
    if text.isascii() and "\0" not in text:
        return text
    return _REFUSED.sub(lambda found: f"{MARK}{ord(found[0]):04x}", text)


def unescape(text: str) -> str:
    return _MARKED.sub(lambda found: chr(int(found[1], 16)), text)


def escape_json(text: bytes) -> bytes:
    """Escapes every string in a JSON document, without parsing it."""
    if text.isascii() and 0x5C not in text:
        return text
    return _IN_JSON.sub(lambda found: _MARK + (found[1] or b"2400").lower() if found.lastindex else found[0], text)


def unescape_json(text: bytes) -> bytes:
    return _MARKED_IN_JSON.sub(rb"\\u\1", text)
