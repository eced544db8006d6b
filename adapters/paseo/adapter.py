"""Puts the runtime and its checks together. While no configured agent uses Paseo, nothing connects to it."""

from adapters.paseo.catalog import Catalog
from adapters.paseo.daemon import Daemon
from adapters.paseo.health import SCOPE, Health
from adapters.paseo.runtime import PaseoRuntime
from bot.ports.plugin import Adapter, Finding, Host, Probe


class PaseoAdapter(Adapter):
    def __init__(self, host: Host) -> None:
        self._daemon = Daemon(host)
        catalog = Catalog(host, self._daemon)
        self._health = Health(host, catalog)
        super().__init__(runtime=PaseoRuntime(host, self._daemon, catalog))

    def probes(self) -> list[Probe]:
        # One for all, since an agent's own probe would pass for healthy while Paseo is down.
        return [Probe("paseo", self._health.problems, "runtime", blocks=SCOPE, deadline=75)] if self._is_used else []

    async def examine(self) -> list[Finding]:
        return await self._health.findings() if self._is_used else []

    async def close(self) -> None:
        await self._daemon.close()

    @property
    def _is_used(self) -> bool:
        return bool(self._health.agents)
