"""The error that users are meant to see."""


class InputError(Exception):
    """An input or setting cannot be used. The message is one line: the cause, then the remedy."""
