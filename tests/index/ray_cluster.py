"""A real Ray cluster that stays on loopback, and a worker that waits to be killed."""

import os
import pickle
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from index.cluster import _Actor
from tests.ports import free_port

ON_LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: otherwise Ray turns 127.0.0.1 into the outward address
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # otherwise the head reports that reports are off
}
OPTIONS = (
    "--head --block --node-ip-address 127.0.0.1 --num-cpus 2 --num-gpus 0 --object-store-memory 100000000 "
    "--include-dashboard false --include-log-monitor false --no-monitor --disable-usage-stats "
    "--dashboard-agent-listen-port 0 --min-worker-port 0 --max-worker-port 0"
)


@contextmanager
def running():
    """Gives its address, and the file that a `Stalling` worker writes its process's id to."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:  # pytest's paths are too long for sockets
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")  # otherwise the head asks which cloud it is in
        port = free_port()
        command = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", *OPTIONS.split()]
        with subprocess.Popen(
            [*command, "--port", str(port), "--temp-dir", home],
            env=os.environ | ON_LOOPBACK | {"HOME": home, "PYTHONPATH": str(Path(__file__).parents[2])},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as head:
            try:
                said = ""
                while "Ray runtime started" not in said:
                    line = head.stdout.readline()
                    assert line, said
                    said += line
                yield f"127.0.0.1:{port}", Path(home, "stalled")
            finally:
                head.terminate()  # `ray stop` would end every cluster on the machine
                with suppress(subprocess.TimeoutExpired):
                    head.wait(10)
                with suppress(ProcessLookupError):
                    os.killpg(head.pid, signal.SIGKILL)


class Stalling(_Actor):
    """The first worker to have sent a stretch of a recording in `yard` goes no further."""

    def __call__(self, batch):
        for row in super().__call__(batch):
            parcel, note = pickle.loads(row["answer"][0]), Path.home() / "stalled"
            stalls = parcel.reports[0].job.file.path.startswith("yard") and not note.exists()
            if stalls:
                note.write_text(str(os.getpid()))
            yield row
            if stalls:
                threading.Event().wait()
