"""The one error that users see as a line of text rather than a traceback."""


class PagefaultError(Exception):
    """Bad input, or a state that the user can mend. The message names the cause."""
