"""The card: what people write and do there, and its status line."""
