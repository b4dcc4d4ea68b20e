"""The one exception that users see."""


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy."""
