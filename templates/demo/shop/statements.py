"""The statement page."""

from html import escape
from pathlib import Path

ENTRIES = [("2026-03-01", "Acme", 1200), ("2026-03-02", "Globex", 860), ("2026-03-05", "Acme", 430)]


def matching(customer=""):
    return [entry for entry in ENTRIES if customer in ("", entry[1])]


def page(customer=""):
    rows = "".join(f"<tr><td>{day}<td>{escape(name)}<td>{amount}" for day, name, amount in matching(customer))
    template = Path(__file__).with_name("statement.html").read_text("utf-8")
    return template.replace("$rows", rows).replace("$customer", escape(customer))
