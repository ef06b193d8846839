"""Capturing a conversation from its transcript."""

import glob
import io
import re
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from vaultfs.agents.capture.transcript import detect_host, parse_records, read_dialogue
from vaultfs.agents.hook import HOSTS
from vaultfs.agents.hosts.host import get_hosts
from vaultfs.cli.command import arg, command
from vaultfs.cli.output import format_count, print_result
from vaultfs.cli.vaults import connect
from vaultfs.core.errors import InvalidInput, NotFound, TooLarge
from vaultfs.core.project import get_project_name
from vaultfs.protocol.operations.agents import Consolidate, Conversation, RawTurn

_MAX_TRANSCRIPT_BYTES = 1 << 30
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?=_|$)")


class ConsolidateReport(Struct, kw_only=True):
    path: str | None
    host: str
    session: str
    added: int  # turns
    forgotten: int  # turns
    skipped: int  # unknown records and damaged lines


@command(
    arg("file", metavar="FILE", nargs="?", help="a JSONL transcript; - for standard input"),
    arg("--session", metavar="ID", help="find the transcript by its session's id"),
    arg("--host", type=str.lower, choices=HOSTS, help="default: detected"),
    arg("--project", help="default: the project of the session's working directory"),
)
def run_consolidate(args: Namespace) -> None:
    """Capture a conversation from an agent's transcript."""
    if not args.file and not args.session:
        raise InvalidInput("name a transcript FILE, or give --session ID")
    file = Path(args.file).expanduser() if args.file else _find_transcript(args.session, args.host)
    is_piped = args.file == "-"
    records = list(parse_records(io.BytesIO(_read_transcript(None if is_piped else file))))
    host = args.host or detect_host(records)
    dialogue = read_dialogue(host, records, time.time() if is_piped else file.stat().st_mtime)
    if dialogue.skipped_count == len(records):
        raise InvalidInput(
            f"{file} has no record of {', '.join(HOSTS)}: "
            "a transcript is UTF-8, with a whole JSON record on each line"
        )
    name = file.name.partition(".")[0]
    # A forked session's transcript starts with records of its parent.
    is_own_name = any(record and record.get("sessionId") == name for record in records)
    session = args.session or (name if is_own_name else dialogue.session) or _parse_session_id(name)
    if host == "gemini":  # its records have no directory, and its file names a part of the id
        session = dialogue.session if dialogue.session and not args.file else session
        with suppress(OSError):
            dialogue.directory = (file.absolute().parent.parent / ".project_root").read_text()
    client = connect(args)
    conversation = Conversation(
        host=host,
        session=session,
        project=args.project or get_project_name(dialogue.directory or "/", client.root),
        turns=[RawTurn(*message) for message in dialogue.messages],
    )
    result = client.call(Consolidate(conversation))
    report = ConsolidateReport(
        path=result.path,
        host=host,
        session=session,
        added=result.added,
        forgotten=result.forgotten,
        skipped=dialogue.skipped_count,
    )
    print_result(args, report, _describe)


def _find_transcript(session: str, host_name: str | None) -> Path:
    files = [
        file
        for host in get_hosts().values()
        if host_name in (None, host.name) and "/" not in session
        for pattern in host.transcript_patterns
        for file in host.transcript_directory.glob(pattern.format(glob.escape(session)))
    ]
    if not files:
        raise NotFound(f"no agent has a transcript of the session {session!r}")
    return max(files, key=lambda file: file.stat().st_mtime)


def _read_transcript(file: Path | None) -> bytes:
    with file.open("rb") if file else sys.stdin.buffer as stream:
        if file and file.suffix == ".zst":  # Codex compresses older transcripts
            from compression import zstd

            try:
                data = zstd.ZstdFile(stream).read(_MAX_TRANSCRIPT_BYTES + 1)
            except (zstd.ZstdError, EOFError) as error:
                raise InvalidInput(f"{file}: {error}") from None
        else:
            data = stream.read(_MAX_TRANSCRIPT_BYTES + 1)
    if len(data) > _MAX_TRANSCRIPT_BYTES:
        raise TooLarge(f"a transcript may have at most {_MAX_TRANSCRIPT_BYTES >> 30} GiB")
    return data


def _parse_session_id(name: str) -> str:
    if name in ("", "-"):
        raise InvalidInput("the transcript names no session: give --session ID")
    return match[0] if (match := _UUID.search(name)) else name


def _describe(report: ConsolidateReport) -> Iterator[str]:
    yield (
        f"{report.path}: {format_count(report.added, 'new turn')}"
        if report.path
        else "nothing to keep"
    )
    if report.forgotten:
        yield f"left out {format_count(report.forgotten, 'forgotten turn')}"
    if report.skipped:
        yield f"skipped {format_count(report.skipped, 'unknown or damaged record')}"
