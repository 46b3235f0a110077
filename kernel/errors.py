"""The errors that users see as a line of text rather than a traceback."""


class PagefaultError(Exception):
    """Bad input, or a state that the user can mend. The message names the cause."""


class EmptyReply(PagefaultError):
    """The model declined a prompt, or used up its tokens before it replied. Asking again would not help."""
