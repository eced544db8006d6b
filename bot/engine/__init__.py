"""The loop: applies events, commits, and carries effects out."""
