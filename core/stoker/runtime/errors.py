"""The one exception that stands for a user's mistake."""


class StokerError(Exception):
    """A mistake that the user can correct. The message names the cause and the remedy."""
