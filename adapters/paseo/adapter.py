"""The adapter and its health checks. While no configured agent uses Paseo, nothing connects to it."""

import asyncio

from adapters.paseo.client import Client
from adapters.paseo.protocol import HostNotAllowed, ProviderEntry, Unreachable, WrongPassword
from adapters.paseo.providers import Providers, unattended_mode
from adapters.paseo.runtime import PaseoRuntime
from bot.model.agents import AgentRef
from bot.model.problem import Problem, runtime_scope
from bot.model.settings import Agent
from bot.ports.plugin import Adapter, Finding, Host, Probe
from bot.rules.quota_windows import quota_problems

_SCOPE = runtime_scope("paseo")
_CHECK_SECONDS = 60
_ROUNDS_BETWEEN_REFRESHES = 5
"""A refresh makes Paseo start each provider's program."""
_CURES: dict[type, str] = {WrongPassword: "paseo.cure.password", HostNotAllowed: "paseo.cure.host"}


class PaseoAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._host, self._client = host, Client(host)
        self._providers = Providers(host, self._client)
        super().__init__(runtime=PaseoRuntime(host, self._client, self._providers))
        self._rounds = 0
        self._outage: Problem | None = None
        self._provider_problems: dict[str, list[Problem]] = {}
        """By agent's key. An outage says nothing about a login or a quota, so these are kept through it."""

    def probes(self) -> list[Probe]:
        # There is one probe for all agents, since an agent's own would look healthy while Paseo is down.
        probe = Probe("paseo", self._problems, "runtime", blocks=_SCOPE, deadline=_CHECK_SECONDS + 15)
        return [probe] if self._agents or self._client.is_watching else []

    async def close(self) -> None:
        await self._client.close()

    @property
    def _agents(self) -> list[Agent]:
        return [agent for agent in self._host.settings.agents.by_role.values() if agent.runtime == "paseo"]

    async def _problems(self) -> list[Problem]:
        refs = {agent.provider: agent.ref for agent in self._agents}
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await self._check_providers(refs)
            self._outage = None
        except (Unreachable, TimeoutError) as error:
            cure = _CURES.get(type(error), "paseo.cure.start")
            # One outage fails in several ways in turn, and each new wording would alert people again.
            if not self._outage or self._outage.cure != cure:
                content = str(error) or f"Paseo did not answer within {_CHECK_SECONDS} s"
                self._outage = Problem("runtime", "paseo", content, _SCOPE, cure=cure)
        outage = [self._outage] if self._outage else []
        known = [problem for ref in refs.values() for problem in self._provider_problems.get(ref.key, [])]
        return outage + [problem for problem in known if problem.until is None or problem.until > self._host.now()]

    async def examine(self) -> list[Finding]:
        """The probe reports an outage, and a provider that is not ready."""
        if not self._agents:
            return []
        try:
            entries = await self._providers.entries([agent.provider for agent in self._agents])
        except Unreachable:
            return []
        ready = {entry.provider: entry for entry in entries if entry.status == "ready"}
        findings = [_check_settings(agent, ready[agent.provider]) for agent in self._agents if agent.provider in ready]
        if not self._host.secret("PASEO_PASSWORD"):
            text = "Paseo has no password, so any program on this machine, a sandboxed one too, can run agents with it"
            cure = "Run `paseo daemon set-password`, restart Paseo, and give reqbot the password in PASEO_PASSWORD."
            findings.append(Finding("paseo", True, text, cure, warning=True))
        return list(dict.fromkeys(findings))

    async def _check_providers(self, refs: dict[str, AgentRef]) -> None:
        refresh, self._rounds = self._rounds % _ROUNDS_BETWEEN_REFRESHES == 0, self._rounds + 1
        listed = {entry.provider: entry for entry in await self._providers.entries(list(refs), refresh=refresh)}
        entries = [listed.get(name, ProviderEntry(name, "unknown")) for name in refs]
        recovery, now = self._host.settings.recovery, self._host.now()
        for entry, provider in zip(entries, await self._providers.describe(entries), strict=True):
            ref = refs[entry.provider]
            if provider.logged_in is False:
                self._provider_problems[ref.key] = [
                    Problem("login", ref.label, provider.note, ref.key, cure="paseo.cure.login")
                ]
            elif entry.status == "ready":
                self._provider_problems[ref.key] = quota_problems(ref, provider.windows, recovery, now)
            elif entry.status != "loading":
                cure = "paseo.cure.provider"
                self._provider_problems[ref.key] = [Problem("runtime", ref.label, provider.note, ref.key, cure=cure)]


def _check_settings(agent: Agent, entry: ProviderEntry) -> Finding:
    """Whether Paseo offers the agent as it is configured."""
    subject, modes = agent.ref.label, [mode.id for mode in entry.modes]
    if agent.mode and modes and agent.mode not in modes:
        return Finding(subject, False, f"it has no mode {agent.mode}", f"Use one of: {', '.join(modes)}.")
    if agent.model and entry.models and not any(agent.model in (each.id, *each.aliases) for each in entry.models):
        # Providers take models that they do not list.
        cure = f"Check its spelling. Paseo lists: {', '.join(model.id for model in entry.models[:20])}."
        return Finding(subject, True, f"Paseo does not list the model {agent.model}", cure, warning=True)
    unattended = unattended_mode(entry)
    if unattended is None or agent.mode not in ("", unattended):
        cure = "" if unattended is None else "Leave out `mode` to let it run unattended."
        return Finding(subject, True, "it may stop to ask approvers for permission", cure, warning=True)
    return Finding(subject, True, "Paseo offers it, and runs it unattended")
