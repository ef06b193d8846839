"""Parses a host's JSONL transcript. The hook imports this, so it uses only the standard library."""

import json
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Protocol, cast

from vaultfs.agents.capture.formats.dialogue import Dialogue, Record

_DECODER = json.JSONDecoder(strict=False)
_RECORD_START = re.compile(r"[^\s\ufeff\0,\[\]]")  # also skips the punctuation of a JSON array


class TranscriptFormat(Protocol):
    """The interface that each module in `formats` implements."""

    def read_record(self, record: Record, dialogue: Dialogue) -> bool:
        """Adds the turns in `record` to `dialogue`. Returns False for an unknown record type."""

    def extract_typed_text(self, text: str) -> str:
        """Returns the part of the prompt `text` that the user typed."""


def load_format(host: str) -> TranscriptFormat:
    return cast(TranscriptFormat, import_module(f"vaultfs.agents.capture.formats.{host}"))


def parse_records(lines: Iterable[bytes]) -> Iterator[Record | None]:
    """Yields each record, or None for a corrupt line. A line may contain several records."""
    for line in lines:
        text, position = line.decode(errors="replace"), 0
        while start := _RECORD_START.search(text, position):
            try:
                record, position = _DECODER.raw_decode(text, start.start())
            except ValueError, RecursionError:
                record = None
            yield record if isinstance(record, dict) else None
            if not isinstance(record, dict):
                break


def read_dialogue(host: str, records: Iterable[Record | None], time: float) -> Dialogue:
    """Parses `records`. Turns before the first timestamp get the Unix time `time`."""
    dialogue, read_record = Dialogue(time), load_format(host).read_record
    for record in records:
        try:
            if record:
                dialogue.set_time(record.get("timestamp") or record.get("created_at"))
            is_known = record is not None and read_record(record, dialogue)
        except LookupError, TypeError, AttributeError, RecursionError:
            is_known = False  # hosts change their record formats without notice
        dialogue.skipped_count += not is_known
    return dialogue


def detect_host(records: Iterable[Record | None]) -> str:
    host = "codex"  # the default, because early Codex records have no identifying field
    for record in filter(None, records):
        if "payload" in record:
            return "codex"
        if "data" in record and "parentId" in record:
            return "copilot"
        if "projectHash" in record:
            return "gemini"
        if "sessionId" in record:
            host, message = "claude", record.get("message")
            if isinstance(message, dict) or "systemPayload" in record:
                return "claude" if isinstance(message, dict) and "content" in message else "qwen"
    return host
