"""The one exception that stands for a user's mistake."""


class StokerError(Exception):
    """Something the user can mend; the message names the cause and the remedy."""
