"""Who may do what."""

from bot.model.asks import Ask, Group
from bot.model.cards import Person
from bot.model.requirement import Requirement
from bot.model.settings import Settings


def is_member(settings: Settings, person: Person) -> bool:
    """A colleague whom an approver let in has the standing `member` by the time that a requirement hears them."""
    if person.standing == "colleague":
        return settings.name_of(person) is not None
    return person.standing in ("member", "operator")


def is_approver(settings: Settings, person: Person) -> bool:
    return _is_among(settings, person, settings.approvers)


def is_staff(settings: Settings, person: Person) -> bool:
    """An approver, or on call."""
    return _is_among(settings, person, [*settings.approvers, *settings.alerts.on_call])


def staff(settings: Settings) -> list[Person]:
    return [Person.named(name) for name in dict.fromkeys([*settings.approvers, *settings.alerts.on_call])]


def approvers(settings: Settings) -> list[Person]:
    return [Person.named(name) for name in settings.approvers]


def who_lets_in(settings: Settings) -> list[Person]:
    """Whom to ask to be let in. With no approvers it takes a change of the settings, which on-call can make."""
    return approvers(settings) or staff(settings)


def deciders(settings: Settings, requirement: Requirement) -> list[Person]:
    return [requirement.requester, *approvers(settings)]


def is_same(settings: Settings, one: Person, other: Person | None) -> bool:
    return other is not None and settings.identity(one) == settings.identity(other)


def decides(settings: Settings, requirement: Requirement, person: Person) -> bool:
    """May confirm or change what is built."""
    return is_same(settings, person, requirement.requester) or is_approver(settings, person)


def commands(settings: Settings, requirement: Requirement, person: Person) -> bool:
    """Whoever was handed a stop needs commands to end it."""
    holders = [requirement.requester, *(ask.handed_to for ask in requirement.approvals.asks if ask.kind == "stop")]
    return is_staff(settings, person) or any(is_same(settings, person, holder) for holder in holders)


def answers(settings: Settings, requirement: Requirement, person: Person, ask: Ask) -> bool:
    is_in: dict[Group, bool] = {
        "deciders": decides(settings, requirement, person),
        "commanders": commands(settings, requirement, person),
        "staff": is_staff(settings, person),
        "approvers": is_approver(settings, person),
    }
    return is_in[ask.rule.answered_by] or is_same(settings, person, ask.handed_to)


def audience(settings: Settings, requirement: Requirement, group: Group) -> list[Person]:
    """Who is called on when that group has to answer."""
    if group == "deciders":
        return [requirement.requester]
    if group == "commanders":
        return staff(settings) or [requirement.requester]
    return staff(settings) if group == "staff" else approvers(settings)


def hands_over(settings: Settings, requirement: Requirement, person: Person, to: Person) -> bool:
    """Whoever may answer what waits. On-call may also find an absent requester a stand-in, other than themselves."""
    ask = requirement.ask
    if ask and ask.rule.answered_by != "deciders":
        return answers(settings, requirement, person, ask)
    return decides(settings, requirement, person) or (is_staff(settings, person) and not is_same(settings, person, to))


def is_reviewer(settings: Settings, requirement: Requirement, person: Person) -> bool:
    """Of its drafts. Approvers count too, and a reviewer whom `people` does not list is named by their account."""
    name = settings.name_of(person) or (None if person.account in settings.people else person.account)
    is_named = any(name == each.name for each in reviewers(settings, [each.repo for each in requirement.checkouts]))
    return is_approver(settings, person) or (is_named and is_member(settings, person))


def reviewers(settings: Settings, repos: list[str]) -> list[Person]:
    names = [name for repo in settings.repos if repo.name in repos for name in repo.reviewers]
    return [Person.named(name) for name in dict.fromkeys(names)]


def involved(settings: Settings, requirement: Requirement) -> set[str]:
    """The identities of those who asked for it, wrote on its card or were handed one of its asks."""
    approvals, thread = requirement.approvals, requirement.thread
    others = [*approvals.former_requesters, *(ask.handed_to for ask in approvals.asks if ask.handed_to)]
    people = [requirement.requester, *([] if requirement.confidential else others)]
    since = thread.public_until if requirement.confidential else 0
    writers = [who for who, wrote in thread.participants.items() if wrote.last > since and not wrote.only_looked]
    return {*map(settings.identity, people), *(identity_now(settings, who) for who in writers)}


def identity_now(settings: Settings, identity: str) -> str:
    """An identity that was stored as an account may have been given a name in `people` since."""
    service, is_account, account = identity.partition(":")
    return settings.identity(Person(service, account, "")) if is_account else identity


def _is_among(settings: Settings, person: Person, names: list[str]) -> bool:
    return person.standing == "operator" or (is_member(settings, person) and settings.name_of(person) in names)
