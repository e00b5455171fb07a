"""Real servers for tests, on loopback."""

import json
import signal
import socket
import subprocess


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Server:
    """It can be stopped and started again, at the same address and with the same cache."""

    def __init__(self, cache, address=None):
        self.address = address or free_address()
        self._cache = cache
        self.process = None

    def start(self):
        command = ["opkiln-server", "--listen", self.address, "--cache-dir", self._cache]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            assert "ready" in output.readline()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def run(self, *arguments):
        command = ["opkiln", *arguments, "--server", self.address, "--json"]
        return json.loads(subprocess.check_output(command))

    @property
    def compiles(self):
        return self.run("status")["compiles"]
