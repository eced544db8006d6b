"""What Paseo can run: providers, their logins and their quota."""

import asyncio
import re
from contextlib import suppress

from adapters.paseo.client import Client
from adapters.paseo.protocol import Account, ProviderEntry, Rejected, Unreachable
from bot.ports.agents import Provider, QuotaWindow
from bot.ports.plugin import Host
from bot.text.errors import error_kind

LOADING_DEADLINE = 20.0
LOADING_POLL_SECONDS = 0.2
VENDOR_DEADLINE = 10.0
"""For requests that make Paseo ask a vendor or a CLI. A slow answer is no outage."""
_UNATTENDED = {"claude": "bypassPermissions", "codex": "full-access", "copilot": "allow-all", "omp": "full"}
_WHOLE_ACCOUNT = ("five_hour", "session", "weekly")
"""Other windows limit one model or feature, and being spent need not stop an agent."""
_LOGIN_PATTERNS = {
    "claude": {True: re.compile(r'"loggedIn":\s*true'), False: re.compile(r'"loggedIn":\s*false')},
    # With no stored login OpenCode may still have a key in its environment, or a free model.
    "opencode": {True: re.compile(r"\b[1-9]\d* (credential|environment variable)")},
}


def unattended_mode(entry: ProviderEntry) -> str | None:
    """Empty for a provider that has the feature `auto_accept` instead."""
    if usual := _UNATTENDED.get(entry.provider):
        return usual if not entry.modes or any(mode.id == usual for mode in entry.modes) else None
    if entry.source == "custom":
        # It extends one of the above, or else speaks ACP.
        return next((mode.id for mode in entry.modes if mode.id in _UNATTENDED.values()), "")
    return "" if entry.provider == "opencode" else None


class Providers:
    def __init__(self, host: Host, client: Client) -> None:
        self._host, self._client = host, client
        # The latest answers are kept, so that a passing fault does not look like a login or a quota that is back.
        self._accounts: dict[str, list[Account]] = {}
        self._diagnostics: dict[str, str] = {}

    async def entries(self, names: list[str] | None = None, *, refresh: bool = False) -> list[ProviderEntry]:
        """Those named or all, once they have loaded or have taken too long."""
        entries = await self._listed(names)
        # Paseo remembers what it found, and would not notice an install, a login or a logout by itself.
        doubted = ("error", "unavailable", "ready") if refresh else ("error", "unavailable")
        if stale := [entry.provider for entry in entries if entry.status in doubted]:
            with suppress(Rejected):
                await self._client.recheck(stale)
            entries = await self._listed(names)
        with suppress(TimeoutError):
            async with asyncio.timeout(LOADING_DEADLINE):
                while any(entry.status == "loading" for entry in entries):
                    await asyncio.sleep(LOADING_POLL_SECONDS)
                    entries = await self._listed(names)
        return entries

    async def entry(self, name: str) -> ProviderEntry:
        return next(iter(await self.entries([name])), ProviderEntry(name, "unavailable"))

    async def describe(self, entries: list[ProviderEntry]) -> list[Provider]:
        await self._read_accounts(fresh=False)
        return await asyncio.gather(*map(self._described, entries))

    async def reset_time(self, provider: str) -> float | None:
        """When the last of its spent windows returns."""
        with suppress(Unreachable):
            await self._read_accounts(fresh=True)
        resets = [window.resets_at or 0 for window in self._windows(provider) if window.used >= 1]
        return max((reset for reset in resets if reset > self._host.now()), default=None)

    async def _listed(self, names: list[str] | None) -> list[ProviderEntry]:
        return [entry for entry in await self._client.providers() if names is None or entry.provider in names]

    async def _read_accounts(self, *, fresh: bool) -> None:
        try:
            async with asyncio.timeout(VENDOR_DEADLINE):
                reports = await self._client.accounts(fresh=fresh)
        except (Rejected, TimeoutError):
            return
        accounts: dict[str, list[Account]] = {}
        for provider, account in reports:
            accounts.setdefault(provider, []).append(account)
        for provider, own in accounts.items():
            statuses = {account.status for account in own}
            if "error" in statuses and "available" not in statuses:
                accounts[provider] = self._accounts.get(provider, own)
        self._accounts = accounts

    def _windows(self, provider: str) -> list[QuotaWindow]:
        """Paseo does not say which login a new agent would get, so the one with most quota left counts."""
        logins = [_windows_of(account) for account in self._accounts.get(provider, []) if account.status == "available"]
        return min(logins, key=lambda windows: max((window.used for window in windows), default=0), default=[])

    async def _described(self, entry: ProviderEntry) -> Provider:
        if entry.status == "ready":
            logged_in = await self._login(entry.provider)
            note = f"{entry.provider} is not logged in" if logged_in is False else ""
        else:
            note = entry.error or f"Paseo lists {entry.provider} as {entry.status}"
            logged_in = False if error_kind(note) == "login" else None
        models = [model.id for model in sorted(entry.models, key=lambda m: not m.is_default) if model.is_selectable]
        modes, windows = [mode.id for mode in entry.modes], self._windows(entry.provider)
        return Provider(entry.provider, logged_in, models, modes, unattended_mode(entry), windows, note)

    async def _login(self, provider: str) -> bool | None:
        """Paseo calls a logged-out provider `ready`."""
        if patterns := _LOGIN_PATTERNS.get(provider):
            with suppress(Rejected, TimeoutError):
                async with asyncio.timeout(VENDOR_DEADLINE):
                    self._diagnostics[provider] = await self._client.diagnostic(provider)
            for logged_in, pattern in patterns.items():
                if pattern.search(self._diagnostics.get(provider, "")):
                    return logged_in
        accounts = self._accounts.get(provider, [])
        if any(account.status == "available" for account in accounts):
            return True
        # An `expired` token is no logout: the agent's program renews it, which it never could if its turns were held.
        rejected = [account.problem is not None and account.problem.kind == "rejected" for account in accounts]
        return False if rejected and all(rejected) else None


def _windows_of(account: Account) -> list[QuotaWindow]:
    # A vendor's reset time wavers by fractions of a second, and each new value would change the alert.
    return [
        QuotaWindow(each.id, min(each.used_pct / 100, 1), round(each.resets_at.timestamp()) if each.resets_at else None)
        for each in account.windows
        if each.id in _WHOLE_ACCOUNT and each.used_pct is not None
    ]
