"""The stand-ins of the demo: a sample repository, a scripted agent, a forge and an alert channel."""
