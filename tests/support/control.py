"""A client of the control protocol that knows only docs/control-protocol.md and the field numbers."""

import os
import socket
import struct

VERSION = 1
REQUESTS = {"submit": 4, "attach": 5, "output_taken": 6, "input": 7, "signal": 8, "shutdown": 9, "rank_hello": 10,
            "logs": 11, "wait": 12, "events": 13, "find": 14}
REPLIES = {1: "refusal", 3: "accepted", 4: "output", 5: "event", 6: "input_taken", 7: "finished", 10: "done"}


class Fixed(int):
    """A fixed64."""


def varint(number):
    return bytes([number & 0x7f | 0x80]) + varint(number >> 7) if number > 0x7f else bytes([number])


def encode(fields):
    """`fields` maps numbers to integers, text, bytes, messages like itself, or lists of those."""
    parts = []
    for number, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, Fixed):
                parts.append(varint(number << 3 | 1) + struct.pack("<Q", value))
            elif isinstance(value, int):
                parts.append(varint(number << 3) + varint(value))
            else:
                data = encode(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
                parts.append(varint(number << 3 | 2) + varint(len(data)) + data)
    return b"".join(parts)


def decode(data):
    fields, at = {}, 0

    def take_varint():
        nonlocal at
        number = shift = 0
        while True:
            number |= (data[at] & 0x7f) << shift
            at, shift = at + 1, shift + 7
            if data[at - 1] < 0x80:
                return number

    while at < len(data):
        tag = take_varint()
        if tag & 7 == 0:
            fields[tag >> 3] = take_varint()
            continue
        size = 8 if tag & 7 == 1 else take_varint()
        value, at = data[at:at + size], at + size
        fields[tag >> 3] = int.from_bytes(value, "little") if tag & 7 == 1 else value
    return fields


def frame(fields):
    data = encode(fields)
    return struct.pack("<I", len(data)) + data


def request(kind, body, version=VERSION):
    return frame({1: version, REQUESTS[kind]: body})


class Refused(Exception):
    pass


class Client:
    def __init__(self, path, uid=None):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        own = os.geteuid()
        os.seteuid(own if uid is None else uid)
        try:
            self.socket.connect(str(path).replace("@", "\0", 1) if str(path).startswith("@") else str(path))
        finally:
            os.seteuid(own)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *problem):
        self.file.close()
        self.socket.close()

    def send(self, kind, body):
        try:
            self.socket.sendall(request(kind, body))
        except (BrokenPipeError, ConnectionResetError):
            pass  # the refusal that came before the end is still there to read

    def receive_fields(self):
        """None at the end of the connection."""
        try:
            header = self.file.read(4)
        except ConnectionResetError:
            return None
        return decode(self.file.read(struct.unpack("<I", header)[0])) if header else None

    def receive(self):
        [(number, body)] = self.receive_fields().items()
        if REPLIES[number] == "refusal":
            raise Refused(decode(body)[1].decode())
        return REPLIES[number], decode(body)

    def ask(self, kind, body, until):
        """The replies, through the first one of the kind `until`."""
        self.send(kind, body)
        replies = [self.receive()]
        while replies[-1][0] != until:
            replies.append(self.receive())
        return replies

    def wait(self, job):
        return self.ask("wait", {1: Fixed(job)}, "finished")[-1][1].get(1, 0)

    def logs(self, job, follow=False):
        """The output, with each event as a line in brackets."""
        replies = self.ask("logs", {1: Fixed(job), 2: int(follow)}, "finished" if follow else "done")
        return b"".join(body[6] if kind == "output" else b"[%s]\n" % body[1]
                        for kind, body in replies if kind in ("output", "event")).decode()

    def events(self, job=0):
        """Pairs of the time and the text."""
        return [(body[3], body[1].decode()) for _, body in self.ask("events", {1: Fixed(job)}, "done")[:-1]]

    def signal(self, job, number, rank=None):
        self.ask("signal", {1: Fixed(job), 2: int(number), **({} if rank is None else {4: rank})}, "done")

    def cancel(self, job):
        self.ask("signal", {1: Fixed(job), 2: 9, 3: 1}, "done")
        return self.wait(job)

    def has(self, job):
        try:
            return bool(self.ask("find", {1: Fixed(job)}, "done"))
        except Refused as refusal:
            assert "there is no job" in str(refusal)
            return False
