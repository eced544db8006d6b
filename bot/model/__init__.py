"""Records, events, effects and settings: data with no behaviour beyond naming."""
