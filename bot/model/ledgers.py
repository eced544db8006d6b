"""The former name of aggregates."""

from bot.model.aggregates import ChangedFiles, Counted, FilesChanged, LongWait, Overdue, Overlaps, Tally, WaitsLong

__all__ = ["ChangedFiles", "Counted", "FilesChanged", "LongWait", "Overdue", "Overlaps", "Tally", "WaitsLong"]
