"""`/metrics`. All but the latency is read from the store, so it survives restarts and is the same on each machine."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from bot.app import queries
from bot.app.stats import summarise
from bot.engine.host import Bot
from bot.model import tags
from bot.model.overview import RecoveryKind, StopKind
from bot.model.problem import ProblemKind
from bot.rules.alerts import open_alerts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKET_MILLISECONDS = (5, 10, 25, 50, 100, 250, 500)


@dataclass
class _Snapshot(Collector):
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def exposition(bot: Bot) -> bytes:
    store = bot.store
    figures, jobs = await queries.figures(store), await queries.outbox_times(store)
    problems = Counter[str](each.kind for each in open_alerts(await queries.alerts(store)))
    totals = summarise(figures, bot.now())
    usage = totals["usage"]
    [waiting] = await store.count([tags.WAITING])
    standing = {kind: problems[kind] for kind in get_args(ProblemKind)}
    stops = {kind: figures.get(f"stop.{kind}", 0) for kind in get_args(StopKind)}
    recoveries = {kind: figures.get(f"recovery.{kind}", 0) for kind in get_args(RecoveryKind)}
    metrics = [
        _gauge("reqbot_problems", "Problems that stand.", "kind", standing),
        _gauge("reqbot_requirements", "Requirements in each phase.", "phase", await queries.by_phase(store)),
        GaugeMetricFamily("reqbot_waiting", "Requirements that wait for a person.", waiting),
        _counter("reqbot_stops", "Times that work stopped for a person.", "kind", stops),
        _counter("reqbot_recoveries", "Problems handled without a person.", "kind", recoveries),
        _counter("reqbot_interruptions", "Technical interruptions that ended.", "ending", totals["interruptions"]),
        _counter("reqbot_time_seconds", "Requirements' time, open waits included.", "on", totals["seconds"]),
        SummaryMetricFamily(
            "reqbot_card_to_merge_seconds",
            "From a card to its merge.",
            count_value=round(figures.get("merged", 0)),
            sum_value=figures.get("seconds.to_merge", 0),
        ),
        CounterMetricFamily("reqbot_tokens", "Agents' input and output tokens.", usage["tokens"]),
        CounterMetricFamily("reqbot_cost_usd", "Of the turns whose runtime gave a price.", usage["cost_usd"] or 0),
        CounterMetricFamily("reqbot_unpriced_turns", "Turns whose runtime gave none.", usage["unpriced_turns"]),
        GaugeMetricFamily("reqbot_outbox_depth", "Effects that are not finished yet.", len(jobs)),
        GaugeMetricFamily(
            "reqbot_outbox_age_seconds", "Age of the oldest of them.", max(0, bot.now() - min(jobs)) if jobs else 0
        ),
        _latency(bot.reply_milliseconds),
    ]
    return generate_latest(_Snapshot(metrics))


def _labelled(
    kind: type[GaugeMetricFamily | CounterMetricFamily], name: str, help: str, label: str, values: Mapping[str, float]
) -> Metric:
    family = kind(name, help, labels=[label])
    for each, value in values.items():
        family.add_metric([each], value)
    return family


_gauge, _counter = partial(_labelled, GaugeMetricFamily), partial(_labelled, CounterMetricFamily)


def _latency(counts: Counter[int]) -> Metric:
    buckets = [
        (str(bound / 1000), sum(count for taken, count in counts.items() if taken <= bound))
        for bound in _BUCKET_MILLISECONDS
    ]
    return HistogramMetricFamily(
        "reqbot_reply_latency_seconds",
        "From storing a reply to handing it to a conversation that was free; one second at most.",
        buckets=[*buckets, ("+Inf", counts.total())],
        sum_value=sum(taken * count for taken, count in counts.items()) / 1000,
    )
