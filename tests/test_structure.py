"""The shape that docs/architecture.md promises."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from typing import get_args

from bot.model.asks import ASKS, AskKind
from bot.model.stages import FROM_ANY_STAGE, STAGES, Phase
from bot.rules.requirement.advance import BOT_STAGES
from bot.rules.requirement.work.pipeline import AGENT_STAGES

ROOT = Path(__file__).parent.parent
RULES = ROOT / "bot/rules/requirement"
WRITERS = {
    "phase": {"stages.py"},
    "thread": {"thread", "context.py"},
    "conversation": {"conversation"},
    "summary": {"conversation"},
    "approvals": {"approvals"},
    "work": {"work", "stages.py"},
    "placement": {"agents"},
    "delivery": {"delivery"},
    "relations": {"relations"},
}
CHANGES_IN_PLACE = {"append", "insert", "pop", "remove", "setdefault", "clear", "extend", "update"}


def modules():
    return {path: ast.parse(path.read_text()) for path in RULES.rglob("*.py")}


def parts_written(tree):
    """Through `r.PART`, or through a variable that is named after the part."""
    for node in ast.walk(tree):
        is_store = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
        if is_store or (isinstance(node, ast.Attribute) and node.attr in CHANGES_IN_PLACE):
            yield ast.unparse(node).removeprefix("self.").removeprefix("ctx.").removeprefix("r.").partition(".")[0]


def test_each_part_of_the_record_is_written_by_its_own_folder():
    written = {
        (part, path.relative_to(RULES).parts[0]) for path, tree in modules().items() for part in parts_written(tree)
    }
    assert {part for part, _ in written} >= set(WRITERS)
    assert {(part, folder) for part, folder in written if folder not in WRITERS.get(part, {folder})} == set()


def test_the_rules_import_in_no_circle():
    def imported(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                folder = ROOT / node.module.replace(".", "/")
                yield from (folder.with_suffix(".py"), *(folder / f"{each.name}.py" for each in node.names))

    graph = {path: set(imported(tree)) for path, tree in modules().items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index(RULES / "context.py") < order.index(RULES / "events.py")


def test_every_stage_has_a_row_and_a_handler_and_can_be_reached():
    assert list(STAGES) == list(get_args(Phase))
    assert set(AGENT_STAGES) == {phase for phase, stage in STAGES.items() if stage.kind == "agent"}
    assert set(BOT_STAGES) == {phase for phase, stage in STAGES.items() if stage.kind == "bot"}
    assert {*FROM_ANY_STAGE.values(), *(each for stage in STAGES.values() for each in stage.next.values())} == set(
        STAGES
    )


def test_every_kind_of_ask_has_a_row():
    assert list(ASKS) == list(get_args(AskKind))


def test_the_diagram_in_the_docs_is_the_table_of_stages():
    diagram = subprocess.run([sys.executable, ROOT / "scripts/diagram"], capture_output=True, text=True, check=True)
    assert diagram.stdout in (ROOT / "docs/architecture.md").read_text()
