"""Where things are in the data folder. The store holds none of these paths."""

from pathlib import Path

from bot.model.settings import Settings


def worktrees(settings: Settings, requirement: str) -> Path:
    """Holds one worktree for each repository, under its name."""
    return settings.data_dir / "work" / requirement


def kept_worktrees(settings: Settings) -> Path:
    """Worktrees that were in a new one's way and may hold work. Only a person deletes them."""
    return settings.data_dir / "kept"


def git_state(settings: Settings) -> Path:
    """The git adapter's notes, caches and throwaway checkouts. Out of agents' reach."""
    return settings.data_dir / "git"


def talk_checkouts(settings: Settings, requirement: str) -> Path:
    return settings.data_dir / "talk" / requirement


def mirrors(settings: Settings) -> Path:
    """Checkouts borrow objects from here, so agents have to be able to read it."""
    return settings.data_dir / "mirrors"


def results(settings: Settings, turn: str) -> Path:
    """The one folder that a turn's agent writes its result in."""
    return settings.data_dir / "results" / turn


def attachments(settings: Settings, requirement: str) -> Path:
    return settings.data_dir / "attachments" / requirement


def turns(settings: Settings) -> Path:
    """Runtimes' own notes and logs, one folder for each turn or agent. Out of agents' reach."""
    return settings.data_dir / "turns"


def finished(settings: Settings) -> Path:
    """An empty file for each finished requirement whose logs are still here, dated when it finished."""
    return settings.data_dir / "finished"


def orders(settings: Settings, repo: str) -> Path:
    return settings.repo(repo).orders_dir or settings.data_dir / "orders" / repo
