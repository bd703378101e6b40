"""The error for unreadable files, and the escaping that keeps a file's text harmless."""


class FormatError(ValueError):
    """The file is damaged, or is not a Torch7 file."""


class Truncated(FormatError):
    """The file ends before its value does."""

    def __init__(self, detail: str = "it ends in the middle of a value") -> None:
        super().__init__(f"the file is truncated: {detail}")


def printable(text: object, limit: int = 200) -> str:
    """`text` on one line, with control characters escaped so that it cannot drive a terminal."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
    return shown + "..." if len(whole) > limit else shown
