"""A view of the file system, as bubblewrap's arguments. The deepest rule about a path wins."""

# This runs before every confined program, and pathlib is several times slower than os.path.
# ruff: noqa: PTH100, PTH108, PTH110, PTH112, PTH114, PTH118, PTH120

import os
from collections.abc import Iterator
from pathlib import Path


class Mounts:
    """Starts as the whole machine, read-only, with devices and processes of its own."""

    def __init__(self) -> None:
        self._rules: dict[str, tuple[str, ...]] = {"/": ("--ro-bind", "/"), "/dev": ("--dev",), "/proc": ("--proc",)}
        self._links: dict[str, str] = {}

    def hide(self, folder: str | Path) -> None:
        """An empty folder takes its place, and what is written there is thrown away."""
        if os.path.isdir(folder) and (real := self._resolve(folder)) != "/":
            self._rules[real] = ("--tmpfs",)

    def mask(self, path: str | Path) -> None:
        """Empty a file or folder that would otherwise show."""
        if os.path.exists(path) and self._shows(real := os.path.realpath(path)):
            self._rules[real] = ("--tmpfs",) if os.path.isdir(real) else ("--dev-bind", os.devnull)

    def show(self, path: str | Path) -> None:
        """Read-only, unless it shows already or has a rule of its own."""
        if os.path.exists(path) and not self._shows(real := self._resolve(path)):
            self._rules.setdefault(real, ("--ro-bind", real))

    def bind(self, path: str | Path, *, writable: bool) -> None:
        if os.path.exists(path):
            real = self._resolve(path)
            self._rules[real] = ("--bind" if writable else "--ro-bind", real)

    def replace(self, place: str | Path, source: Path, *, writable: bool = True) -> None:
        real = self._resolve(place)
        # Nothing can be mounted on a name that a read-only folder lacks.
        if os.path.exists(real) or not self._shows(real):
            self._rules[real] = ("--bind" if writable else "--ro-bind", str(source))

    def arguments(self) -> list[str]:
        arguments = []
        for place in sorted(self._rules):
            self._remove_links_to(place)
            arguments += [*self._rules[place], place]
        for place, target in self._links.items():
            if not self._shows(place):
                self._remove_links_to(place)
                arguments += ["--symlink", target, place]
        return arguments

    def _nearest_rule(self, place: str) -> str:
        return next(each for each in _self_and_parents(place) if each in self._rules)

    def _shows(self, real: str) -> bool:
        parent = self._nearest_rule(real)
        return self._rules[parent][-1] == parent

    def _resolve(self, path: str | Path) -> str:
        """The real path. The links on the way are made again inside, so that each of its names works."""
        path = os.path.abspath(path)
        if (real := os.path.realpath(path)) != path:
            for link in filter(os.path.islink, _self_and_parents(path)):
                folder, name = os.path.split(link)
                self._links[os.path.join(os.path.realpath(folder), name)] = os.path.realpath(link)
        return real

    def _remove_links_to(self, place: str) -> None:
        """bubblewrap makes its mount points through links, and an earlier program may have left one."""
        parent = self._nearest_rule(os.path.dirname(place))
        option, source = self._rules[parent][0], self._rules[parent][-1]
        if option == "--bind" and source != parent:
            for part in os.path.relpath(place, parent).split("/"):
                if os.path.islink(source := os.path.join(source, part)):
                    os.unlink(source)


def _self_and_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield "/"
