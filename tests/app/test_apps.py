import pytest

from bot.app.configuring.proposals import propose_app
from bot.model.app import App

VITE = {"package.json": '{"scripts": {"dev": "vite", "build": "vite build"}}'}
FACTORY = "from flask import Flask\n\ndef create_app(config=None):\n    return Flask(__name__)\n"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (VITE, "node_modules/.bin/vite --port {port} --strictPort"),
        ({"package.json": '{"scripts": {"dev": "next dev --turbo"}}'}, "node_modules/.bin/next dev --port {port}"),
        ({"manage.py": "from django.core import x"} | VITE, "python3 manage.py runserver --noreload {port}"),
        ({"bin/rails": "", "config.ru": ""} | VITE, "bin/rails server --port={port} --pid=/tmp/rails-{port}.pid"),
        ({"flaskr/__init__.py": FACTORY}, "python3 -m flask --app flaskr run --port={port}"),
        (
            {"app.py": "import flask\napp = flask.Flask(__name__)", "uv.lock": ""},
            "uv run --no-sync python -m flask --app app.py run --port={port}",
        ),
        ({"package.json": '{"scripts": {"dev": "vitest"}, "devDependencies": {"vite": "8"}}'}, None),
        ({"extension/__init__.py": "import flask\n"}, None),
    ],
)
def test_the_usual_frameworks_get_a_command_and_nothing_else(files, command, tmp_path):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert propose_app(tmp_path) == (command and {"command": App(command=command.split()).command})


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"command": ["x", "{prot}"]}, "unknown placeholder"), ({"login": [{"goto": "http://a/"}]}, "only a path")],
)
def test_a_mistake_in_the_settings_is_named(keys, words):
    with pytest.raises(ValueError, match=words):
        App.model_validate({"command": ["x"]} | keys)
