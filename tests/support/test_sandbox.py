"""Both halves of the sandbox, with the real bubblewrap and a home folder made for the test."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from bot.model.settings import Settings
from bot.ports.errors import Refused
from bot.support import sandbox

TOKEN = "glpat-" + "x" * 20
needs_sandbox = pytest.mark.skipif(bool(sandbox.unavailable()), reason=str(sandbox.unavailable()))


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


class Machine:
    def __init__(self, root):
        self.root, self.home, self.data, self.clone = root, root / "家 home", root / "data", root / "shop"
        self.work = self.data / "work/R1/shop"
        self.work.mkdir(parents=True)
        write(self.home / ".gitconfig", '[user]\nname = "林 \\"Lin\\" Li"\nemail = lin@example.com\n')
        self.file = write(root / "settings/reqbot.toml", "private")
        subprocess.run(["git", "init", "-q", self.clone], check=True)
        self.changes = {}

    def command(self, arguments, **options):
        repos = [{"name": "shop", "path": self.clone}]
        settings = Settings(data_dir=self.data, file=self.file, repos=repos, **self.changes)
        return sandbox.confine(
            settings, arguments, cwd=self.work, **{"writable": [self.work], "readable": []} | options
        )

    def run(self, script, **options):
        done = subprocess.run(self.command(["sh", "-c", script], **options), capture_output=True, text=True, timeout=30)
        assert "bwrap:" not in done.stderr
        return done

    def reads(self, path, **options):
        return self.run(f"cat '{path}'", **options).stdout


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(tmp_path / "家 home"))
    return Machine(tmp_path)


@needs_sandbox
class TestWork:
    def test_it_builds_and_commits_under_the_users_name(self, machine):
        done = machine.run("git init -q && echo built > $(mktemp) && touch out && git add . && git commit -qm Build")
        assert done.returncode == 0, done.stderr
        author = subprocess.check_output(["git", "log", "--format=%an %ae"], cwd=machine.work, text=True)
        assert author == '林 "Lin" Li lin@example.com\n'

    def test_it_reaches_the_network_with_a_python_from_anywhere(self, machine):
        with socket.create_server(("127.0.0.1", 0)) as server:
            program = f"import socket; socket.create_connection({server.getsockname()}).send(b'hello')"
            subprocess.run(machine.command([sys.executable, "-c", program]), check=True)
            with server.accept()[0] as client:
                assert client.recv(5) == b"hello"

    def test_it_renews_its_own_login_and_sees_no_other(self, machine):
        own, other = (write(machine.home / name / "auth.json", "old") for name in (".one", ".other"))
        assert (
            machine.run("cat ~/.one/auth.json; echo new > ~/.one/auth.json", logins=[".one/auth.json"]).stdout == "old"
        )
        assert own.read_text() == "new\n"
        assert machine.reads(other, logins=[".one/auth.json"]) == ""

    def test_toolchains_under_home_work(self, machine, monkeypatch):
        write(machine.home / "node 20/lib/words", "from lib")
        write(machine.home / "node 20/bin/node", '#!/bin/sh\ncat "$HOME/node 20/lib/words"', 0o755)
        tool = write(machine.home / ".local/share/tool/1.0/tool", "#!/bin/sh\necho ' and linked'", 0o755)
        (machine.home / ".local/bin").mkdir()
        (machine.home / ".local/bin/tool").symlink_to(tool)
        beside = write(machine.home / ".local/share/keyrings/login", "private")
        monkeypatch.setenv("PATH", f"{machine.home}/node 20/bin:{machine.home}/.local/bin:/usr/bin:/bin")
        assert machine.run("node; tool").stdout == "from lib and linked\n"
        assert machine.reads(beside) == ""

    def test_a_script_that_the_command_names_is_there(self, machine):
        script = write(machine.home / "check.sh", "echo checked")
        assert subprocess.check_output(machine.command(["sh", script])) == b"checked\n"

    def test_a_wrapper_brings_the_program_that_it_runs_and_no_other_file(self, machine):
        write(machine.home / "my tool/words.py", "WORDS = 'wrapped'")
        tool = write(machine.home / "my tool/main.py", "import words; print(words.WORDS)")
        key = write(machine.home / "keys/deploy", "private")
        text = f'#!/bin/sh\ncat "{key}"\nexec {sys.executable} "{tool}" "$@"'
        wrapper = write(machine.home / "bin/tool", text, 0o755)
        assert subprocess.check_output(machine.command([wrapper])) == b"wrapped\n"
        by_an_agent = write(machine.work / "tool", text, 0o755)
        assert subprocess.run(machine.command([by_an_agent]), capture_output=True).stdout == b""

    def test_caches_last_but_are_not_the_users(self, machine):
        users = write(machine.home / ".cache/pip/wheel", "the user's")
        machine.run("mkdir ~/.cache/pip; echo kept > ~/.cache/pip/wheel; echo too > ~/.npm/package")
        assert machine.run("cat ~/.cache/pip/wheel ~/.npm/package").stdout == "kept\ntoo\n"
        assert users.read_text() == "the user's"

    def test_a_registrys_settings_show_unless_they_hold_a_token(self, machine):
        npmrc = write(machine.home / ".npmrc", "registry=https://mirror.example.com")
        assert "mirror" in machine.reads(npmrc)
        npmrc.write_text(f"//gitlab.example.com/:_authToken={TOKEN}")
        assert machine.reads(npmrc) == ""
        machine.changes = {"sandbox_readable": [npmrc]}
        assert TOKEN in machine.reads(npmrc)

    def test_folders_behind_links_keep_their_names(self, machine, monkeypatch):
        (machine.root / "home-link").symlink_to(machine.home)
        (machine.root / "data-link").symlink_to(machine.data)
        monkeypatch.setenv("HOME", str(machine.root / "home-link"))
        machine.data = machine.root / "data-link"
        machine.work = machine.data / "work/R1/shop"
        store = write(machine.data / "store.db", "private")
        assert machine.run(f"git config user.email > '{machine.work}/out'; cat '{store}'").stdout == ""
        assert (machine.work / "out").read_text() == "lin@example.com\n"

    def test_a_signal_shows_as_128_plus_its_number(self, machine):
        assert machine.run("kill -9 $$").returncode == 137


@needs_sandbox
class TestLimits:
    def test_of_the_data_folder_it_has_only_what_it_was_given(self, machine):
        mirror = write(machine.data / "mirrors/shop/HEAD", "mirror")
        for name in ("store.db", "work/R2/shop/file", "turns/t1/prompt"):
            write(machine.data / name, "private")
        done = machine.run(f"echo x > '{mirror}'; grep -rh . '{machine.data}'", readable=[machine.data / "mirrors"])
        assert done.stdout == "mirror\n"

    def test_credentials_and_settings_cannot_be_read(self, machine, monkeypatch):
        names = (".ssh/id_ed25519", ".git-credentials", ".netrc", ".config/glab-cli/config.yml", ".config/gh/hosts.yml")
        for name in (*names, ".python-gitlab.cfg", ".bashrc", "src/other/.git/config", ".cargo/credentials.toml"):
            write(machine.home / name, TOKEN)
        for file in (machine.file, machine.file.with_suffix(".toml.bak"), machine.clone / ".git/config"):
            write(file, TOKEN)
        write(machine.home / ".gitconfig", f'[url "https://a:{TOKEN}@x/"]\ninsteadOf = x\n[credential]\nhelper = store')
        # Each of these makes a folder show that has credentials in or beside it.
        tools = [machine.root, machine.home, machine.home / ".cargo", machine.home / "src/other", machine.clone]
        for folder in tools:
            (folder / "bin").mkdir()
        monkeypatch.setenv("PATH", ":".join(["/usr/bin:/bin", *(f"{folder}/bin" for folder in tools)]))
        write(machine.work / "control", TOKEN)
        assert machine.run(f"grep -rl {TOKEN} '{machine.root}'; git config credential.helper").stdout.splitlines() == [
            str(machine.work / "control")
        ]

    def test_settings_that_are_saved_again_meanwhile_stay_hidden(self, machine):
        command = machine.command(["sh", "-c", f"echo; read _; cat '{machine.file}'"], readable=[machine.root])
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as program:
            program.stdout.readline()
            write(machine.file.with_name("new"), "private").replace(machine.file)
            assert program.communicate("\n")[0] == ""

    def test_no_process_shows_a_credential_variable(self, machine, monkeypatch):
        for name in ("GITLAB_PRIVATE_TOKEN", "GIT_ASKPASS", "SSH_AUTH_SOCK", "DEPLOY_KEY", "GIT_CONFIG_VALUE_0"):
            monkeypatch.setenv(name, "private")
        monkeypatch.setenv("REMOTE", "https://me:private@gitlab.example.com")
        monkeypatch.setenv("VENDOR_API_KEY", "its own")
        monkeypatch.setenv("NPM_TOKEN", "allowed")
        machine.changes = {"sandbox_variables": ["NPM_TOKEN"]}
        shown = machine.run("cat /proc/[0-9]*/environ", variables=["VENDOR_*"]).stdout
        assert "=private" not in shown and ":private@" not in shown
        assert "VENDOR_API_KEY=its own" in shown and "NPM_TOKEN=allowed" in shown

    def test_the_bots_process_and_sockets_are_not_there(self, machine, monkeypatch):
        with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as agent:
            agent.bind(path := f"{folder}/agent")
            monkeypatch.setenv("SSH_AUTH_SOCK", path)
            assert machine.run(f"ls -d /proc/{os.getpid()} '{path}'").stdout == ""

    def test_nothing_that_runs_later_can_be_changed(self, machine, monkeypatch):
        files = [write(machine.home / name, "# as it was\n") for name in (".gitconfig", ".bashrc", "bin/tool")]
        files.append(write(machine.clone / "Makefile", "# as it was\n"))
        new = [machine.home / ".profile", machine.home / "bin/git", machine.clone / ".git/hooks/pre-push"]
        monkeypatch.setenv("PATH", f"{machine.home}/bin:/usr/bin:/bin")
        machine.run("".join(f"echo changed >> '{path}';" for path in files + new), readable=[machine.clone])
        assert [file.read_text() for file in files] == ["# as it was\n"] * 4
        assert not any(map(Path.exists, new))

    def test_even_root_has_no_capabilities(self, machine):
        assert machine.run("grep CapEff /proc/self/status").stdout.split() == ["CapEff:", "0" * 16]

    def test_a_worktree_that_became_a_link_is_refused(self, machine):
        machine.work.rmdir()
        machine.work.symlink_to(machine.home)
        with pytest.raises(Refused, match="is a link"):
            machine.command(["true"])

    def test_a_link_in_a_kept_folder_is_not_followed(self, machine):
        login, kept = write(machine.home / ".one/auth.json", "login"), machine.data / "kept"
        kept.mkdir()
        (kept / "auth.json").symlink_to(machine.root / "elsewhere")
        assert machine.reads(login, logins=[".one/auth.json"], replaced={login.parent: kept}) == "login"
        assert not (machine.root / "elsewhere").exists()


@pytest.mark.parametrize("bwrap", [None, "echo 'bwrap: No permissions to create a namespace' >&2; exit 1"])
def test_without_bubblewrap_the_refusal_says_what_turning_it_off_gives_up(machine, monkeypatch, request, bwrap):
    request.addfinalizer(sandbox.unavailable.cache_clear)
    sandbox.unavailable.cache_clear()
    if bwrap:
        write(machine.root / "bin/bwrap", f"#!{shutil.which('sh')}\n{bwrap}", 0o755)
    monkeypatch.setenv("PATH", str(machine.root / "bin"))
    cause = "only on Linux" if sys.platform != "linux" else "No permissions" if bwrap else "not installed"
    with pytest.raises(Refused, match=f"{cause}.*sandbox = false.*push credentials"):
        machine.command(["make"])
    machine.changes = {"sandbox": False}
    assert machine.command(["make", "test"]) == ["make", "test"]
