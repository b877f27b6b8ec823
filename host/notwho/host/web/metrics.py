"""Prometheus metrics, read from the host's plain counters only when they are asked for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from ..events import UNKNOWN

if TYPE_CHECKING:
    from ..service.loop import Host


class _HostCollector(Collector):
    def __init__(self, host: "Host") -> None:
        self._host = host

    def collect(self) -> Iterator[Metric]:
        host = self._host
        frames = CounterMetricFamily("notwho_frames", "Frames, by outcome", labels=["outcome"])
        for outcome, count in host.counts.items():
            frames.add_metric([outcome], count)
        yield frames
        yield CounterMetricFamily(
            "notwho_rows_dropped", "Rows that could not be stored", host.writer.rows_dropped
        )
        yield GaugeMetricFamily(
            "notwho_storage_ok", "1 while every database takes rows", not host.writer.problems
        )
        if host.publisher:
            yield GaugeMetricFamily(
                "notwho_mqtt_connected", "1 while the broker is there", host.publisher.connected
            )
        ports = GaugeMetricFamily("notwho_serial_open", "1 while it is open", labels=["port"])
        for port in host.serial_ports:
            ports.add_metric([port.name], port.problem is None)
        yield ports
        yield from self._sites()

    def _sites(self) -> Iterator[Metric]:
        labels = ["site", "name"]
        detections = CounterMetricFamily("notwho_detections", "Windows decided", labels=labels)
        alarms = CounterMetricFamily("notwho_alarms", "Alarms, each counted once", labels=labels)
        known = GaugeMetricFamily("notwho_site_known", "0 while unknown", labels=labels)
        online = GaugeMetricFamily("notwho_node_online", "0 while silent", labels=[*labels, "node"])
        for site in self._host.sites.values():
            names = [site.id, site.name]
            detections.add_metric(names, site.detection_count)
            alarms.add_metric(names, site.alarms.count)
            known.add_metric(names, site.state.value != UNKNOWN)
            for node in site.roster.describe():
                online.add_metric([*names, node["name"]], node["status"] == "online")
        yield from (detections, alarms, known, online)


def registry(host: "Host") -> CollectorRegistry:
    metrics = CollectorRegistry()
    metrics.register(_HostCollector(host))
    ProcessCollector(registry=metrics)
    return metrics
