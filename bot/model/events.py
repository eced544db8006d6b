"""What every event has in common."""

from msgspec import Struct


class Event(Struct, tag=True, kw_only=True):
    """Something that happened. It is stored under its class's first name, which the schema test pins: a class that is
    renamed keeps that name with `tag="FirstName"`."""

    @property
    def address(self) -> str:
        """The record that gets it first, for events that come from outside."""
        raise NotImplementedError(f"{type(self).__name__} has to be sent to an address")

    @property
    def once(self) -> str | None:
        """Events with the same value act once, however often they are delivered."""
        return None

    @property
    def written_at(self) -> float | None:
        """By the service's clock, in Unix seconds. Events that wait together apply in this order."""
        return None


class Tick(Event):
    """A record's stored deadline has come."""
