"""The statement page."""

from html import escape

ENTRIES = [("2026-03-01", "Acme", 1200), ("2026-03-02", "Globex", 860), ("2026-03-05", "Acme", 430)]


def matching(customer=""):
    return [entry for entry in ENTRIES if customer in ("", entry[1])]


def page(customer=""):
    parts = ["<h1>Statment</h1>", "<button>Filter</button>"]
    parts += [f"<p>{day} {escape(name)} {amount}</p>" for day, name, amount in matching(customer)]
    return "\n".join(parts)
