"""Asks a CLI whether it is logged in. That shows what is stored; only a turn shows that the login still works."""

import os
import re
import tempfile
from pathlib import Path

from adapters.command.confinement import confined
from adapters.command.jobs import find_program
from adapters.command.presets import Preset
from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.support import programs

_CHECK_SECONDS = 20
_SIGNED_OUT = 1


async def logged_in(preset: Preset, sandboxed_by: Settings | None = None) -> bool | None:
    """None where it cannot tell. Raises Refused if the program, or the sandbox that it is to run in, cannot run."""
    with tempfile.TemporaryDirectory(prefix="reqbot-login-", ignore_cleanup_errors=True) as name:
        own, cwd = Path(name), Path(name, "empty")
        cwd.mkdir()
        arguments = [find_program(preset.command[0], cwd), *preset.login_check]
        if sandboxed_by:
            arguments = confined(sandboxed_by, preset, arguments, own=own, cwd=cwd, writable=[cwd], readable=[])
        if os.environ.get(preset.key_variable):
            return True
        if not preset.login_check:
            return None
        answer = await programs.run(arguments, deadline=_CHECK_SECONDS, cwd=cwd)
    if preset.signed_out and re.search(preset.signed_out, answer.output):
        return False
    if answer.status in (126, 127) or answer.stderr.startswith(b"bwrap:"):
        raise Refused(f"{preset.command[0]} does not start: {answer.output}")
    return {0: True, _SIGNED_OUT: False, None: None}.get(answer.status)
