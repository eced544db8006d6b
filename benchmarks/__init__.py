"""Times the real `reqbot` through the interfaces that people use. Run `scripts/benchmark`."""
