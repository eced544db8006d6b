"""How long the `verify` stage takes, on a small server-rendered app with a login and a database."""

import tempfile
import time
from pathlib import Path

from benchmarks.bench import Sizes, figure
from tests.adapters.browser_rig import PYTHON, Rig

SEED = """
import sqlite3
sqlite3.connect("db").executescript(
    "drop table if exists posts; create table posts (title); insert into posts values ('plan'), ('notes')"
)
"""
APP = """
import os, sqlite3, urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))
        user = query.get("user") or self.headers.get("Cookie", "")[5:]
        rows = sqlite3.connect("db").execute("select title from posts where title like ?", [query.get("q", "%")])
        posts = open("search.html").read() + "".join(f"<h2>{title}</h2>" for title, in rows)
        body = posts if user else "<form><label>Name <input name=user></label></form>"
        self.wfile.write(f"HTTP/1.0 200 OK\\nContent-Type: text/html\\nSet-Cookie: user={user}\\n\\n{body}".encode())

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
LOGIN = [{"goto": "/"}, {"fill": {"label": "Name"}, "value": "mei"}, {"press": "Enter"}]
STEPS = [
    *({"goto": "/"}, {"fill": {"label": "Search"}, "value": "plan"}, {"press": "Enter"}),
    *({"expect": {"text": "plan"}}, {"expect_no": {"text": "notes"}}, {"picture": {"label": "Search"}}),
]


async def before_and_after(store: str, sizes: Sizes) -> None:
    if store != "sqlite":
        return
    with tempfile.TemporaryDirectory() as folder:
        rig, took = Rig(Path(folder), {"seed": [*PYTHON, "-c", SEED], "login": LOGIN}), {}
        rig.write("app.py", APP)
        rig.write("search.html", "", "target")
        rig.write("search.html", "<form><label>Search <input name=q></label></form>", "commit")
        for count in (1, 5):
            began = time.perf_counter()
            replays = await rig.verify(*[STEPS] * count)
            took[count] = time.perf_counter() - began
            assert {(each.verdict, each.before) for each in replays} == {("passed", "failed")}, replays
    figure(store, "Five criteria replayed on the commit and the target", took[5], "s", took[1], "for one")
