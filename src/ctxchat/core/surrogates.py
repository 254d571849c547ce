"""Repairing the halves of surrogate pairs that JSON may hold, but UTF-8 cannot."""


def repaired(text: str) -> str:
    """The text with each pair joined into its character, and each lone half as U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
