"""Random problems, restarts and failing destinations, against an account kept apart from the rules' own."""

import random
from collections import Counter

import pytest

from bot.model.alerts import Acknowledge, Silence
from bot.model.durations import DAY, HOUR, MINUTE
from bot.model.effects import Notify
from bot.model.outcomes import Posted
from bot.model.problem import Problem
from tests.rules.test_alerts import ALM, LIN, LOGIN, PASEO, Rig, place_of

PROBLEMS = [ALM, PASEO, LOGIN, Problem("service", "slack", ""), Problem("effect", "slack", "")]
HIDDEN_BY = {"login": "runtime", "effect": "service"}
CAUSES = ["refused", "expired", "forbidden"]
MACHINES = ["one", "two"]
PLACES = ["C9", "ding", "@U1", "@U2"]


class Storm(Rig):
    """An outbox whose attempts fail, or get through and lose their answer. Only a notifier cannot be read back."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        super().__init__(quiet_hours=self.dice.choice(["", "13:00-15:00"]))
        # Half of the storms are too quick to calm down, so that they end while something flaps.
        self.pauses = [0, 1, 5, MINUTE] + [5 * MINUTE, HOUR] * (seed % 2)
        self.unreliable, self.lost_answers, self.truth = True, Counter(), {}

    def deliver(self):
        assert max(Counter(map(place_of, self.outbox)).values(), default=0) <= 1
        for effect in list(self.outbox):
            if effect not in self.outbox or place_of(effect) in self.down:
                continue
            fate = self.dice.choice(["taken", "taken", "failed", "lost"]) if self.unreliable else "taken"
            if fate != "failed" and (isinstance(effect, Notify) or effect not in self.taken):
                self.taken.append(effect)
            if fate == "lost" and isinstance(effect, Notify):
                self.lost_answers[effect.ticket] += 1
            if fate == "taken":
                self.outbox.remove(effect)
                for _ in range(self.dice.choice([1, 2])):
                    self.apply(Posted(ticket=effect.ticket, id=effect.ticket))

    def step(self):
        dice = self.dice
        problem, machine, roll = dice.choice(PROBLEMS), dice.choice(MACHINES), dice.random()
        pause = dice.choice(self.pauses)
        if roll < 0.45:
            cause = self.truth[problem.kind, machine] = dice.choice(CAUSES)
            self.see(problem, machine, dice.randrange(3), pause, content=f"{cause} after {dice.randrange(900)} ms")
        elif roll < 0.85:
            self.truth.pop((problem.kind, machine), None)
            self.mend(problem, machine, pause)
        elif roll < 0.95:
            self.down ^= {dice.choice(PLACES)}
        else:
            self.apply(dice.choice([Acknowledge(by=LIN), Silence(by=LIN, which=problem.subject, seconds=HOUR)]))

    def calm(self):
        self.down, self.unreliable = set(), False
        self.wait(DAY)

    def is_hidden(self, kind):
        causes = {machine for each, machine in self.truth if each == HIDDEN_BY.get(kind)}
        own = {machine for each, machine in self.truth if each == kind}
        return bool(causes) and (kind == "effect" or own <= causes)

    def belief(self, place):
        """What a reader of the place thinks stands, by kind. Fails on news that the reader already has."""
        belief, read = {}, Counter()
        for effect in self.posts(place):
            read[effect.ticket] += 1
            if read[effect.ticket] > 1:
                assert read[effect.ticket] <= 1 + self.lost_answers[effect.ticket]
                continue
            for line in (effect.notice.message if isinstance(effect, Notify) else effect.message).values["alerts"]:
                kind, news = line["kind"], line["news"]
                state = "flapping" if news == "flapping" else {content.split()[0] for content in line["contents"]}
                assert (kind in belief) == (news != "appeared") or news == "flapping"
                if news == "cleared":
                    del belief[kind]
                else:
                    assert belief.get(kind) != state
                    belief[kind] = state
        return belief


@pytest.mark.parametrize("seed", range(100))
def test_each_destination_ends_up_knowing_the_truth_and_hears_nothing_twice(seed):
    storm = Storm(seed)
    for _ in range(80):
        storm.step()
    storm.calm()
    for place in PLACES:
        belief = storm.belief(place)
        for kind in (problem.kind for problem in PROBLEMS if not storm.is_hidden(problem.kind)):
            causes = {cause for (each, _), cause in storm.truth.items() if each == kind}
            if kind in belief:
                assert belief[kind] == causes
            else:
                # A person is left alone once someone else has the alert.
                taken = any(alert.kind == kind and alert.acknowledged_by for alert in storm.state.alerts.values())
                assert not causes or (place.startswith("@") and taken)

    for problem in PROBLEMS:
        for machine in MACHINES:
            storm.mend(problem, machine, then=0)
    storm.calm()
    assert [storm.belief(place) for place in PLACES] == [{}] * len(PLACES)
    assert storm.state.due is None
