"""The `forget` command, which prints a preview or confirms its plan."""

import json
import os
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence

import msgspec

from vaultfs.cli.command import arg, command, resolve_argument_path
from vaultfs.cli.input import read_bytes, read_text_argument
from vaultfs.cli.output import format_count, print_result
from vaultfs.cli.vaults import connect
from vaultfs.core.errors import InvalidInput
from vaultfs.protocol.operations.forget import (
    ConfirmForget,
    Intent,
    KeptFile,
    Outcome,
    PlannedChange,
    Preview,
    PreviewForget,
)

_HEADINGS = {
    "erase": "Erased",
    "rewrite": "Rewritten",
    "withhold": "Reduced to the title until rebuilt from the remaining sources",
    "demote": "Demoted",
}


@command(
    arg("--text", action="append", help="literal text, in any letter case; - reads standard input"),
    arg(
        "--note",
        type=resolve_argument_path,
        action="append",
        help="a path, title or id; may be repeated",
    ),
    arg("--project", action="append", metavar="NAME", help="its notes and conversations"),
    arg("--session", action="append", metavar="ID", help="a conversation"),
    arg("--before", action="append", metavar="TIME", help="such as 2027-01-02 or 2027-01-02T10:30"),
    arg("--on", action="append", metavar="DAY", help="a calendar day, today or yesterday"),
    arg("--timezone", action="append", metavar="ZONE", help="for --before and --on"),
    arg("--intent", metavar="FILE", help="the selectors as JSON; - reads standard input"),
    arg("--confirm", metavar="PLAN", help="apply the plan with this id from a preview"),
)
def run_forget(args: Namespace) -> int:
    """Permanently erase content from the vault and indexes: preview first, then confirm.

    A note must match every selector that is given. With --confirm, the exit code is 1 if a trace
    of the content remains.
    """
    selectors = _collect_selectors(args)
    if sum((bool(selectors), args.intent is not None, args.confirm is not None)) != 1:
        raise InvalidInput("give either selectors such as --text, or --intent, or --confirm")
    if args.confirm is not None:
        outcome = connect(args).call(ConfirmForget(args.confirm))
        print_result(args, outcome, _describe_outcome)
        return 1 if outcome.traces else 0
    intent = _parse_intent(selectors or _read_intent(args.intent))
    preview = connect(args).call(PreviewForget(intent))
    print_result(args, preview, _describe_preview)
    return 0


def _collect_selectors(args: Namespace) -> dict[str, object]:
    selectors: dict[str, object] = {}
    for name in Intent.__struct_fields__:
        values = getattr(args, name)
        if values and name == "note":
            selectors[name] = values
        elif values and len(values) > 1:
            raise InvalidInput(f"--{name} can be given only once")
        elif values:
            selectors[name] = read_text_argument(values[0]) if name == "text" else values[0]
    return selectors


def _read_intent(name: str) -> object:
    def reject_duplicate_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
        fields = {name.lower(): value for name, value in pairs}
        if len(fields) < len(pairs):
            raise ValueError("a key is repeated")
        return fields

    try:
        return json.loads(read_bytes(name), object_pairs_hook=reject_duplicate_keys)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the intent is not valid JSON: {error}") from None


def _parse_intent(fields: object) -> Intent:
    try:
        intent = msgspec.convert(fields, Intent)
    except ValueError as error:
        raise InvalidInput(f"the intent is invalid: {error}".replace("`$.", "`")) from None
    return msgspec.structs.replace(intent, timezone=intent.timezone or _get_local_timezone())


def _get_local_timezone() -> str | None:
    """Returns the caller's time zone, because the daemon may run with a different `TZ`."""
    path = os.environ.get("TZ", "").removeprefix(":") or os.path.realpath("/etc/localtime")
    name = path.rpartition("zoneinfo/")[2]
    if not os.path.isabs(name) and os.path.isfile(f"/usr/share/zoneinfo/{name}"):
        return name
    return time.strftime("%z")


def _describe_preview(preview: Preview) -> Iterator[str]:
    planned = [*preview.notes, *preview.others]
    if not (planned or preview.versions):
        yield "No file matches. Confirming still purges deleted data from the indexes."
    for action, heading in _HEADINGS.items():
        yield from _describe_files(heading, [file for file in planned if file.action == action])
    if preview.sealed:
        yield f"Also erased: {format_count(preview.sealed, 'sealed value')}"
    if preview.versions:
        yield f"Erased or rewritten in the history: {format_count(preview.versions, 'version')}"
    for file in preview.history:
        state = "deleted; " if file.is_deleted else ""
        yield f"  {file.path}  ({state}{file.erased:,} erased, {file.rewritten:,} rewritten)"
    for record in preview.records:
        text = " ".join(record.text.split())
        yield f"Also erased: {record.kind} {text if record.id in text else f'{record.id} ({text})'}"
    yield from _describe_files("Not changed", preview.left)
    yield from preview.warnings
    yield "Copies that vaultfs cannot erase may remain in:"
    yield from (f"  {location}" for location in preview.unreachable)
    yield "\nNothing has changed yet. To forget, which cannot be undone:"
    yield f"  vaultfs forget --confirm {preview.plan}"


def _describe_outcome(outcome: Outcome) -> Iterator[str]:
    erased = (
        f"{format_count(outcome.erased, 'file')} and {format_count(outcome.sealed, 'sealed value')}"
    )
    yield f"Erased {erased}, and rewrote {format_count(outcome.rewritten, 'file')}."
    result = "traces remain in:" if outcome.traces else "no trace."
    yield f"Searched {format_count(outcome.searched, 'file')} and the indexes: {result}"
    yield from (f"  {trace}" for trace in outcome.traces)
    yield from outcome.warnings
    yield from _describe_files("Not changed", outcome.left)


def _describe_files(heading: str, files: Sequence[PlannedChange | KeptFile]) -> Iterator[str]:
    if files:
        yield f"{heading}:"
    for file in files:
        yield f"  {file.path}  ({file.reason})"
        if isinstance(file, PlannedChange):
            for parts in file.split_passages():
                marked = "".join(
                    f"«{part}»" if index % 2 else part for index, part in enumerate(parts)
                )
                yield f"    - {' '.join(marked.split())}"
            if file.more_passages:
                yield f"    and {format_count(file.more_passages, 'more passage')}"
