"""Accumulates the turns that a host's parser finds in its records."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, NamedTuple

Record = dict[str, Any]

CONTEXT_TAG = "vaultfs-memory"
_CONTEXT_DELIMITERS = (
    (f"<{CONTEXT_TAG}>", f"</{CONTEXT_TAG}>"),
    (f"&lt;{CONTEXT_TAG}&gt;", f"&lt;/{CONTEXT_TAG}&gt;"),  # as Qwen Code adds it to a result
    ("<hook_context>", "</hook_context>"),
    ("<system-reminder>", "</system-reminder>"),
    ("<qwen:user-prompt-submit-context>", "</qwen:user-prompt-submit-context>"),
)
# Kept at each end of a tool's text. Far more than a note keeps, so that the redactor sees complete
# secrets.
_END_CHARS = 1 << 15
_OWN_TOOL = r"vaultfs|^(?:memory_(?:recall|read|expand|store|update)|forget_\w+|knowledge_search)$"
_OWN_COMMAND = r"\bvaultfs +(?:--\S+ +(?:\S+ +)?)?(recall|search|show|expand|reveal|forget)\b"


class TranscriptMessage(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str
    time: float
    output: str = ""


class Dialogue:
    """The messages and session metadata parsed from a transcript so far."""

    def __init__(self, time: float) -> None:
        self.messages: list[TranscriptMessage] = []
        self.time = time  # of the current record, or else of the last one with a timestamp
        self.session: str | None = None
        self.directory: str | None = None
        self.is_delegated = False  # the prompts come from another agent instead of the user
        self.skipped_count = 0
        # Maps each pending call's id to its index in `messages`, or to None to discard its output.
        self._calls: dict[str | None, int | None] = {}
        self._registered_ids: set[str] = set()

    def set_time(self, timestamp: object) -> None:
        try:
            time = datetime.fromisoformat(str(timestamp)).timestamp()
        except ValueError, OverflowError:
            return
        if 0 <= time < 2**32:
            self.time = time

    def set_session(self, session: object, directory: object) -> None:
        if isinstance(session, str):
            self.session = self.session or session
        if isinstance(directory, str):
            self.directory = self.directory or directory

    def add_prompt(self, text: str) -> None:
        self._add_message("user", text, "Prompt to a subagent")

    def discard_last_prompt(self) -> None:
        """Removes the last message if it is a prompt."""
        if self.messages and self.messages[-1].role == "user":
            self.messages.pop()

    def register_id(self, record_id: str) -> bool:
        """Returns False if `record_id` was registered before."""
        is_new = record_id not in self._registered_ids
        self._registered_ids.add(record_id)
        return is_new

    def add_reply(self, text: str) -> None:
        self._add_message("assistant", text, "Reply of a subagent")

    def add_tool_call(self, call_id: str | None, name: object, arguments: object) -> None:
        """Adds a tool call.

        For vaultfs's own tools only the name is kept, because a copy of the arguments or output
        would remain after the quoted note is forgotten.
        """
        text = f"{name}\n{_format_value(arguments)}".strip()
        command = re.search(_OWN_COMMAND, text) if "vaultfs " in text else None
        if command or re.search(_OWN_TOOL, str(name)):
            text = f"vaultfs {command[1]}" if command else str(name)
            self._calls[call_id] = None
        else:
            self._calls[call_id] = len(self.messages)
        self.messages.append(TranscriptMessage("tool", _keep_ends(text), self.time))

    def add_tool_result(self, call_id: str | None, output: object) -> None:
        text = _keep_ends(_strip_context(extract_text(output)))
        if call_id not in self._calls:
            self.messages.append(
                TranscriptMessage("tool", "Output of an earlier call", self.time, text)
            )
        elif (index := self._calls.pop(call_id)) is not None:
            self.messages[index] = self.messages[index]._replace(output=text)

    def _add_message(self, role: Literal["user", "assistant"], text: str, label: str) -> None:
        if not (text := _strip_context(text)):
            return
        if self.is_delegated:
            self.messages.append(
                TranscriptMessage("tool", _keep_ends(f"{label}\n{text}"), self.time)
            )
        else:
            self.messages.append(TranscriptMessage(role, text, self.time))


def iter_texts(content: object) -> Iterator[str]:
    """Yields the text of a string, a block or a list of blocks, skipping images and reasoning."""
    for block in content if isinstance(content, list) else [content]:
        text = block.get("text") if isinstance(block, dict) and not block.get("thought") else block
        if isinstance(text, str):
            yield text


def extract_text(content: object) -> str:
    if isinstance(content, dict) and "text" not in content:
        return _format_value(content)
    return "\n".join(iter_texts(content))


def _strip_context(text: str) -> str:
    """Removes the context that vaultfs or the host injected into `text`."""
    for opening, closing in _CONTEXT_DELIMITERS:
        if closing in text:
            *closed, rest = text.split(closing)
            text = "".join(part.partition(opening)[0] for part in closed) + rest
    return text.strip()


def extract_tag(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()


def _format_value(value: object) -> str:
    """Formats a JSON value.

    Strings are not escaped, so that the redactor detects secrets in them.
    """
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_format_value(item)}" for name, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_format_value, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _keep_ends(text: str) -> str:
    return text if len(text) <= 2 * _END_CHARS else f"{text[:_END_CHARS]}\n\n{text[-_END_CHARS:]}"
