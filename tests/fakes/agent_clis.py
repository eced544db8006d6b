"""Stand-ins for claude, codex and opencode that answer the login check, and do each step well.

tests/real_clis runs the real ones.
"""

NAMES = ("claude", "codex", "opencode")
LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "opencode": ".local/share/opencode/auth.json",
}
DO_THE_STEP = """
if [ "$REQBOT_STEP" = clarify ]; then
    echo '{"summary": "Add an export button", "profile": "quick"}' > "$REQBOT_RESULT"
else
    if [ "$REQBOT_STEP" = build ]; then echo > export.py; git add export.py; git commit -qm Export; fi
    echo '{"status": "done", "summary": "Done", "verdict": "approve"}' > "$REQBOT_RESULT"
fi
"""
_CHECKS = {
    "claude": ("auth status", """echo '{"loggedIn": true}'""", """echo '{"loggedIn": false}'; exit 1"""),
    "codex": ("login status", "echo 'Logged in using ChatGPT' >&2", "echo 'Not logged in' >&2; exit 1"),
    "opencode": ("auth list", "echo '1 credentials'", "echo '0 credentials'"),
}


def install(folder, names=NAMES):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        arguments, logged_in, logged_out = _CHECKS[name]
        answer = f'if [ -s "$HOME/{LOGINS[name]}" ]; then {logged_in}; else {logged_out}; fi'
        (folder / name).write_text(f'#!/bin/sh\n[ "$*" = "{arguments}" ] || {{ {DO_THE_STEP} exit; }}\n{answer}\n')
        (folder / name).chmod(0o755)


def log_in(home, names=NAMES):
    for name in names:
        (home / LOGINS[name]).parent.mkdir(parents=True, exist_ok=True)
        (home / LOGINS[name]).write_text('{"token": "first"}')
