"""From a commit to a merged draft: checks, the push, the draft and what happens on it."""
