"""The former name of aggregates."""

from bot.rules import aggregates

apply_to_tally, apply_to_overdue = aggregates.apply_to_tally, aggregates.apply_to_overdue
apply_to_footprints = aggregates.apply_to_changed_files
