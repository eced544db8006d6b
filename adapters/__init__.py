"""One package per outside thing, each found through its entry point."""
