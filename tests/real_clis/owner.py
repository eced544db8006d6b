"""The home folder of someone who has set one CLI up for the fake model, with its update checks and telemetry off."""

import json
import os
import shutil
from pathlib import Path

import tomlkit

CLIS = {
    "claude": {"runtime": "command", "provider": "claude"},
    "codex": {"runtime": "command", "provider": "codex"},
    "opencode": {"runtime": "command", "provider": "opencode"},
    "opencode-acp": {"runtime": "acp", "command": ["opencode", "acp"]},
    "qwen": {"runtime": "acp", "provider": "qwen"},
}
PRESETS = ["claude", "codex", "opencode"]
ACP_AGENTS = ["opencode-acp", "qwen"]
_KEYS = {
    "claude": "ANTHROPIC_API_KEY",
    "codex": "CODEX_API_KEY",
    "opencode": "ANTHROPIC_API_KEY",
    "qwen": "OPENAI_API_KEY",
}
_NODE = shutil.which("node")
_QUIET = [
    *("DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"),
    *(f"OPENCODE_DISABLE_{name}" for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")),
]


class Owner:
    def __init__(self, home, cli, url):
        self.home, self.program, self.url = home, cli.removesuffix("-acp"), url
        self.key_variable = _KEYS[self.program]
        (programs := home / ".local/bin").mkdir(parents=True)
        installed = Path(os.environ["REQBOT_TESTS_CLIS"], "node_modules/.bin", self.program)
        (programs / self.program).symlink_to(installed.resolve())
        (programs / "node").symlink_to(Path(_NODE).resolve())
        self.environment = dict.fromkeys(_QUIET, "1") | {
            "PATH": f"{programs}:/usr/local/bin:/usr/bin:/bin",
            self.key_variable: "key-in-a-variable",
            "ANTHROPIC_BASE_URL": url + ("" if cli == "claude" else "/v1"),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_MODEL": "coder",
            "CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"{url}/oauth/token",
            "npm_config_registry": f"{url}/npm/",
        }
        self.write(".gitconfig", "[user]\nname = Lin\nemail = lin@example.com\n")
        getattr(self, f"set_up_{self.program}")()

    def write(self, name, content):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def set_up_claude(self, **settings):
        self.write(".claude/settings.json", settings)

    def set_up_codex(self, **provider):
        provider = {"name": "Fake", "base_url": f"{self.url}/v1"} | (provider or {"requires_openai_auth": True})
        settings = {
            "model_provider": "fake",
            "chatgpt_base_url": f"{self.url}/chatgpt/",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "model_providers": {"fake": provider | {"request_max_retries": 0, "stream_max_retries": 0}},
        }
        self.write(".codex/config.toml", tomlkit.dumps(settings))

    def set_up_opencode(self, **settings):
        anthropic = {"options": {"baseURL": f"{self.url}/v1"}}
        usual = {"autoupdate": False, "model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": anthropic}}
        self.write(".config/opencode/opencode.json", usual | settings)

    def set_up_qwen(self):
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "memory": {"enableManagedAutoMemory": False},
            "security": {"auth": {"selectedType": "openai"}},
        }
        self.write(".qwen/settings.json", settings)
