"""Text as long as a limit allows is read within a cap on memory and processor time, and longer text is refused."""

import subprocess
import sys

import pytest

from bot.app import acts
from bot.app.errors import Mistake
from bot.model import limits
from bot.model.settings import Settings
from bot.text.orders import folder
from bot.text.orders.document import OrderFormatError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")

# A reader that is quadratic at these sizes needs minutes. Processor time does not grow when the machine is busy.
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from bot.model.limits import *
def texts(size, units, openings=("",)):
    for opening in openings:
        for unit in units:
            yield (opening + unit * size)[: size - 2] + "x!"
"""
READERS = {
    "reply": """
from bot.text.commands import nearest_command
from bot.text.replies import read_reply
for text in texts(REPLY_CHARACTERS, ["ok ", "好", " ", "*", "~a", "@a ", "1"], ["", "*done ", "@reqbot allow "]):
    assert read_reply(text).kind != "consent" and nearest_command(text) is None
""",
    "slack message": """
from adapters.slack.incoming import plain
for text in texts(REPLY_CHARACTERS, ["<", "<@", "<a|", "<@U1>", "&lt;"]):
    assert plain(text, {}).endswith("x!")
""",
    "card": """
from bot.text.cards import is_tagged, title_of
for text in texts(CARD_CHARACTERS, [" ", "*", "[", "@reqbot ", "\\n"], ["[AI]"]):
    assert is_tagged(text) and len(title_of(text)) <= 60
""",
    "reply area": """
from adapters.tracker import layout
for text in texts(CARD_CHARACTERS, [" ", "*", "- ", "&nbsp;", "Q1:\\n"], ["reqbot b0123456789\\n"]):
    assert layout.reply_text(layout.reply_lines(layout.parse(text).area)).endswith("x!")
""",
    "result file": """
from bot.text.results import InvalidResult, read_talk_result
for text in texts(FILE_BYTES, ["[", '{"a":', "1", " "]):
    try:
        read_talk_result(text)
    except InvalidResult:
        continue
    raise AssertionError(text[:20])
""",
    "work order": """
from bot.text.orders.document import Document
from bot.text.orders.reading import read_order
for text in texts(FILE_BYTES, ["\\n", " ", "(", "<!--"], ["## Report\\n"]):
    assert read_order(Document.decode(text.encode()), "T0001-a.md").id == "T0001"
""",
    "program's output": """
from datetime import UTC, datetime
from bot.text.errors import read_error
for text in texts(16 * FILE_BYTES, ["limit ", "1", " ", "\\n", "resets in "]):
    assert read_error(text + "\\nError: not logged in", datetime.now(UTC), UTC).kind == "login"
""",
}


@pytest.mark.parametrize("reader", READERS)
def test_the_longest_repetitive_text_is_read_under_the_caps(reader):
    command = [sys.executable, "-P", "-c", CAPPED + READERS[reader]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_card_one_character_too_long_is_refused(tmp_path):
    def open_card(length):
        return acts.new_card(Settings(data_dir=tmp_path), None, "好" * length, "", 0)

    assert len(open_card(limits.CARD_CHARACTERS).text) == 200_000
    with pytest.raises(Mistake, match="the most is 200,000"):
        open_card(limits.CARD_CHARACTERS + 1)


def test_a_reply_one_character_too_long_is_refused():
    with pytest.raises(Mistake, match="the most is 40,000"):
        acts.reply(None, None, "好" * (limits.REPLY_CHARACTERS + 1), 0, 0)


def test_an_order_larger_than_memory_is_refused_unread(tmp_path):
    with (path := tmp_path / "T0001-a.md").open("wb") as file:
        file.truncate(64 << 30)
    with pytest.raises(OrderFormatError, match="larger than 1 MB"):
        folder.load(path)
