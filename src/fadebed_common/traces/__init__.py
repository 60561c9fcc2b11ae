"""Measured links, read from the files that drive-test tools and trace collections hold."""

from fadebed_common.scenario.traces import TraceOptions
from fadebed_common.traces.bare import read_mahimahi, read_seconds_mbps
from fadebed_common.traces.named import read_named
from fadebed_common.traces.trace import Trace

__all__ = ["Trace", "read_trace"]

READERS = {"table": read_named, "mahimahi": read_mahimahi, "seconds_mbps": read_seconds_mbps}


def read_trace(path: str, options: TraceOptions) -> Trace:
    """Raises InputError, naming the file, the row and the cause."""
    return READERS[options.format](path, options)
