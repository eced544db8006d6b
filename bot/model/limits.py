"""The most that the bot takes in."""

REPLY_CHARACTERS = 40_000
CARD_CHARACTERS = 200_000
SUMMARY_CHARACTERS = 20_000
"""Of what a person confirms, and so has to be shown in full."""
ACCOUNT_CHARACTERS = 8_000
"""Of an agent's other texts. More is cut off."""
NOTE_BYTES = 250_000
"""Of all the notes that wait for a worker. They stand in a work order twice at most."""
FILE_BYTES = 1024**2
ATTACHMENT_BYTES = 20 * 1024**2
HTTP_BODY_BYTES = 5 * 1024**2
OUTPUT_TAIL_BYTES = 16 * 1024
