"""Control Tower's work orders and state file: reading every form, and edits that touch only their own lines."""
