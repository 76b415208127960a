"""Reads a server's metrics endpoint."""

import http.client

from prometheus_client.parser import text_string_to_metric_families


def scrape(served):
    connection = http.client.HTTPConnection(served.server.metrics_url, timeout=60)
    try:
        connection.request("GET", "/metrics")
        return list(text_string_to_metric_families(connection.getresponse().read().decode()))
    finally:
        connection.close()


def metric(served, name, **labels):
    """The value of the one sample that has this name and these labels, or None."""
    found = [
        sample.value
        for family in scrape(served)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    assert len(found) <= 1, f"{name} {labels} is ambiguous"
    return found[0] if found else None
