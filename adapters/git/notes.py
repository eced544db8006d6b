"""What the bot remembers about one worktree, in a folder that agents cannot reach."""

from enum import StrEnum
from pathlib import Path

from bot.support.files import write_whole


class Note(StrEnum):
    """The values are file names in the data folder, so they cannot change."""

    TOKEN = "token"
    """Whose worktree it is."""
    BRANCH = "branch"
    """The local branch that holds the work."""
    TARGET = "target"
    TARGET_COMMIT = "target-commit"
    """The target's commit when the worktree was last prepared."""
    REMOTE_COMMIT = "remote-commit"
    """The last commit seen on the requirement's branch on the remote."""
    UNFINISHED = "unfinished"
    """It is new and `setup` has not got through, so it holds no work."""
    UNUSED = "unused"
    """No worker has started in it yet."""
    SET_UP = "furnished"
    """Written when `copy` and `setup` are done. Its time tells their files from a worker's."""
    SETUP_KEY = "setup-key"
    MERGING = "merging"
    """The bot has begun a merge or a rebase."""
    BEFORE_REVIEW = "before-review"
    """The branch's commit when a reviewer started."""
    PUSHING = "pushing"
    """The branch, the reviewed commit and the commit that stands for it, written before each push."""
    CHECK_OUTPUT = "check-output"
    """The files that `check` leaves behind, with NUL between them."""


class Notes:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __getitem__(self, note: Note) -> str:
        """Empty if there is none."""
        try:
            return (self.folder / note).read_bytes().decode()
        except FileNotFoundError:
            return ""

    def __setitem__(self, note: Note, value: str) -> None:
        if note not in self or self[note] != value:
            write_whole(self.folder / note, value.encode())

    def __delitem__(self, note: Note) -> None:
        (self.folder / note).unlink(missing_ok=True)

    def __contains__(self, note: Note) -> bool:
        return (self.folder / note).exists()

    def written_at(self, note: Note) -> int:
        """In nanoseconds. Raises OSError if there is none."""
        return (self.folder / note).stat().st_mtime_ns
