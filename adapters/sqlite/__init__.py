"""The embedded store: one SQLite file in the data folder."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(name="sqlite", store="adapters.sqlite.store:open_store", store_schemes=("sqlite",))
