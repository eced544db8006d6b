"""Version control with git: mirrors, worktrees, checks and guarded pushes."""

from bot.ports.plugin import Manifest

MANIFEST = Manifest(name="git", factory="adapters.git.adapter:GitAdapter", always=True)
