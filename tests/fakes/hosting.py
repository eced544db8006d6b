"""Git and a forge in memory, behind the Vcs, Drafts and Forge ports. The adapters' own tests use real git."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field

from bot.model.checkouts import CheckResult, Commit, Evidence
from bot.model.outcomes import Drafted, Prepared, Pushed


@dataclass
class Tree:
    repo: str
    branch: str
    target: str
    commits: list = field(default_factory=list)
    files: list = field(default_factory=list)
    uncommitted: list = field(default_factory=list)
    merged_target: bool = False

    @property
    def evidence(self):
        head = self.commits[-1].sha if self.commits else "0" * 40
        return Evidence(
            self.repo, head, list(self.commits), list(self.files), list(self.uncommitted), tree=f"of {head}"
        )


class Faulty:
    def __init__(self):
        self.next = defaultdict(list)
        """By method, what its next calls return or raise instead."""

    def _scripted(self, method):
        outcome = self.next[method].pop(0) if self.next[method] else None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


class FakeVcs(Faulty):
    def __init__(self):
        self.talks_removed = []
        super().__init__()
        self.trees, self.pushes, self.checks, self.removed = defaultdict(dict), [], [], []
        self.target_moved, self.conflicts, self.untouched = False, False, set()
        self.target_is_in, self.workers_merge = False, True
        self.prepared_early = []
        self._shas = itertools.count(1)

    def commit(self, requirement, files):
        for tree in self.trees[requirement].values():
            if tree.repo not in self.untouched:
                tree.commits.append(Commit(f"{next(self._shas):x}".ljust(40, "c"), "A change"))
                tree.files, tree.uncommitted = sorted({*tree.files, *files}), []

    async def prepare_talk(self, requirement, repo):
        self._scripted("prepare_talk")

    async def begin_turn(self, requirement, repo, is_review):
        pass

    async def read_file(self, repo, branch, paths):
        return self._scripted("read_file") or ""

    def prepare_early(self, requirement, checkout):
        self.prepared_early.append((requirement, checkout.repo))

    async def branches(self, repo):
        return ["main", "release/2.1"]

    async def default_target(self, repo):
        return "main"

    async def prepare(self, requirement, checkout):
        self._scripted("prepare")
        tree = self.trees[requirement].get(checkout.repo)
        if tree and checkout.evidence:
            tree.branch, tree.target = checkout.branch, checkout.target or "main"
        elif not tree or tree.branch != checkout.branch:
            tree = Tree(checkout.repo, checkout.branch, checkout.target or "main")
            self.trees[requirement][checkout.repo] = tree
        unmerged = [f"origin/{tree.target}"] if checkout.merge_target and self.conflicts else []
        if checkout.merge_target and not unmerged and not self.target_is_in:
            tree.merged_target = True
            tree.commits.append(Commit(f"{next(self._shas):x}".ljust(40, "e"), "Merge the target"))
        return Prepared(
            branch=tree.branch,
            target=tree.target,
            evidence=tree.evidence,
            target_moved=self.target_moved,
            unmerged=unmerged,
        )

    async def inspect(self, requirement, checkout, with_patch=False):
        evidence = self.trees[requirement][checkout.repo].evidence
        evidence.patch = f"DIFF of {requirement}" if with_patch else ""
        evidence.unmerged = [] if self.workers_merge else checkout.unmerged
        return evidence

    async def check(self, requirement, checkout):
        self.checks.append((requirement, checkout.repo, checkout.head))
        return self._scripted("check") or CheckResult("passed")

    async def push(self, requirement, checkout):
        if outcome := self._scripted("push"):
            return outcome
        assert checkout.head in [commit.sha for commit in self.trees[requirement][checkout.repo].commits]
        self.pushes.append((checkout.repo, checkout.branch, checkout.head))
        return Pushed(outcome="pushed")

    async def remove_talk(self, requirement):
        self.talks_removed.append(requirement)

    async def remove(self, requirement, checkout):
        self.removed.append((requirement, checkout.repo))


@dataclass
class Request:
    requirement: str
    repo: str
    branch: str
    target: str
    url: str
    title: str
    description: str
    comments: dict = field(default_factory=dict)


class FakeForge(Faulty):
    service = "forge"

    def __init__(self):
        super().__init__()
        self.requests, self.followed = {}, True

    def serves(self, repo):
        return self.followed

    async def open(self, draft, forge, again):
        self._scripted("open")
        url = f"https://forge.example/{draft.repo}/{len(self.requests) + 1}"
        new = Request(draft.requirement, draft.repo, draft.branch, draft.target, url, draft.title, draft.description)
        return Drafted(url=self.requests.setdefault((draft.repo, draft.branch), new).url, followed=self.followed)

    async def project_id(self, repo):
        return repo

    async def upload(self, repo, picture, data):
        self._scripted("upload")
        return f"/uploads/{picture.id}"

    async def is_own(self, draft):
        return False

    async def read(self, draft):
        self._scripted("read")

    async def describe(self, draft):
        self.requests[draft.repo, draft.branch].description = draft.description

    async def comment(self, draft, markdown, discussion, marker, again):
        self.requests[draft.repo, draft.branch].comments[marker] = discussion, markdown
