import pytest

from bot.app.configuring.clones import Project, project_of
from bot.app.configuring.proposals import Proposal, propose
from tests.fakes.repos import Repository

KNOWN = "https://corp.test/git"


@pytest.mark.parametrize(
    ("remote", "known", "has_ci", "project"),
    [
        ("git@gitlab.com:team/apps/shop.git", "", False, Project("https://gitlab.com", "team/apps/shop")),
        ("ssh://git@altssh.gitlab.com:443/team/shop", "", False, Project("https://gitlab.com", "team/shop")),
        (
            "http://u:p@gitlab.corp.test:81/team/shop.git/",
            "",
            False,
            Project("http://gitlab.corp.test:81", "team/shop"),
        ),
        ("ssh://git@code.corp.test:2222/team/shop.git", "", True, Project("https://code.corp.test", "team/shop")),
        ("https://corp.test/git/team/shop.git", KNOWN, False, Project(KNOWN, "team/shop")),
        ("git@corp.test:git/shop.git", KNOWN, False, Project(KNOWN, "git/shop")),
        ("git@gitlab.com:team/shop.git", KNOWN, True, None),
        ("git@code.corp.test:team/shop.git", "", False, Project("", "team/shop")),
        ("git@github.com:gitlab/shop.git", KNOWN, True, Project("https://api.github.com", "gitlab/shop", "github")),
        ("https://github.corp.test/a/b", "", False, Project("https://github.corp.test/api/v3", "a/b", "github")),
        ("github-work:team/shop.git", "", False, None),
        ("git@gitee.com:team/shop.git", "", True, None),
        ("gitlab-work:team/shop.git", "", True, None),
        ("/srv/gitlab/team/shop.git", "", True, None),
        ("file:///srv/gitlab/shop.git", "", True, None),
    ],
)
def test_a_project_is_taken_only_from_a_remote_that_is_plausibly_gitlab_or_github(remote, known, has_ci, project):
    assert project_of(remote, known, has_ci) == project


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({"pnpm-lock.yaml": "", "package.json": '\ufeff{"scripts": {"build": "x"}}'}, "pnpm install", "pnpm run build"),
        ({"package.json": "{broken"}, "npm install", ""),
        ({"go.mod": "", "Makefile": "test: build\n"}, "go mod", "make test"),
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "", "python3 -m pytest"),
        ({"pytest.ini": "", ".gitmodules": '[submodule "a"]\n\tpath = lib'}, "", "python3 -m pytest --ignore=lib"),
        ({"pyproject.toml": "pytest = [broken"}, "", "python3 -m pytest"),
        (
            {"pyproject.toml": '[project.optional-dependencies]\ntest = ["pytest"]'},
            "sh -c",
            ".venv/bin/python -m pytest",
        ),
        ({"Makefile": "test := 1\n", ".env": "tracked"}, "", ""),
    ],
)
async def test_commands_are_proposed_from_the_repositorys_files(tmp_path, files, setup, check):
    clone = Repository(tmp_path, files=files).clone
    (clone / ".env.production").touch()
    proposal = await propose(clone)
    assert proposal == Proposal(setup.split() + proposal.setup[2:], check.split(), [], [])
