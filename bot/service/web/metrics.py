"""/metrics, in Prometheus's text format. No label names a user."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
        totals, queues = self.totals, self.totals.queues.items()
        yield GaugeMetricFamily("tidings_users", "Users.", totals.users)
        yield CounterMetricFamily("tidings_ticks", "Heartbeat ticks.", totals.ticks)
        yield GaugeMetricFamily(
            "tidings_failing_sources", "Sources whose last poll failed.", totals.failing_sources
        )
        yield GaugeMetricFamily(
            "tidings_refused_messages", "Messages that a platform refused.", totals.refused_messages
        )
        yield _filled(
            GaugeMetricFamily("tidings_channel_up", "1 if receiving.", labels=["channel"]),
            (([name], health.ok) for name, health in self.channels.items()),
        )
        yield _filled(
            GaugeMetricFamily("tidings_queue_waiting", "Rows waiting.", labels=["queue"]),
            (([name], queue.waiting) for name, queue in queues),
        )
        yield _filled(
            GaugeMetricFamily("tidings_queue_oldest_seconds", "Longest wait.", labels=["queue"]),
            (([name], queue.oldest_seconds) for name, queue in queues),
        )
        for amount, meaning in SPEND.items():
            yield _filled(
                CounterMetricFamily(
                    f"tidings_model_{amount}", meaning, labels=["purpose", "model"]
                ),
                (([row.purpose, row.model], getattr(row, amount)) for row in totals.spend),
            )


def _filled(
    family: GaugeMetricFamily | CounterMetricFamily, samples: Iterable[tuple[Sequence[str], float]]
) -> Metric:
    for labels, value in samples:
        family.add_metric(labels, value)
    return family
