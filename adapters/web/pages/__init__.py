"""The console's pages. They read through the queries, and act by the events of a chat reply."""
