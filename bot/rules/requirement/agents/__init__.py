"""Running any agent: a place from the scheduler, its turn, and recovering from an interruption."""
