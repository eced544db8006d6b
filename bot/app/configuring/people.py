"""The wizard's questions about who approves, who is on call, who reviews and who may open cards."""

from contextlib import suppress
from dataclasses import astuple
from functools import partial

from bot.app.config_edit import Edit
from bot.app.configuring.dialog import Dialog, put_valid, split_names
from bot.app.configuring.services import Service
from bot.app.errors import Mistake
from bot.support.directory import Colleague


class People:
    def __init__(self, dialog: Dialog, edit: Edit, services: list[Service]) -> None:
        self._dialog, self._edit, self._services = dialog, edit, services
        self._asked: set[str] = set()

    def ask_all(self, owners: dict[str, list[str]]) -> None:
        """`owners` are the reviewers that each repository's files suggest."""
        edit, settings = self._edit, self._edit.settings()
        if self._dialog.asks_all or not settings.approvers:
            question = "Approvers, with commas between them (they may confirm any card, and hear of problems)"
            self._fill(("approvers",), question, settings.approvers)
        on_call = settings.alerts.on_call or edit.settings().approvers
        if not self._dialog.asks_all:
            self._take_defaults(on_call, owners)
            return
        self._fill(("alerts", "on_call"), "On call, in order", on_call)
        for index, repo in enumerate(settings.repos):
            proposed = repo.reviewers or owners.get(repo.name, [])
            self._fill(("repos", index, "reviewers"), f"Reviewers of {repo.name}'s drafts", proposed)
        self._dialog.ask_until_valid("Others who may open cards", "", self._names)

    def _take_defaults(self, on_call: list[str], owners: dict[str, list[str]]) -> None:
        """Code owners become reviewers if they are under [people] already."""
        settings = self._edit.settings()
        if on_call:
            put_valid(self._edit, ("alerts", "on_call"), on_call)
        for index, repo in enumerate(settings.repos):
            logins = set(owners.get(repo.name, []))
            known = [name for name, accounts in settings.people.items() if logins & set(accounts.values())]
            if known and not repo.reviewers:
                put_valid(self._edit, ("repos", index, "reviewers"), known)
                self._dialog.say(f"  reviewers of {repo.name}, from CODEOWNERS: {', '.join(known)}")

    def _fill(self, keys: tuple[str | int, ...], question: str, default: list[str]) -> None:
        self._dialog.fill(self._edit, keys, question, ", ".join(default), self._names)

    def _names(self, answer: str) -> list[str]:
        return list(dict.fromkeys(self._add_person(typed.lstrip("@＠")) for typed in split_names(answer)))

    def _add_person(self, name: str) -> str:
        """Returns their name under [people]. Each account is shown, since a name alone proves nothing about it."""
        if name in self._asked:
            return name
        people = self._edit.settings().people
        accounts = dict(people.get(name, {}))
        for service in self._services:
            if (key := service.manifest.name) in accounts:
                continue
            if not (id := self._exact_id(service, name) or self._ask_id(service, name)):
                continue
            if not accounts and (same := next((each for each in people if people[each].get(key) == id), None)):
                return self._add_person(same)
            accounts[key] = id
        put_valid(self._edit, ("people", name), accounts)
        self._asked.add(name)
        return name

    def _exact_id(self, service: Service, name: str) -> str:
        with suppress(Mistake):
            matches = service.people_named(name) if service.listing and not self._dialog.asks_all else []
            if len(matches) == 1 and _is_exact(name, matches[0]):
                self._dialog.say(f"  {name} in {service.guide.title}: {_label(matches[0])}")
                return matches[0].id
        return ""

    def _ask_id(self, service: Service, name: str) -> str:
        question = f"  {name} in {service.guide.title} (- for no account)"
        return self._dialog.ask_until_valid(question, name if service.listing else "", partial(self._id, service))

    def _id(self, service: Service, typed: str) -> str:
        if not typed:
            return ""
        matches = service.people_named(typed)
        person = self._dialog.one_of(typed, matches, _label)
        # "lin" finds Linda where there is no Lin, and she would be made an approver.
        if (
            len(matches) == 1
            and not _is_exact(typed, person)
            and not self._dialog.confirm("  Is that who you mean?", False)
        ):
            raise Mistake("type another name")
        return person.id


def _is_exact(typed: str, person: Colleague) -> bool:
    return typed.lstrip("@＠").casefold() in (name.casefold() for name in astuple(person))


def _label(person: Colleague) -> str:
    return f"{person.real_name or person.name} (@{person.name}, {person.id})"
