"""The one error that bring-up shows to its user."""


class BringupError(Exception):
    """Bad input, found before anything was changed. The message names the cause and the fix."""
