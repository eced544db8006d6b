import pytest

from tests.adapters.forge_world import on_each_forge, world
from tests.fakes.repos import git

pytestmark = on_each_forge


@pytest.fixture
async def w(tmp_path, service):
    git(tmp_path, "init", "-q")
    async with world(tmp_path, service) as made:
        yield made


async def complaints(w):
    return [finding for finding in await w.adapter.examine() if finding.cure]


@pytest.mark.parametrize(
    ("origin", "is_a_fork"),
    [
        ("{url}/{project}.git", False),
        ("git@alias:{project}", False),
        ("ssh://git@ssh.example:2222/{project}.git/", False),
        ("git@alias:team/old-name.git", False),
        ("https://me:PASSWORD@host.example/me/shop.git", True),
        ("git@alias:my{project}.git", True),
        ("/srv/fork.git", True),
    ],
)
async def test_an_origin_that_is_not_the_project_is_a_fault(w, tmp_path, origin, is_a_fork):
    w.lab.old_paths["team/old-name"] = w.lab.projects[w.lab.project]
    git(tmp_path, "remote", "add", "origin", origin.format(url=w.lab.url, project=w.lab.project))
    found = await complaints(w)
    assert [(each.ok, "set-url" in each.cure, "PASSWORD" in each.text) for each in found] == [
        (False, True, False)
    ] * is_a_fork


async def test_a_person_whose_role_the_token_cannot_see_is_named(w):
    w.lab.projects[w.lab.project]["_hidden"].add("lin")
    [finding] = await complaints(w)
    assert finding.warning and "lin" in finding.text


@pytest.mark.parametrize(
    ("pattern", "signs", "cures"), [("^req/", True, 0), ("^feature/", True, 1), ("^req/", False, 1)]
)
async def test_push_rules_that_the_settings_break_are_faults(w, tmp_path, pattern, signs, cures):
    git(tmp_path, "config", "commit.gpgsign", str(signs))
    w.lab.projects[w.lab.project]["_push_rule"] = {"branch_name_regex": pattern, "reject_unsigned_commits": True}
    names = {"type": "branch_name_pattern", "parameters": {"operator": "regex", "pattern": pattern}}
    w.lab.rules = [names, {"type": "required_signatures"}]
    assert [finding.ok for finding in await complaints(w)] == [False] * cures
