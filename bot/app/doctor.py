"""`doctor`: every configured part, checked concurrently. One part's fault never keeps another from being checked."""

import asyncio
import os
import re
import stat
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from bot.app import config_file, plugins
from bot.app.errors import Mistake
from bot.app.read_only import ReadOnlyBot, read_only_bot
from bot.app.settings import salvage
from bot.engine.health import own_probes, run_probe
from bot.model.cards import message
from bot.model.problem import NOTICES, Problem
from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.ports.plugin import Finding, Manifest, Probe
from bot.ports.store import StoreError
from bot.rules import notices
from bot.support import sandbox, secrets
from bot.support.rendering import render

_PROGRESS_SECONDS = 5
_GIVE_PRICES = ("claude", "opencode")
_CURES = {
    "check": "mend what it checks, or its command under health.checks",
    "runtime": "install or mend it, or choose other agents with `reqbot configure --auto`",
    "login": "log in as the user who runs reqbot",
    "quota": "wait until it returns, add quota, or name another agent",
    "service": "check its address, its secrets and the network",
    "disk": "free some room, or move data_dir",
}
_DEFAULT_CURE = "mend that on this machine or in the settings, and run `reqbot doctor` again"
_EDIT = "correct it in the file; docs/configuration.md lists every key"


async def examine(path: Path, waiting: Callable[[list[str]], None]) -> AsyncGenerator[Finding, None]:
    """Each part's findings as it finishes. `waiting` is told now and then which parts are taking long."""
    plugins.take_secrets()
    try:
        settings, faults = salvage(config_file.read_text(path), path)
    except Mistake as mistake:
        yield Finding("settings", False, str(mistake))
        return
    async with read_only_bot(settings) as bot:
        from_file = (*_settings(path, settings, faults), *_people(settings), *_budget(settings))
        for finding in (*from_file, await _store(bot), *_adapters(bot)):
            yield finding
        parts = {asyncio.create_task(_machine(settings)): "this machine"}
        parts |= {asyncio.create_task(_adapter(bot, name)): name for name in bot.adapters}
        try:
            while parts:
                done, _ = await asyncio.wait(parts, timeout=_PROGRESS_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if not done:
                    waiting(list(parts.values()))
                for task in [task for task in parts if task in done]:
                    del parts[task]
                    for finding in task.result():
                        yield finding
        finally:
            for task in parts:
                task.cancel()
            await asyncio.gather(*parts, return_exceptions=True)


def _settings(path: Path, settings: Settings, faults: list[str]) -> Iterator[Finding]:
    yield from (Finding("settings", False, fault, _EDIT) for fault in faults)
    if not faults:
        yield Finding("settings", True, str(path))
    if not settings.agents.builder and not any(fault.startswith("agents") for fault in faults):
        yield Finding("agents", False, "there is no builder", "run `reqbot configure --auto`")
    if not settings.repos and not any(fault.startswith("repos") for fault in faults):
        yield Finding("repositories", False, "there is none", "run `reqbot configure --auto` inside a git clone")
    if path.stat().st_mode & stat.S_IWOTH:
        yield _warning("settings", "every user may change the file, and it holds commands", f"chmod o-w {path}")
    if (variable := settings.health.heartbeat_url_env) and not secrets.secret(variable):
        yield Finding("heartbeat", False, "the variable named by health.heartbeat_url_env is not set", "export it")
    for each in plugins.manifests().values():
        is_named = settings.card_places(each.name) or each.name in settings.alerts.channels
        is_faulty = any(fault.startswith(each.section) for fault in faults)
        if each.section and each.section not in settings.sections and is_faulty:
            yield _warning(each.name, "it was not checked", f"mend [{each.section}] first")
        elif each.alert_key and is_named and each.section not in settings.sections:
            yield _warning(each.name, "its channels are named, but it is off", f"add a line [{each.section}]")


def _people(settings: Settings) -> Iterator[Finding]:
    if settings.digest_at and not notices.groups(settings, "digest"):
        yield _warning("digest", "it reaches nobody", "name a channel under [alerts], or a notifier for `digest`")
    # Without a chat, the terminal's user has every role.
    if not settings.chats:
        return
    if not settings.approvers and not settings.alerts.on_call:
        yield _warning("people", "nobody gets permission requests or technical stops", "name `approvers`")
    if not notices.on_call(settings) and not notices.groups(settings, "alert"):
        yield _warning("alerts", "they reach nobody", "name a channel or `on_call` under [alerts]")
    for name in settings.alerts.on_call:
        if name in settings.people and not settings.people[name].keys() & set(settings.chats):
            cure = f"give people.{name} an account in {' or '.join(settings.chats)}"
            yield _warning("alerts", f"{name} is on call, but cannot be reached", cure)


def _budget(settings: Settings) -> Iterator[Finding]:
    budget = settings.budget
    caps = {"requirement": budget.requirement_usd, "daily": budget.daily_usd}
    unpriced = {agent.ref.label for agent in settings.agents.by_role.values() if agent.provider not in _GIVE_PRICES}
    for name in (name for name, usd in caps.items() if usd and unpriced):
        agents = " and ".join(sorted(unpriced))
        text = f"a cap in dollars ({name}_usd) cannot hold for {agents} unless it reports a price"
        has_tokens = getattr(budget, f"{name}_tokens")
        yield _warning("budget", text, "" if has_tokens else f"set budget.{name}_tokens too")


async def _store(bot: ReadOnlyBot) -> Finding:
    folder = bot.settings.data_dir
    existing = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
    try:
        await bot.read_real_store()
    except (Mistake, StoreError) as error:
        return Finding("store", False, str(error))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return Finding("store", False, f"{existing} is no folder that this user may write in", "change data_dir")
    return Finding("store", True, f"{bot.settings.store.partition(':')[0]}, with the data folder {folder}")


def _adapters(bot: ReadOnlyBot) -> Iterator[Finding]:
    for manifest in plugins.wanted(bot.settings):
        if not manifest.section or manifest.section in bot.settings.sections:
            yield from _add(bot, manifest)


def _add(bot: ReadOnlyBot, manifest: Manifest) -> Iterator[Finding]:
    missing = plugins.missing_secrets(manifest)
    for name in missing:
        cure = f"export it (`reqbot configure` says where to get it), or remove [{manifest.section}]"
        yield Finding(manifest.name, False, f"{name} is not set, so the service was not checked", cure)
    try:
        if missing:
            resolve_name(manifest.factory)  # an extra may be missing as well
        else:
            bot.add(manifest)
    except Exception as error:
        yield _failure(manifest.name, error)


async def _machine(settings: Settings) -> list[Finding]:
    if not settings.sandbox:
        finding = _warning(
            "sandbox", "it is off, so agents have all the rights of this user", "remove `sandbox = false`"
        )
    elif reason := await asyncio.to_thread(sandbox.unavailable):
        # Whatever needs it reports a fault of its own.
        finding = _warning("sandbox", f"{reason}; presets, `setup` and `check` are refused", sandbox.WITHOUT_IT)
    else:
        finding = Finding("sandbox", True, "bubblewrap works")
    return [finding, *await _probed(settings, own_probes(settings))]


async def _adapter(bot: ReadOnlyBot, name: str) -> list[Finding]:
    findings = []
    try:
        findings += await _probed(bot.settings, bot.adapters[name].probes())
        findings += await bot.adapters[name].examine()
    except Exception as error:
        findings.append(_failure(name, error))
    findings = [each if each.ok or each.cure else replace(each, cure=_DEFAULT_CURE) for each in findings]
    # A probe and `examine` may both report the same fault.
    return list({(each.subject, each.text): each for each in findings}.values())


async def _probed(settings: Settings, probes: list[Probe]) -> list[Finding]:
    findings = []
    for probe, problems in zip(probes, await asyncio.gather(*map(run_probe, probes)), strict=True):
        findings += [_of_problem(settings, each) for each in problems] or [Finding(probe.name, True, "no problem")]
    return findings


def _of_problem(settings: Settings, problem: Problem) -> Finding:
    cure = _CURES.get(problem.kind, "")
    if problem.cure:
        words = message(problem.cure, subject=problem.subject, machine=settings.machine)
        cure = re.sub(r"\\(\W|_)", r"\1", render(settings.model_copy(update={"language": "en"}), words))
    is_notice = problem.kind in NOTICES
    return Finding(problem.subject, is_notice, problem.content, cure, warning=is_notice)


def _failure(name: str, error: Exception) -> Finding:
    if isinstance(error, Refused):
        return Finding(name, False, str(error))
    return Finding(name, False, f"its check failed: {type(error).__name__}: {error}", "run `reqbot doctor` again")


def _warning(subject: str, text: str, cure: str) -> Finding:
    return Finding(subject, True, text, cure, warning=True)
