"""A real Valkey, workers, and a proxy that can be cut. All on loopback."""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading
from pathlib import Path

from servers import eventually, free_address


class Valkey:
    """It keeps nothing on disk, so a restart empties it."""

    def __init__(self):
        self.address = free_address()
        self.port = self.address.split(":")[1]
        self.url = f"valkey://{self.address}"
        self.process = None

    def start(self, *flags):
        command = [
            "valkey-server",
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
            *flags,
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        eventually(self._listens)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, *words):
        return subprocess.check_output(["valkey-cli", "-p", self.port, *words]).decode().strip()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.port))) == 0


class Worker:
    def __init__(self, url, *flags, program=("opkiln-worker",)):
        self.process = subprocess.Popen([*program, "--queue", url, *flags])

    def compiler_pid(self):
        pid = self.process.pid
        return int(eventually(Path(f"/proc/{pid}/task/{pid}/children").read_text))

    def kill(self):
        self.process.kill()
        self.process.wait()


class Proxy(socketserver.ThreadingTCPServer):
    """Forwards to Valkey, or to a server. While `is_cut`, bytes vanish and neither side is told."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"valkey://{self.address}"
        self.is_cut = False
        self._port = int(target.address.rpartition(":")[2])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, _address):
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._port)) as far,
        ):
            other = {request: far, far: request}
            is_broken = False
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                is_broken |= self.is_cut
                if not is_broken:
                    other[source].sendall(data)

    def kill(self):
        self.shutdown()
        self.server_close()
