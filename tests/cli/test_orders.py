import json
import os

from click.testing import CliRunner

from bot.cli.main import main


def write(path, status, report="（待填）"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"## 元資料\n- **任務名稱**：匯出\x1b[2J\n- **狀態**：{status}\n\n## 回報區\n{report}\n", "utf-8")


def run(*arguments):
    return CliRunner().invoke(main, ["orders", *map(str, arguments)])


def test_orders_are_listed_by_number_then_the_archive_and_other_records_are_not(tmp_path):
    folder = tmp_path / "_ct-workorders"
    write(folder / "T0010-b.md", "TODO")
    write(folder / "CP-T0011-c.md", "PAUSED", "後端已完成")
    write(folder / "_archive/workorders/T0002-a.md", "DONE", "好了")
    for other in ("_tower-state.md", "BUG-001-x.md", "PLAN-001-y.md", "README.md"):
        write(folder / other, "DONE")
    rows = json.loads(run(folder, "--json").stdout)
    assert [(row["file"], row["id"], row["status"], row["renew_count"], row["report"]) for row in rows] == [
        ("T0010-b.md", "T0010", "PENDING", 0, "empty"),
        ("CP-T0011-c.md", "CP-T0011", "PAUSED", 0, "filled"),
        ("_archive/workorders/T0002-a.md", "T0002", "DONE", 0, "filled"),
    ]
    table = run(tmp_path).stdout
    assert table.splitlines()[1].split()[:4] == ["T0010", "PENDING", "0", "empty"] and "\x1b" not in table


def test_an_unreadable_file_is_named_and_hides_no_other(tmp_path):
    (tmp_path / "T0001-big5.md").write_bytes("## 元資料".encode("big5"))
    (tmp_path / "T0002-link.md").symlink_to("gone")
    os.mkfifo(tmp_path / "T0003-pipe.md")
    write(tmp_path / "T0004-fine.md", "DONE")
    result = run(tmp_path, "--json")
    assert [row["id"] for row in json.loads(result.stdout)] == ["T0004"]
    assert [line.split()[0] for line in result.stderr.splitlines()] == [
        "T0001-big5.md",
        "T0002-link.md",
        "T0003-pipe.md",
    ]
    assert "save the file as UTF-8" in result.stderr


def test_a_mirror_that_differs_is_warned_about(tmp_path):
    (tmp_path / "T0001-a.md").write_text("---\nstatus: DONE\n---\n- **狀態**：PENDING\n", "utf-8")
    assert "T0001-a.md says PENDING in its body" in run(tmp_path).stderr


def test_an_empty_folder_and_a_missing_one_say_so(tmp_path):
    assert "No work orders" in run(tmp_path).stdout and json.loads(run(tmp_path, "--json").stdout) == []
    missing = run(tmp_path / "nowhere")
    assert missing.exit_code == 1 and "is not a folder" in missing.stderr
