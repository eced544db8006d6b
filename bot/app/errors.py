"""A mistake that the person running a command can fix."""


class Mistake(Exception):
    """Its text is one plain line that names the cause and the cure."""
