"""How talking to Paseo fails. Each is worth another try later, so none is the port's Refused."""


class Unreachable(Exception):
    """No answer came. A request that was under way may or may not have acted."""


class WrongPassword(Unreachable):
    pass


class HostNotAllowed(Unreachable):
    pass


class Rejected(Exception):
    """Paseo answered with an error, in its own words."""
