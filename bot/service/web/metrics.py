"""/metrics, in Prometheus's text format. No label names a user."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from channels.protocol import Health
from storage.stores.totals import Totals

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SPEND = {
    "calls": "Model calls.",
    "input_tokens": "Tokens sent to models, cached ones included.",
    "output_tokens": "Tokens that models wrote.",
    "usd": "What the models cost, charged and estimated together.",
}


def exposition(totals: Totals, channels: Mapping[str, Health]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Figures(totals, channels))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


@dataclass(eq=False)
class _Figures(Collector):
    totals: Totals
    channels: Mapping[str, Health]

    def collect(self) -> Iterator[Metric]:
        totals = self.totals
        yield GaugeMetricFamily("tidings_users", "Users.", totals.users)
        yield CounterMetricFamily("tidings_ticks", "Heartbeat ticks.", totals.ticks)
        yield GaugeMetricFamily(
            "tidings_failing_sources", "Sources whose last poll failed.", totals.failing_sources
        )
        yield GaugeMetricFamily(
            "tidings_refused_messages", "Messages that a platform refused.", totals.refused_messages
        )
        up = GaugeMetricFamily("tidings_channel_up", "1 if receiving.", labels=["channel"])
        for name, health in self.channels.items():
            up.add_metric([name], health.ok)
        waiting = GaugeMetricFamily("tidings_queue_waiting", "Rows waiting.", labels=["queue"])
        age = GaugeMetricFamily("tidings_queue_oldest_seconds", "Longest wait.", labels=["queue"])
        for name, queue in totals.queues.items():
            waiting.add_metric([name], queue.waiting)
            age.add_metric([name], queue.oldest_seconds)
        yield from (up, waiting, age)
        for amount, meaning in SPEND.items():
            spent = CounterMetricFamily(
                f"tidings_model_{amount}", meaning, labels=["purpose", "model"]
            )
            for row in totals.spend:
                spent.add_metric([row.purpose, row.model], getattr(row, amount))
            yield spent
