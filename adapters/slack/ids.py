"""A message's `ts` is unique only in its channel, so its id is `CHANNEL/ts`."""

from adapters.slack.settings import SERVICE
from bot.model.cards import CardRef


def id_of(channel: str, ts: str) -> str:
    return f"{channel}/{ts}"


def parts_of(id: str) -> tuple[str, str]:
    channel, _, ts = id.partition("/")
    return channel, ts


def thread(channel: str, ts: str) -> CardRef:
    return CardRef(SERVICE, channel, id_of(channel, ts))


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def ts_of(at: float) -> str:
    return f"{max(at, 0):.6f}"
