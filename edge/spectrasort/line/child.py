"""Starting actuation and inspection, each as a fresh interpreter."""

import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable

from spectrasort.errors import SpectrasortError
from spectrasort.line.channel import Channel, socket_pair
from spectrasort.line.config import Config
from spectrasort.line.messages import Failed
from spectrasort.line.vitals import Vitals, attach_vitals

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Child:
    """The supervisor's handle on a process. `peer` is its end of the socket between the two children."""

    def __init__(self, name: str, config: Config, vitals: int, peer: socket.socket) -> None:
        ours, theirs = socket_pair()
        descriptors = [vitals, theirs.fileno(), peer.fileno()]
        with theirs:
            # In a session of its own, so that Ctrl-Z at a terminal cannot freeze all three at once.
            self.process = subprocess.Popen(
                [sys.executable, "-m", f"spectrasort.line.{name}", *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                bufsize=0,
                pass_fds=descriptors,
                cwd="/",
                env=os.environ | ONE_THREAD,
                start_new_session=True,
            )
        self.channel, self.started_ns = Channel(ours), time.monotonic_ns()
        assert self.process.stdin
        with self.process.stdin as stream:
            stream.write(pickle.dumps(config))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def run_child(main: Callable[[Config, Vitals, Channel, Channel], None]) -> None:
    """The other side of `Child`: calls `main(config, vitals, supervisor, peer)`."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # it ends with the supervisor, once the items in flight are sorted
    logging.basicConfig(format="%(message)s")
    vitals, supervisor, peer = map(int, sys.argv[1:])
    config, channel = pickle.load(sys.stdin.buffer), Channel(socket.socket(fileno=supervisor))
    os.chdir(config.state)  # lgpio makes its pipes in the working directory
    try:
        main(config, attach_vitals(vitals), channel, Channel(socket.socket(fileno=peer), backlog=100))
    except SpectrasortError as error:
        channel.send(Failed(error))
        sys.exit(error.exit_status)
