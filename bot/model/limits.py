"""The most that the bot takes in."""

REPLY_CHARACTERS = 40_000
CARD_CHARACTERS = 200_000
SUMMARY_CHARACTERS = 20_000
"""For a summary with its parts. A person confirms it, so it is never cut off."""
ACCOUNT_CHARACTERS = 8_000
"""For each of an agent's other texts. A longer one is cut off."""
NOTE_BYTES = 250_000
"""For all the notes that wait for a worker. A work order may hold each twice, and has to fit `FILE_BYTES`."""
FILE_BYTES = 1024**2
ATTACHMENT_BYTES = 20 * 1024**2
HTTP_BODY_BYTES = 5 * 1024**2
OUTPUT_TAIL_BYTES = 16 * 1024
