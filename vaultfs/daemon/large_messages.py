"""Worker jobs for the JSON of large requests and replies. A worker need not import `dispatch`."""

import json
from typing import Any

from vaultfs.protocol import transport


def parse_json(_: object, line: bytes) -> dict[str, Any] | None:
    value = json.loads(line)
    return value if isinstance(value, dict) else None


def encode_json(_: object, message: object) -> bytes:
    return transport.encode(message)
