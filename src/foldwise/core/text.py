"""A user's text, made safe to show."""


def printable(text: str) -> str:
    """Control and direction characters are spelt out, so that they cannot act."""
    return (
        text if text.isprintable() else "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)
    )


def shortened(text: str, most: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    text, head = printable(text), 2 * most // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
