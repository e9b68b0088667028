"""Users' text for a terminal."""


def printable(text: str) -> str:
    """Escapes whatever could move the cursor, break the line or turn the text around."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
