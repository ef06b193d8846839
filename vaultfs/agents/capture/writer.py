"""Cleans captured turns and inserts them into the session note, preserving its other content."""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

import trio

from vaultfs.agents.capture.session_note import (
    SESSIONS_DIRECTORY,
    Turn,
    index_turns,
    iter_turn_spans,
    parse_turns,
    render_turn,
)
from vaultfs.core.caller import Caller
from vaultfs.forget.matching import split_lines
from vaultfs.forget.tombstones import TombstoneService
from vaultfs.notes.naming import make_file_name
from vaultfs.notes.note_editor import NoteEditError, render_note, set_properties
from vaultfs.protocol.operations.agents import Consolidated, Conversation, RawTurn
from vaultfs.redact.redactor import Redactor, Secret
from vaultfs.secrets.names import hide_names
from vaultfs.store.vault import Vault

_NO_PROJECT = "no project"

# Takes a text and its Unix time. Returns the text without its forgotten lines, or None if no line
# remains.
ForgottenFilter = Callable[[str, float], str | None]

_MAX_MESSAGE_CHARS = 100_000
_MAX_CALL_CHARS = 500
_MAX_OUTPUT_CHARS = 1200
_ESCAPE_OR_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_PLACEHOLDER_CHARACTERS = string.ascii_letters + string.digits + "_-"


class SessionWriter:
    """Reads and updates the note of one conversation."""

    def __init__(
        self, vault: Vault, tombstones: TombstoneService, caller: Caller, conversation: Conversation
    ) -> None:
        self._vault = vault
        self._tombstones = tombstones
        self._caller = caller
        self._conversation = conversation
        self._directory = make_file_name(vault, conversation.project or _NO_PROJECT)
        self.path = self._find_path()
        caller.check_change(self.path)

    def read(self) -> bytes:
        try:
            return self._vault.store.read_raw(self.path)
        except FileNotFoundError:
            return b""

    async def add(self, new: Mapping[str, RawTurn], order: Sequence[str]) -> Consolidated:
        """Writes the `new` turns.

        `order` lists their keys together with those of adjacent turns.
        """
        vault = self._vault
        cleaner = _TurnCleaner(vault.store.redactor, self.path, self._load_forgotten_filter())
        turns = await trio.to_thread.run_sync(cleaner.clean, new)
        if turns and vault.config.redaction.detect_names:
            rendered = b"".join(map(render_turn, turns))
            turns = parse_turns(await hide_names(vault, self.path, rendered))
        # No await from here on, so no edit or `forget` can run between the read and the write.
        # Reload, because a `forget` may have matched the redacted form.
        admit = self._load_forgotten_filter()
        kept = {
            turn.key: turn._replace(text=text)
            for turn in turns
            if (text := admit(turn.text, turn.time.timestamp()))
        }
        data = self.read()
        if kept:
            earliest = min(turn.time for turn in kept.values())
            data = _merge_turns(
                _backdate_note(data, earliest) or self._render_header(earliest), kept, order
            )
            written = "\n".join(turn.text for turn in kept.values()).encode()
            vault.store.sealed.seal(_filter_secrets(written, cleaner.secrets))
            vault.store.write(self.path, data, caller=self._caller)
        return Consolidated(self.path if data else None, len(kept), len(new) - len(kept))

    def _load_forgotten_filter(self) -> ForgottenFilter:
        forgotten = self._tombstones.get_filter()
        project, session = self._conversation.project, self._conversation.session
        return lambda text, time: forgotten.filter_turn(
            project=project, session=session, time=time, text=text
        )

    def _find_path(self) -> str:
        """Returns the note's path. A session keeps its note if its project changes."""
        store, name = self._vault.store, make_file_name(self._vault, self._conversation.session)
        path = f"{SESSIONS_DIRECTORY}/{self._directory}/{name}.md"
        if not store.exists(path):
            with suppress(FileNotFoundError):
                others = (
                    f"{SESSIONS_DIRECTORY}/{child}/{name}.md"
                    for child, _ in store.directory.scan(SESSIONS_DIRECTORY)
                )
                return next(filter(store.exists, others), path)
        return path

    def _render_header(self, time: datetime) -> bytes:
        conversation = self._conversation
        created = _to_property_time(time)
        properties = {
            "type": "session",
            "project": conversation.project,
            "session": conversation.session,
            "host": conversation.host,
            "created": created,
        }
        host = make_file_name(self._vault, conversation.host).title()
        title = f"# {host} in {self._directory}, {created:%Y-%m-%d %H:%M}"
        return render_note({name: value for name, value in properties.items() if value}, title)


