"""The agent that talks with people and writes the summary."""
