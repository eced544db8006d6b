import pytest

from bot.support.forge_text import with_template

TEMPLATE = (
    "\ufeff## Risk\r\n<!-- What could\r\nbreak? -->\r\n## 回滚\r\n%{all_commits}\r\n/label ~needs-review\r\n/ready"
)


def test_a_template_that_was_not_filled_in_ends_the_description_without_its_hints_and_actions():
    assert with_template("It has no risk.", TEMPLATE) == "It has no risk.\n\n---\n\n## Risk\n\n## 回滚"


@pytest.mark.parametrize(
    ("description", "template"),
    [
        ("### risk\nLow.\n\n**回滚**：直接还原", TEMPLATE),
        ("- [x] Tests added\n- [ ] Docs updated", "- [ ] Tests added\n- [ ] Docs updated"),
        ("Anything", ""),
        ("Anything", "<!-- Only a hint -->"),
    ],
)
def test_nothing_is_added_when_it_is_filled_in_or_empty(description, template):
    assert with_template(description, template) == description
