"""Applies the deletions of sealed values that another machine's forget has committed."""

import posixpath
from collections.abc import Iterable, Set
from contextlib import suppress

from vaultfs.redact.placeholder import find_placeholders
from vaultfs.redact.restore import SealedNameIndex
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MaskingReader
from vaultfs.store.vault import Vault
from vaultfs.sync.repository import run_in_thread


async def erase_unreferenced_values(vault: Vault, deleted_paths: Iterable[str]) -> None:
    """Erases the values that only `deleted_paths` store, except those that a file refers to.

    The other machine may not have seen that file. The next commit restores a value that is kept.
    """
    store, sealed = vault.store, vault.store.sealed
    deleted_files = set(map(posixpath.basename, deleted_paths))
    private_keys = vault.keyring.get_private_keys()

    def decrypt_value(name: str) -> bytes | None:
        with suppress(OSError):
            return sealed.decrypt(name, private_keys)
        return None

    def list_names(file_names: Set[str]) -> set[str]:
        return {name for file_name in file_names for name in sealed.read_file(file_name)}

    with store.committer.track_changes() as changed_paths:
        file_names = set(await run_in_thread(sealed.list_files))
        names = await run_in_thread(list_names, file_names - deleted_files)
        deleted_names = await run_in_thread(list_names, file_names & deleted_files) - names
        index = await run_in_thread(SealedNameIndex, names | deleted_names)
        placeholders = await vault.index.run_in_worker(_collect_placeholders)
        referenced = await run_in_thread(index.resolve, placeholders, decrypt_value)
    for path in changed_paths:
        with suppress(OSError):
            referenced |= index.resolve(find_placeholders(store.read_raw(path)), decrypt_value)
    sealed.erase(deleted_names - referenced)


@worker_task(retry=True)
def _collect_placeholders(reader: MaskingReader) -> set[bytes]:
    return {found for _, data in reader.iter_raw_texts() for found in find_placeholders(data)}
