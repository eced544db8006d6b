"""The store that several machines share."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(
    name="redis",
    optional_secrets=("REDIS_PASSWORD",),
    store="adapters.redis.store:open_store",
    store_schemes=("redis", "rediss", "unix"),
)
