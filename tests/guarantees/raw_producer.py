"""Writes one record in Kafka's own protocol, since the client cannot send a header's name that is not UTF-8."""

import socket
import struct
import time


def produce(bootstrap, topic, partition, key, value, headers):
    """To a cluster of one broker. Names and values are bytes."""
    fields = b"\0\0\0" + _sized(key) + _sized(value) + _varint(len(headers))
    record = _sized(fields + b"".join(_sized(name) + _sized(text) for name, text in headers))
    now = time.time_ns() // 10**6
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, -1, -1, -1, 1) + record
    batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, _crc32c(checked)) + checked
    name = struct.pack(">h", len(topic)) + topic.encode()
    # Produce, version 3, with no client id and no transaction; acks=all.
    request = struct.pack(">hhihhhii", 0, 3, 1, -1, -1, -1, 30_000, 1) + name
    request += struct.pack(">iii", 1, partition, len(batch)) + batch
    host, port = bootstrap.split(":")
    with socket.create_connection((host, int(port)), 60) as connection, connection.makefile("rb") as answers:
        connection.sendall(struct.pack(">i", len(request)) + request)
        answer = answers.read(int.from_bytes(answers.read(4)))
    [error] = struct.unpack_from(">h", answer, 16 + len(name))
    assert error == 0


def _varint(number):
    rest, data = (number << 1) ^ (number >> 63), b""
    while rest > 127:
        data, rest = data + bytes([rest & 127 | 128]), rest >> 7
    return data + bytes([rest])


def _sized(data):
    return _varint(-1) if data is None else _varint(len(data)) + data


def _crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF
