import os
import subprocess
import sys
from pathlib import Path

import pytest

from index import MosError, limits
from index.media import processes, watchdog
from index.media.pictures import MediaError
from index.media.recordings import read_frames
from tests import faults
from tests.footage import numbered_frames, write_recording


def test_a_process_is_used_again_even_after_an_error():
    first = processes.call(os.getpid)
    with pytest.raises(MediaError, match=r"^its decoder failed \(OverflowError: too large\)$"):
        processes.call(faults.fail, "raise")
    assert processes.call(os.getpid) == first != os.getpid()


def test_a_decoder_that_stalls_is_ended(monkeypatch):
    processes.call(faults.fail, None)  # imports the module
    monkeypatch.setattr(limits, "DECODER_PATIENCE_S", 0.2)
    with pytest.raises(MediaError, match=r"its decoder hung for 0\.2 s"):
        list(processes.stream(faults.stall))


def test_packets_that_are_passed_over_count_as_progress(tmp_path, monkeypatch):
    path, restarts = write_recording(tmp_path / "a.h264", numbered_frames(30)), []
    monkeypatch.setattr(watchdog.faulthandler, "dump_traceback_later", lambda *a, **k: restarts.append(a))
    with watchdog.watching(0):
        assert len(list(read_frames(path, 0.1))) == 1
    assert len(restarts) > 30


def test_a_stream_that_is_left_ends_its_process():
    items = processes.stream(faults.stall)
    pid = next(items)
    items.close()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_process_that_died_while_free_is_no_files_fault():
    pid = processes.call(os.getpid)
    os.kill(pid, 9)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert processes.call(os.getpid) != pid


def test_a_process_that_cannot_start_is_no_files_fault(monkeypatch):
    monkeypatch.setattr(processes, "_free", {os.getpid(): []})
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(MosError, match="did not start") as caught:
        processes.call(os.getpid)
    assert not isinstance(caught.value, MediaError)


def test_a_stalled_decoder_ends_with_a_script_that_is_killed(tmp_path):
    """The script has no `__main__` guard. The decoder inherits a pipe, which closes only when it has ended."""
    (tmp_path / "script.py").write_text("""if True:
        import functools, os, subprocess, sys
        from index import limits
        from index.media import processes
        from tests import faults
        limits.DECODER_PATIENCE_S = 10**6
        subprocess.Popen = functools.partial(subprocess.Popen, pass_fds=[int(sys.argv[1])])
        items = processes.stream(faults.stall)
        print(next(items), flush=True)
        faults.fail("kill")
    """)
    reading, writing = os.pipe()
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, tmp_path / "script.py", str(writing)]
    done = subprocess.run(command, env=environment, pass_fds=[writing], stdout=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, len(done.stdout.split())) == (-9, 1)
    with os.fdopen(reading) as pipe:
        assert pipe.read() == ""
