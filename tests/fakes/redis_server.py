"""A real Redis server of the test's own, which can be killed, frozen and started again."""

import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest


class RedisServer:
    def __init__(self, folder, *, tls=False, **settings):
        """`settings` are those of redis.conf, with underscores for dashes."""
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"{'rediss' if tls else 'redis'}://127.0.0.1:{self.port}/0"
        self.settings = {"bind": "127.0.0.1", "port": self.port, "dir": self.folder, "save": ""}
        self.settings |= {"appendonly": "yes", "appendfsync": "always"} | (self._tls() if tls else {}) | settings

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = [part for key, value in self.settings.items() for part in (f"--{key.replace('_', '-')}", str(value))]
        log = self.folder / "redis.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(["redis-server", *options], stdout=output, stderr=output)
        while "ready to accept connections" not in log.read_text().lower():
            assert self.process.poll() is None, log.read_text()
            time.sleep(0.005)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def _tls(self):
        if not shutil.which("openssl"):
            pytest.skip("openssl is not installed")
        self.certificate, key = self.folder / "certificate.pem", self.folder / "key.pem"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run([*request.split(), "-keyout", key, "-out", self.certificate], check=True, capture_output=True)
        files = {"tls_cert_file": self.certificate, "tls_key_file": key}
        return {"port": 0, "tls_port": self.port, "tls_auth_clients": "no", **files}
