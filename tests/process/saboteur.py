"""Runs `reqbot serve` again and again, as a service manager would, and has it die between commits and effects.

    python -m tests.process.saboteur SEED CHANCE NOTES serve

Each boundary is drawn once, and kills with that chance; at 1, every one does. NOTES gets a line for each. The store
and the effect handlers are wrapped from here, so the product has no hook. Lives are forked, to save the imports.
"""

import asyncio
import json
import os
import random
import resource
import signal
import sys
import threading
import time
from pathlib import Path
from pkgutil import resolve_name

from bot.app import plugins
from bot.cli.main import main
from bot.engine import handlers
from bot.ports.store import StoreError
from bot.support import rendering
from bot.text.replies import read_reply

ANSWER_LOST, DISK_FULL = 0.05, 0.015
FULL_FOR = 0.7


class Saboteur:
    def __init__(self, seed, chance, notes):
        self.dice, self.chance, self.notes = random.Random(seed), chance, notes
        self.passed = {json.loads(line).get("key") for line in notes.read_text().splitlines()}
        self.is_full = False

    def note(self, **fields):
        with self.notes.open("a") as notes:
            notes.write(json.dumps(fields) + "\n")

    def boundary(self, where, which):
        if (key := f"{where} {which}") in self.passed or self.is_full:
            return
        self.passed.add(key)
        if self.dice.random() < self.chance:
            self.note(key=key, where=where, fault="kill")
            os.kill(os.getpid(), signal.SIGKILL)
        self.note(key=key)
        if self.dice.random() < DISK_FULL:
            self.note(where=where, fault="full disk")
            self.fill_disk(True)
            asyncio.get_running_loop().call_later(FULL_FOR, self.fill_disk, False)

    def fill_disk(self, is_full):
        """The kernel then refuses every write to a file, by the bot and by the programs that it starts meanwhile."""
        self.is_full, most = is_full, resource.getrlimit(resource.RLIMIT_FSIZE)[1]
        resource.setrlimit(resource.RLIMIT_FSIZE, (0 if is_full else most, most))

    def wrap_store(self, store):
        commit, remember = store.commit, store.remember

        async def committing(batch):
            if not (batch.seen or batch.jobs or batch.done):
                return await commit(batch)
            for key in batch.seen:
                self.boundary("before a commit", key)
            await commit(batch)
            self.boundary("after a commit", time.time())
            if self.dice.random() < ANSWER_LOST and not self.is_full:
                self.note(fault="lost answer to a commit")
                raise StoreError("the answer was lost")
            return None

        async def remembering(key, *more):
            before = await remember(key, *more)
            self.boundary("after a note", key)
            return before

        store.commit, store.remember = committing, remembering
        return store

    def install(self):
        open_store, carry_out = plugins.open_store, handlers.carry_out

        async def opening(*arguments):
            return self.wrap_store(await open_store(*arguments))

        async def carrying_out(attempt, effect):
            self.boundary(f"before {type(effect).__name__}", attempt.job.id)
            events = await carry_out(attempt, effect)
            self.boundary(f"after {type(effect).__name__}", attempt.job.id)
            return events

        plugins.open_store, handlers.carry_out = opening, carrying_out


def die_with_parent(lifeline):
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def warm_up():
    for name in ("command", "git", "gitlab", "mr_command", "order_files", "slack", "web"):
        resolve_name(plugins.manifests()[name].factory)
    resolve_name("gitlab")
    main.get_command(None, "serve")
    read_reply("好的")
    templates = rendering.environment("zh-CN")
    for name in templates.list_templates(filter_func=lambda name: name.startswith(("prompts/", "status.", "ask."))):
        templates.get_template(name)


def supervise(seed, chance, notes, *arguments):
    warm_up()
    lifeline, held = os.pipe()
    Path(notes).touch()
    lives = 0
    while child := os.fork():
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(f"serve exited by itself with status {status}", flush=True)
            time.sleep(0.1)
        lives += 1
    os.close(held)
    threading.Thread(target=die_with_parent, args=[lifeline], daemon=True).start()
    Saboteur(f"{seed} {lives}", float(chance), Path(notes)).install()
    main(list(arguments))


if __name__ == "__main__":
    supervise(*sys.argv[1:])
