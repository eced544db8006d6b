"""What the adapters of forges share: issues as cards, and following drafts. Each supplies only a `ForgeClient`."""
