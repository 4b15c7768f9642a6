"""A plain MLLP client, and `chartsieve mllp` in a process of its own."""

import socket

from chartsieve.devkit.broker import free_port
from tests.support.worker import Worker, wait_until


def message(number, *segments, patient="12345", modes=""):
    header = f"MSH|^~\\&|LAB|GEN|AI|WARD|20260301081500||ORU^R01|m{number}|P|2.5.1{modes}"
    return "\r".join([header, f"PID|1||{patient}^^^GEN^MR", *segments, ""]).encode("latin-1")


def frame(content):
    return b"\x0b" + content + b"\x1c\r"


class Client:
    def __init__(self, port, tls=None):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="127.0.0.1")
        self._unread = b""

    def exchange(self, content):
        self.socket.sendall(frame(content))
        return self.reply()

    def reply(self):
        """The fields of each segment, by its name."""
        while b"\x1c\r" not in self._unread:
            if not (more := self.socket.recv(65536)):
                raise ConnectionResetError
            self._unread += more
        reply, _, self._unread = self._unread.partition(b"\x1c\r")
        return {segment[:3]: segment.split("|") for segment in reply[1:].decode("latin-1").split("\r")}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()


def listener(folder, *arguments, port=None, **settings):
    port = port or free_port()
    process = Worker(folder, arguments=("mllp", "--port", str(port), *map(str, arguments)), **settings)
    process.port = port
    wait_until(lambda: "Listening" in process.log or process.process.poll() is not None, "the listener")
    return process
