"""What `doctor` says about pictures. It starts each repository's app, and takes a picture of its first page."""

import asyncio
import os
import tempfile
from pathlib import Path

from adapters.browser import installation, launching
from adapters.browser.launching import BrowserFault
from adapters.browser.storing import shows_a_secret
from bot.model.app import App
from bot.ports.plugin import Finding, Host
from bot.ports.vcs import Vcs
from bot.support import sandbox
from bot.support.secrets import mask

_APP_CURE = (
    "correct [repos.app]; `command` has to listen on {port} of localhost, "
    "and reaches no network but the loopback ports in `host_ports`"
)


async def examine(host: Host, vcs: Vcs) -> list[Finding]:
    apps = {repo.name: repo.app for repo in host.settings.repos if repo.app}
    if not apps:
        return [Finding("pictures", True, "no repository has [repos.app], so nothing is tried on screen")]
    if missing := installation.missing():
        return [Finding("pictures", False, *missing)]
    if host.settings.sandbox and (why := await asyncio.to_thread(sandbox.unavailable)):
        return [Finding("pictures", False, why, sandbox.WITHOUT_IT)]
    findings = [finding for name, app in apps.items() for finding in await _try_app(host, vcs, name, app)]
    return list(dict.fromkeys(findings))


async def _try_app(host: Host, vcs: Vcs, repo: str, app: App) -> list[Finding]:
    subject = f"app of {repo}"
    try:
        async with vcs.trial_checkout(repo) as path, launching.confined_job(host, app, None, path) as job:
            job.trial = True
            output = await launching.run(host.settings, job)
            pictures = [Path(each.file) for each in output.pictures if not shows_a_secret(each)]
            saved = _saved(pictures[0]) if pictures else ""
    except BrowserFault as error:
        return [Finding("pictures", False, f"the browser does not run: {error}", installation.INSTALL_BROWSER)]
    except Exception as error:
        # The repository's own findings name the cause, with its cure.
        words = mask(str(error))[-300:]
        return [Finding(subject, True, f"not tried, since no checkout could be prepared: {words}", warning=True)]
    if output.problems:
        findings = [Finding(subject, False, mask(output.problems[0])[:1000], _APP_CURE)]
    elif saved:
        findings = [Finding(subject, True, f"it starts; see its first page in {saved}")]
    else:
        cure = "no picture is taken of a page that shows a token or a value from a `copy` file"
        findings = [Finding(subject, True, "it starts, but its first page gives no picture", cure, warning=True)]
    if not output.has_chinese_font:
        text, is_minor = "there is no Chinese font, so Chinese shows as boxes", host.settings.language == "en"
        findings.append(Finding("pictures", is_minor, text, installation.INSTALL_FONT, warning=is_minor))
    return findings


def _saved(picture: Path) -> str:
    descriptor, name = tempfile.mkstemp(prefix="reqbot-doctor-", suffix=picture.suffix)
    with os.fdopen(descriptor, "wb") as file:
        file.write(picture.read_bytes())
    return name
