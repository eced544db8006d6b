"""Asking people, and whether their yes counts."""
