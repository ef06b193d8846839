"""The journal: one append-only page per day."""

from datetime import date, datetime, timedelta
from functools import partial

from indexer.note.values import parse_time
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput
from vaultfs.notes import saving
from vaultfs.notes.daily_notes import DailyNotes
from vaultfs.notes.merging import NoteEdit, save_edit
from vaultfs.notes.saved_text import SavedText
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.notes import (
    AppendJournal,
    JournalDates,
    ListJournal,
    Page,
    ReadJournal,
    SaveResult,
)
from vaultfs.store.vault import Vault

_DAYS_FROM_TODAY = {"yesterday": -1, "today": 0, "tomorrow": 1, "昨天": -1, "今天": 0, "明天": 1}


def parse_day(text: str) -> date:
    if (days := _DAYS_FROM_TODAY.get(text.strip().lower())) is not None:
        return date.today() + timedelta(days)
    try:
        return date.fromtimestamp(parse_time(text))
    except ValueError as error:
        raise InvalidInput(f"{text!r} {error}") from None


@handles(ReadJournal)
async def read_journal(vault: Vault, caller: Caller, request: ReadJournal) -> Page:
    return await saving.read_page(
        vault, caller, DailyNotes(vault.store).find_path(parse_day(request.date))
    )


@handles(AppendJournal)
async def append_journal(vault: Vault, caller: Caller, request: AppendJournal) -> SaveResult:
    saving.check_scope(caller, "global", None)
    if not (text := request.text.strip()):
        raise InvalidInput("there is nothing to append")
    day = parse_day(request.date)
    path = DailyNotes(vault.store).find_path(day)
    caller.check_change(path)
    edit = NoteEdit(path, None, partial(_append_entry, day, text), len(text), may_create=True)
    return await save_edit(vault, caller, edit)


def _append_entry(day: date, text: str, data: bytes) -> bytes:
    page = SavedText(data)
    heading = "" if page.text else f"# {day}\n\n"
    time = f"{datetime.now():%H:%M} " if day == date.today() else ""
    return page.append(f"{heading}- {time}{text}\n")


@handles(ListJournal)
async def list_journal(vault: Vault, caller: Caller, request: ListJournal) -> JournalDates:
    pages = DailyNotes(vault.store).list_pages()
    days = (str(day) for day, path in pages.items() if not caller.is_hidden(path))
    return JournalDates(sorted(days, reverse=True))
