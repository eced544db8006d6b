"""A real origin, the user's clone of it, and a colleague who pushes from a clone of their own."""

import os
import subprocess
from pathlib import Path

_ENV = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
_COLLEAGUE = {"user.name": "Colleague", "user.email": "colleague@example.com"}


def git(folder, *arguments):
    done = subprocess.run(
        ["git", "-c", "core.quotePath=false", "-C", folder, *arguments],
        env=os.environ | _ENV,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, files=None, message="Change something"):
    """`files` maps a path to its content, or to None to delete it. Returns the commit."""
    for name, content in (files or {}).items():
        file = Path(folder, name)
        if content is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
    if files:
        git(folder, "add", "--force", "--", *files)
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


class Repository:
    def __init__(self, root, name="shop", files=None, default="main"):
        """Without `files`, its only commit is an empty one."""
        root = Path(root)
        root.mkdir(parents=True, exist_ok=True)
        self.name, self.default = name, default
        self.origin, self.clone, self.colleague = root / f"{name}.git", root / name, root / f"{name}-colleague"
        git(root, "init", "-q", "--bare", "--template=", "-b", default, self.origin)
        git(
            root,
            "clone",
            "-q",
            "--template=",
            *(f"-c{k}={v}" for k, v in _COLLEAGUE.items()),
            self.origin,
            self.colleague,
        )
        commit(self.colleague, files, "Start")
        git(self.colleague, "push", "-q", "origin", f"HEAD:refs/heads/{default}")
        git(root, "clone", "-q", "--template=", self.origin, self.clone)

    def settings(self, **more):
        """Its entry under [[repos]]."""
        return {"name": self.name, "path": str(self.clone), **more}

    def push(self, files=None, branch=None, message="A colleague's change"):
        """The colleague adds a commit to a branch; a new branch starts from the default one."""
        branch = branch or self.default
        git(self.colleague, "fetch", "-q")
        git(self.colleague, "checkout", "-q", "--detach", self.branches().get(branch) or self.branches()[self.default])
        made = commit(self.colleague, files, message)
        git(self.colleague, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return made

    def branches(self):
        listed = git(self.origin, "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def files(self, branch):
        return git(self.origin, "ls-tree", "-r", "--name-only", branch).splitlines()

    def refuse_pushes(self, saying="pushes are closed"):
        hook = self.origin / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f"#!/bin/sh\necho '{saying}' >&2\nexit 1\n")
        hook.chmod(0o755)

    def accept_pushes(self):
        (self.origin / "hooks/pre-receive").unlink()

    def require(self, test, saying):
        """A push rule: the shell's `test` must hold for each new $commit on its $ref."""
        self.refuse_pushes()
        (self.origin / "hooks/pre-receive").write_text(
            "#!/bin/sh\nwhile read old new ref; do for commit in $(git rev-list $new --not --all); do\n"
            f'{test} || {{ echo "{saying}" >&2; exit 1; }}\ndone; done\n'
        )
