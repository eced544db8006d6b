"""What the bot decides. No I/O and no clock."""
