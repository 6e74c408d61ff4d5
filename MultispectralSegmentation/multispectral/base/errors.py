"""The two ways in which a job stops without a result."""


class InputError(ValueError):
    """A refusal. The message names the input, the cause and, where there is one, the remedy."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""
