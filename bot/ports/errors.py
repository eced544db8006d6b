"""How an adapter says what to do about a failure. Any other exception means: try again, with back-off.

An exception's text reaches on-call, so it names the cause plainly.
"""


class RateLimited(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class Gone(Exception):
    """The card, post or recipient no longer exists, so the effect is dropped."""


class Refused(Exception):
    """Trying again cannot help until a person changes something."""


class Unpostable(Refused):
    """The service will not take these words, though it would take others."""


class NotYet(Exception):
    """The service needs a little longer, as when a forge does not see a branch that was just pushed."""


def words_of(error: BaseException) -> str:
    """Some, such as a time-out, have no text."""
    return str(error) or type(error).__name__
