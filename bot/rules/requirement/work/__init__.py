"""The workers: their orders, their results, and pausing them."""
