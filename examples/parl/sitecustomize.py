"""Two changes to PARL, for every process that has this folder in PYTHONPATH."""

import importlib
import sys
import threading
from typing import Any

# PARL, and the web server of its logs, learn their address by asking for a route to the outside.
PROBES = [
    ("parl.utils", "get_ip_address"),
    ("parl.utils.machine_info", "get_ip_address"),
    ("werkzeug.serving", "get_interface_ip"),
]


def serve_heartbeats_in_a_thread(self: Any) -> None:
    """PARL forks after it makes this server. With a current gRPC the child then never answers, and
    each actor gives up after 20 seconds."""
    self.grpc_server.start()
    thread = threading.Thread(target=self.heartbeat_server.timeout_time_mp, daemon=True)
    thread.start()
    self.join = thread.join


class Patcher:
    """Finds no module. It acts at the points of `import parl` where its targets exist."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "parl.remote":
            for module, probe in PROBES:
                setattr(importlib.import_module(module), probe, lambda *_: "127.0.0.1")
        elif name == "parl.remote.client":
            server = sys.modules["parl.remote.grpc_heartbeat"].HeartbeatServerProcess
            server.start = serve_heartbeats_in_a_thread


sys.meta_path.insert(0, Patcher())
