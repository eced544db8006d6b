"""Work orders as Markdown files in Control Tower's format."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(name="order_files", factory="adapters.order_files.adapter:OrderFiles", always=True)
