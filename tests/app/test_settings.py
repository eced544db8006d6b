import codecs

import pytest

from bot.app import config_file
from bot.app.errors import Mistake
from bot.app.settings import SettingsError, load, salvage
from tests.app.desk import desk_fixture  # noqa: F401

REPO = '[[repos]]\nname = "商城 前端"\npath = "~/我的 代码/shop"\n'


def test_a_file_as_people_save_it_reads_like_a_clean_one(desk):
    desk.write(f'approvers = ["林"]\n[people]\n"林" = {{ slack = "U1" }}\n{REPO}instructions = """\n一\n二"""')
    clean = load(desk.config)
    desk.config.write_bytes(codecs.BOM_UTF8 + desk.config.read_bytes().replace(b"\n", b"\r\n"))
    assert load(desk.config) == clean
    assert (clean.repos[0].path, clean.repos[0].instructions) == (desk.home / "我的 代码/shop", "一\n二")


def test_relative_paths_start_at_the_file_and_the_current_folder_is_never_searched(desk):
    (desk.home / "reqbot.toml").touch()
    desk.write('data_dir = "data"')
    assert load(desk.config).data_dir == desk.config.parent / "data"
    assert config_file.locate(None).parent != desk.home


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("langauge = 1", "unknown key langauge (the nearest is language)"),
        ("[slak]", "the nearest is slack"),
        ('[slack]\nbot_token = "xoxb-1"', "slack: unknown key bot_token; secrets go in the environment"),
        ('[presets.claude]\nmodle = ["x"]', "presets.claude: unknown key modle"),
        (f"{REPO}slack_channels = [5]", "repos[1].slack_channels[1]: it must be a text in quotes"),
        (f'{REPO}setup = "npm ci"', 'like ["npm", "ci"]'),
        ('[repos]\nname = "a"', "[[double brackets]]"),
        (REPO.replace("~/", "~nobody-here/"), "repos[1].path: ~nobody-here"),
        ('data_dir = "~nobody-here"', "unknown user"),
        (REPO + REPO, "two are named"),
        ("auto_confirm = 30", "with a unit"),
        ('timezone = "Asia/Shangai"', "Asia/Shanghai"),
        ('approvers = "lin"', "must be a list"),
        ('language ＝ "en"', "ASCII punctuation"),
        ('data_dir = "C:\\work"', "single quotes"),
        ("[people]\n林 = {}", "needs quotes"),
        ("chats = []", "unknown key"),
    ],
)
def test_a_fault_is_one_line_with_its_key_and_cure(desk, text, said):
    desk.write(text)
    with pytest.raises(Mistake) as caught:
        load(desk.config)
    assert said in str(caught.value) and "\n" not in str(caught.value) and "more;" not in str(caught.value)


def test_another_encoding_is_named(desk):
    desk.config.write_text(REPO, "gbk")
    with pytest.raises(Mistake, match="not UTF-8"):
        load(desk.config)


def test_one_fault_hides_no_other_and_the_sound_part_is_kept(desk):
    desk.write(
        f'mx = 1\nmax_running = 0\n[[repos]]\nname = "a"\n{REPO}chek = 1\nsetup = ["rm", 5]\n[slack]\napi_url = "x"'
    )
    with pytest.raises(SettingsError, match="and 5 more"):
        load(desk.config)
    settings, faults = salvage(desk.config.read_text(), desk.config)
    keys = {fault.partition(":")[0] for fault in faults}
    assert {"max_running", "repos[1].path", "repos[2]", "repos[2].setup[2]", "slack.api_url"} < keys
    assert [(repo.name, repo.setup) for repo in settings.repos] == [("商城 前端", [])]
    assert "slack" not in settings.sections


@pytest.mark.parametrize("name", ["cafe\u0301", "दुकान"])
def test_a_repositorys_name_may_have_accents_that_are_written_apart(desk, name):
    desk.write(REPO.replace("商城 前端", name))
    assert load(desk.config).repos[0].name == name


@pytest.mark.parametrize("section", ["[people]", "[budget]", '[[repos]]\nname = "shop"\npath = "shop"'])
def test_a_top_level_key_at_the_end_of_the_file_is_told_where_it_belongs(tmp_path, section):
    _, faults = salvage(f'{section}\ndigest_at = "18:00"', tmp_path / "reqbot.toml")
    assert faults == ["digest_at: move this line above the first [section] of the file"]


def test_times_and_ids_are_read_as_people_type_and_paste_them(tmp_path):
    text = """
    digest_at = "１８：００"
    alerts = { quiet_hours = "22:00 ~ 8:00", slack_channel = "C9 " }
    people = { mei = { slack = " U01", gitlab = "@mei" } }
    """
    settings, faults = salvage(text, tmp_path / "reqbot.toml")
    assert (faults, settings.digest_at, settings.alerts.quiet_hours) == ([], "18:00", "22:00-8:00")
    assert (settings.alerts.channels, settings.people) == ({"slack": "C9"}, {"mei": {"slack": "U01", "gitlab": "mei"}})


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ('digest_at = "6pm"', "not a time of day"),
        ('budget.daily_usd = "$20"', "no quotes or unit"),
        ("budget.daily_tokens = 0", "greater than 0"),
        ("budget.requirement_usd = nan", "budget.requirement_usd"),
        ('repos = [{ name = "a", path = "a", github_repo = "https://github.com/a/b" }]', "the owner and the name"),
        ('repos = [{ name = "a", path = "a", github_repo = "a/b", gitlab_project = "a/b" }]', "both"),
        ('repos = [{ name = "a", path = "a", preview_url = "{branch}.example.com" }]', "an address"),
        ('agents.builder = { runtime = "command", provider = "claude", folder = "~/x" }', "acp"),
    ],
)
def test_a_wrong_value_names_its_cure(tmp_path, line, fault):
    assert fault in salvage(line, tmp_path / "reqbot.toml")[1][0]
