"""The error that users see."""


class SlerpBakeError(Exception):
    """A problem that the user can correct. The message says what it is, and what to do."""
