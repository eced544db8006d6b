"""Puts settings, adapters and the engine together, and answers queries."""
