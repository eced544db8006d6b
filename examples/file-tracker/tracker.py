#!/usr/bin/env python3
"""A small tracker with a command line. Each card is a JSON file in a folder; it needs only Python."""

import argparse
import fcntl
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

PAGE_SIZE = 50


def parser():
    top = argparse.ArgumentParser(description=__doc__)
    top.add_argument("--dir", type=Path, default=Path("cards"), help="where the cards are (default: cards)")
    top.add_argument("--user", default="reqbot", help="who acts (default: reqbot)")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="print a page of open cards").add_argument("--page", type=int, default=1)
    new = commands.add_parser("new", help="open a card and print its id")
    new.add_argument("title")
    new.add_argument("text")
    commands.add_parser("show", help="print a card").add_argument("id", type=int)
    commands.add_parser("cat", help="print a card's description alone").add_argument("id", type=int)
    for name, does in ("edit", "replace a card's description"), ("comment", "add a comment"):
        command = commands.add_parser(name, help=does)
        command.add_argument("id", type=int)
        text = command.add_mutually_exclusive_group(required=True)
        text.add_argument("--text")
        text.add_argument("--file", type=Path)
    status = commands.add_parser("status", help="set a card's status; `closed` takes it off the list")
    status.add_argument("id", type=int)
    status.add_argument("status")
    return top


def load(folder, id):
    try:
        return json.loads((folder / f"{id}.json").read_bytes())
    except FileNotFoundError:
        sys.exit(f"no such card: {id}")


def save(folder, card):
    draft = folder / f"{card['id']}.part"
    draft.write_text(json.dumps(card, ensure_ascii=False, indent=2), "utf-8")
    draft.replace(folder / f"{card['id']}.json")


def run(given):
    """Returns what to print."""
    folder = given.dir
    ids = sorted(int(file.stem) for file in folder.glob("*.json"))
    if given.command == "list":
        cards = [card for id in ids if (card := load(folder, id))["status"] != "closed"]
        shown = cards[(given.page - 1) * PAGE_SIZE :][:PAGE_SIZE]
        return json.dumps({"items": [{"id": card["id"], "title": card["title"]} for card in shown]}, ensure_ascii=False)
    if given.command == "new":
        id = max(ids, default=0) + 1
        card = {"id": id, "title": given.title, "body": given.text, "creator": given.user, "status": "open"}
        save(folder, card | {"url": (folder / f"{id}.json").absolute().as_uri(), "comments": []})
        return str(id)
    card = load(folder, given.id)
    if given.command == "show":
        return json.dumps(card, ensure_ascii=False, indent=2)
    if given.command == "cat":
        return card["body"]
    if given.command == "status":
        card["status"] = given.status
    else:
        text = given.file.read_bytes().decode("utf-8-sig") if given.file else given.text
        if given.command == "edit":
            card["body"] = text
        else:
            id = max((comment["id"] for comment in card["comments"]), default=0) + 1
            card["comments"].append({"id": id, "user": given.user, "text": text, "at": datetime.now(UTC).isoformat()})
    save(folder, card)
    return "saved"


def main(arguments=None):
    given = parser().parse_args(arguments)
    given.dir.mkdir(parents=True, exist_ok=True)
    with (given.dir / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return run(given)


if __name__ == "__main__":
    sys.stdout.buffer.write(f"{main()}\n".encode())
