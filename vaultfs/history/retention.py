"""Thins old versions by age, and deletes the oldest when they exceed the size budget.

Age counts from the time when a version was replaced, not from when it was written.
"""

from collections.abc import Iterator, Sequence
from itertools import batched, pairwise

from vaultfs.core.settings import HistorySettings
from vaultfs.history.database import IS_CURRENT, HistoryDatabase, Version

_HOUR, _DAY = 3600, 86_400
# From each age on, consecutive edits of one writer leave one version per interval.
_INTERVAL_BY_AGE = ((90 * _DAY, 7 * _DAY), (14 * _DAY, _DAY), (2 * _DAY, _HOUR))
_VERSIONS_PER_STEP = 50
_FILES_PER_STEP = 20


def apply_retention(database: HistoryDatabase, settings: HistorySettings, now: float) -> None:
    """Uses short transactions, so that the daemon's thread never waits long for the database."""
    statement = (
        "SELECT file_id FROM versions GROUP BY file_id HAVING count(*) > 1 OR action = 'delete'"
    )
    for rows in batched(database.execute(statement), _FILES_PER_STEP, strict=False):
        with database.transaction():
            for (file_id,) in rows:
                versions = database.list_versions(file_id)
                expired = _select_expired(versions, now - settings.keep_days * _DAY)
                erase_versions(database, expired)
                database.delete_versions(list(_select_thinned(versions, now)))
    budget = settings.keep_mib << 20
    # Attachments are limited first, so that they cannot displace the history of notes.
    _evict(database, budget // 2, only_binary=True)
    _evict(database, budget, only_binary=False)


def erase_versions(database: HistoryDatabase, versions: Sequence[Version]) -> None:
    """Deletes `versions`. Each successor becomes a baseline, since its own change is unknown."""
    for version in versions:
        database.execute(
            """UPDATE versions SET action = 'baseline' WHERE action != 'delete'
            AND id = (SELECT min(id) FROM versions WHERE file_id = ? AND id > ?)""",
            version.file_id,
            version.id,
        )
    database.delete_versions(versions)


def measure_attachments(database: HistoryDatabase) -> int:
    return int(database.query_value("SELECT total(stored_bytes) FROM contents WHERE is_binary"))


def _select_expired(versions: list[Version], cutoff: float) -> list[Version]:
    """Returns those of a file's `versions`, newest first, that were replaced before `cutoff`."""
    for index, version in enumerate(versions):
        if version.time < cutoff and version.action != "baseline":
            return versions[index + (version.action != "delete") :]
    return []


def _select_thinned(versions: list[Version], now: float) -> Iterator[Version]:
    """A version is merged only into a later edit of its writer, so that `undo` stays exact."""
    for successor, version in pairwise(versions):
        age = now - successor.time
        interval = next((interval for min_age, interval in _INTERVAL_BY_AGE if age > min_age), 0)
        if (
            interval
            and version.action == successor.action == "edit"
            and version.writer == successor.writer
            and version.time // interval == successor.time // interval
        ):
            yield version


def _evict(database: HistoryDatabase, budget: int, *, only_binary: bool) -> None:
    """Deletes versions in the order of their replacement until the old contents fit `budget`."""
    is_selected = "is_binary" if only_binary else "1"
    total = f"SELECT total(stored_bytes) FROM contents WHERE {is_selected}"
    if database.query_value(total) <= budget:
        return
    is_old = (
        f"checksum NOT IN (SELECT checksum FROM versions WHERE checksum NOT NULL AND {IS_CURRENT})"
    )
    sizes = dict(
        database.execute(
            f"SELECT checksum, stored_bytes FROM contents WHERE {is_selected} AND {is_old}"
        )
    )
    if (excess := sum(sizes.values()) - budget) <= 0:
        return
    changes = database.select_versions("action != 'create' ORDER BY id")
    for batch in batched(changes, _VERSIONS_PER_STEP, strict=False):
        with database.transaction():
            for change in batch:
                last_id = change.id - (change.action != "delete")
                replaced = database.select_versions(
                    "file_id = ? AND id <= ?", change.file_id, last_id
                )
                checksums = {version.checksum for version in replaced} & sizes.keys()
                if excess > 0 and checksums:
                    erase_versions(database, replaced)
                    statement = "SELECT 1 FROM contents WHERE checksum = ?"
                    excess -= sum(
                        sizes.pop(c) for c in checksums if not database.execute(statement, c)
                    )
        if excess <= 0:
            return
