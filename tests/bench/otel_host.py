"""Run in new network and mount namespaces: starts OpenTelemetry's profiler and takes its reports.

Arguments: a folder for the reports, then the profiler's command. Prints the profiler's PID.
"""

import importlib
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SERVICE = "opentelemetry.proto.collector.profiles.v1development.ProfilesService"


def main(folder: str, *command: str) -> int:
    grpc, numbers = importlib.import_module("grpc"), itertools.count()

    def export(request: bytes, context: object) -> bytes:
        partial = Path(folder, "partial")
        partial.write_bytes(request)
        partial.rename(Path(folder, f"{next(numbers):04}.otlp"))
        return b""

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if not Path("/sys/kernel/tracing/events").exists():
        subprocess.run(["mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing"], check=True)
    methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
    server = grpc.server(
        ThreadPoolExecutor(1),
        [grpc.method_handlers_generic_handler(SERVICE, methods)],
        options=[("grpc.max_receive_message_length", -1)],
    )
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    profiler = subprocess.Popen([*command, "-collection-agent", address, "-disable-tls"])
    print(profiler.pid, flush=True)
    return profiler.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
