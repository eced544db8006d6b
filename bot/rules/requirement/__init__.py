"""The life of one requirement. `events` is the way in."""
