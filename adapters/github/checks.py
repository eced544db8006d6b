"""GitHub's check runs and commit statuses, read together as one pipeline."""

import re
from dataclasses import dataclass
from functools import partial

from adapters.github.api import Api
from bot.model.drafts import FailedJob
from bot.model.limits import OUTPUT_TAIL_BYTES
from bot.support.forges.client import MOST_JOBS, ignoring, job_log, seconds
from bot.support.forges.records import Pipeline
from bot.support.http import Json

_FAILED = ("failure", "timed_out", "startup_failure", "error")
_PASSED = ("success", "neutral", "skipped")
_TIMESTAMP = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT[\d:.]+Z ")
_LONGEST_WAIT = 30 * 60
"""A failure waits this long for the other checks, since some statuses stay pending until a person acts."""


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    conclusion: str | None
    """None while it runs."""
    ended_at: float
    summary: str = ""
    job: int = 0
    """The job of GitHub Actions that has its log."""


async def pipeline(api: Api, repo: str, commit: str, url: str, now: float) -> Pipeline | None:
    statuses = []
    with ignoring(403):
        statuses = await api.all(f"{repo}/commits/{commit}/status", "statuses")
    if not (checks := [*await _runs(api, repo, commit), *map(_status, statuses)]):
        return None
    quiet_for = now - max(check.ended_at for check in checks)
    failed = [check for check in checks if check.conclusion in _FAILED]
    # Nothing says that CI is over, and one check may start another, so the last must have ended a little while ago.
    running = any(not check.conclusion for check in checks) or quiet_for < min(2 * api.settings.poll, 30)
    passed = None
    if failed and (not running or quiet_for > _LONGEST_WAIT):
        passed = False
    elif not running and all(check.conclusion in _PASSED for check in checks):
        passed = True
    return Pipeline(commit, passed, f"{url}/checks", running, partial(_failed_jobs, api, repo, failed))


async def _failed_jobs(api: Api, repo: str, failed: list[Check]) -> list[FailedJob]:
    return [FailedJob(check.name, await _log_tail(api, repo, check)) for check in failed[:MOST_JOBS]]


async def _log_tail(api: Api, repo: str, check: Check) -> str:
    log = b""
    if check.job:
        with ignoring(403, 404):
            log = await api.download(f"{api.settings.url}{repo}/actions/jobs/{check.job}/logs", 1024**2, tail=True)
    # What follows the last error is the runner cleaning up.
    before, error, after = log.rpartition(b"##[error]")
    log = before + error + after.partition(b"\n")[0] if error else log
    return job_log((_TIMESTAMP.sub(b"", log) or check.summary.encode())[-OUTPUT_TAIL_BYTES:])


async def _runs(api: Api, repo: str, commit: str) -> list[Check]:
    with ignoring(403):
        runs = await api.all(f"{repo}/commits/{commit}/check-runs", "check_runs")
        return [_run(run, (run.get("app") or {}).get("slug") == "github-actions") for run in runs]
    # A fine-grained token cannot read check runs, but it can read the jobs of GitHub Actions.
    checks = []
    with ignoring(403):
        for run in await api.all(f"{repo}/actions/runs", "workflow_runs", head_sha=commit):
            jobs = await api.all(f"{repo}/actions/runs/{run['id']}/jobs", "jobs")
            checks += [_run(job, True) for job in jobs]
            checks += [_run(run, False)] if not jobs or not run["conclusion"] else []
    return checks


def _run(row: Json, is_job: bool) -> Check:
    summary = "\n\n".join(filter(None, map((row.get("output") or {}).get, ("title", "summary", "text"))))
    ended_at = seconds(row.get("completed_at") or row.get("updated_at"))
    return Check(row["name"] or "", row["conclusion"], ended_at, summary, row["id"] if is_job else 0)


def _status(row: Json) -> Check:
    summary = "\n".join(filter(None, (row["description"], row["target_url"])))
    conclusion = None if row["state"] == "pending" else row["state"]
    return Check(row["context"], conclusion, seconds(row["updated_at"]), summary)
