"""The server's Prometheus metrics.

They are `stoker_requests_total` by `status`, `stoker_rows_total` by `outcome` (`in_domain`, `out_of_domain` or
`no_prediction`), `stoker_model_info`, `stoker_request_seconds` and `stoker_alias_up`. Each has the label `model`, and
the first three also `version`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily

from stoker.model.columns import count_outcomes
from stoker.serving.sources import ModelSource, ServedModel

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    """Labels come from the served models, never from a request, so that their number is bounded."""

    def __init__(self, sources: Mapping[str, ModelSource]) -> None:
        self._sources = sources
        self.registry = registry = CollectorRegistry()
        labels = ("model", "version")
        self._requests = Counter("stoker_requests", "Prediction requests.", (*labels, "status"), registry=registry)
        self._rows = Counter("stoker_rows", "Rows asked for, by outcome.", (*labels, "outcome"), registry=registry)
        self._seconds = Histogram(
            "stoker_request_seconds", "Time to answer.", ("model",), buckets=_SECONDS, registry=registry
        )
        registry.register(self)

    def count_request(self, served: ServedModel, status: int, seconds: float) -> None:
        self._requests.labels(served.name, served.version, status).inc()
        self._seconds.labels(served.name).observe(seconds)

    def count_rows(self, served: ServedModel, predictions: Any) -> None:
        for outcome, count in count_outcomes(served.model, predictions).items():
            if count:
                self._rows.labels(served.name, served.version, outcome).inc(count)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        serving = GaugeMetricFamily("stoker_model_info", "The version in service.", labels=("model", "version"))
        following = GaugeMetricFamily("stoker_alias_up", "Whether the alias could be followed.", labels=("model",))
        for name, source in self._sources.items():
            serving.add_metric((name, source.current.version), 1)
            if source.current.follows:
                following.add_metric((name,), not source.trouble)
        yield from (serving, following)