def _to_property_time(time: datetime) -> datetime:
    return time.replace(tzinfo=None, microsecond=0)


def _backdate_note(data: bytes, time: datetime) -> bytes:
    """Moves the `created` property back to `time` if that precedes the first turn.

    `forget` requires `created` to be no later than the first turn.
    """
    first = next(iter_turn_spans(data), None)
    if first and time < first[0].time:
        with suppress(NoteEditError):
            return set_properties(data, {"created": _to_property_time(time)})
    return data


def _merge_turns(data: bytes, new: Mapping[str, Turn], order: Sequence[str]) -> bytes:
    """Inserts each `new` turn before its first existing successor in `order`, or appends it."""
    existing = index_turns(data)
    pieces: list[bytes] = []
    pending: list[bytes] = []
    copied = 0
    for key in dict.fromkeys(order):
        if key in existing and pending and (position := existing[key][1]) >= copied:
            pieces += [data[copied:position], b"".join(pending)[1:], b"\n"]
            pending, copied = [], position
        elif key in new and key not in existing:
            pending.append(render_turn(new[key]))
    rest = data[copied:]
    return b"".join([*pieces, rest, b"" if rest.endswith(b"\n") else b"\n", *pending])


class _TurnCleaner:
    """Strips control characters, redacts, removes forgotten lines and then truncates turns.

    It does no file I/O, so it may run on any thread.
    """

    def __init__(self, redactor: Redactor, path: str, admit: ForgottenFilter) -> None:
        self._redactor = redactor
        self._path = path
        self._admit = admit
        self.secrets: list[Secret] = []  # only those whose placeholders remain after truncation

    def clean(self, raw_turns: Mapping[str, RawTurn]) -> list[Turn]:
        turns = []
        for key, turn in raw_turns.items():
            limit = _MAX_CALL_CHARS if turn.role == "tool" else _MAX_MESSAGE_CHARS
            if text := self._clean_text(turn.text, turn.time, limit):
                if turn.output:
                    text += f"\n\n{self._clean_text(turn.output, turn.time, _MAX_OUTPUT_CHARS)}"
                time = datetime.fromtimestamp(turn.time).astimezone()
                turns.append(Turn(key, turn.role, text.rstrip(), time))
        return turns

    def _clean_text(self, text: str, time: float, limit: int) -> str:
        # Strip escapes first: one inside a secret would hide it from the redactor.
        data = _ESCAPE_OR_CONTROL.sub("", text).encode(errors="replace")
        raw = data.decode()
        if not (admitted := self._admit(raw, time)):
            return ""
        # Redact before dropping lines: a forgotten line may be the label of a secret on the next.
        redaction = self._redactor.redact(data, self._path)
        text = redaction.data.decode(errors="replace")
        if admitted != raw:
            kept_lines = set(split_lines(admitted))
            pairs = zip(split_lines(raw), split_lines(text), strict=False)
            text = "".join(redacted for line, redacted in pairs if line in kept_lines)
        text = _truncate_middle(text.strip(), limit)
        self.secrets += _filter_secrets(text.encode(), redaction.secrets)
        return text


def _filter_secrets(data: bytes, secrets: list[Secret]) -> list[Secret]:
    """Returns the `secrets` whose placeholders occur in `data`."""
    return [secret for secret in secrets if secret.placeholder.splitlines()[0] in data]


def _truncate_middle(text: str, limit: int) -> str:
    """Removes the middle of `text` without splitting a word or placeholder.

    The end is kept because error messages usually come last.
    """
    if len(text) <= limit:
        return text
    head = text[: limit * 2 // 3].rstrip(_PLACEHOLDER_CHARACTERS).rstrip()
    tail = text[-limit // 3 :].lstrip(_PLACEHOLDER_CHARACTERS).lstrip()
    return f"{head}\n[… cut …]\n{tail}".strip()
