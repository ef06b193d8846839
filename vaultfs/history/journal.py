"""The changes that are not in the database yet. A save only appends to this file."""

import os
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

_HEADER = struct.Struct("<II")  # the length and CRC-32 of an event
_ENCODER = msgspec.msgpack.Encoder()

# "baseline" is a write that has no known previous state, such as a file's first scan.
# "content" supplies the data of a version that was recorded without it before the event's time.
# "move_directory" stands for a "move" of each recorded file below `source`.
type EventKind = Literal["baseline", "write", "move", "move_directory", "delete", "content"]


class Event(Struct, kw_only=True, omit_defaults=True):
    """One change of one file. Its field names are a stored format."""

    kind: EventKind
    path: bytes
    time: float
    writer: str
    sequence: int = 0
    source: bytes = b""  # of a move
    signature: int = 0
    size: int = 0
    mode: int = 0
    data: bytes | None = None  # redacted; None if the content is not kept
    append_offset: int = 0  # if not 0, `data` is only the text that was appended at this offset
    extends_previous: bool = False  # whether `data` starts with the previous version
    is_previous_deferred: bool = False  # whether a "content" event for that version follows
    is_binary: bool = False
    ciphertexts: dict[str, bytes] = {}  # the sealed values that masking `data` replaced
    coalesce_seconds: float = 0  # the writer's previous save coalesces if it is this recent


class Journal:
    """Appends survive a killed daemon. They are not synced, so power loss can drop the last."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._size = 0

    def close(self) -> None:
        os.close(self.descriptor)

    def load_events(self) -> list[Event]:
        """Returns the complete events. The next append overwrites an incomplete one."""
        data, events = memoryview(self.path.read_bytes()), []
        with suppress(struct.error, msgspec.DecodeError):
            while True:
                length, crc = _HEADER.unpack_from(data, self._size)
                start = self._size + _HEADER.size
                if zlib.crc32(body := data[start : start + length]) != crc:
                    break
                events.append(msgspec.msgpack.decode(body, type=Event))
                self._size = start + length
        os.ftruncate(self.descriptor, self._size)
        return events

    def append(self, event: Event) -> None:
        body = _ENCODER.encode(event)
        record = memoryview(_HEADER.pack(len(body), zlib.crc32(body)) + body)
        written = 0
        while written < len(record):
            written += os.pwrite(self.descriptor, record[written:], self._size + written)
        self._size += written

    def clear(self) -> None:
        os.ftruncate(self.descriptor, 0)
        self._size = 0
