"""`scan`: finds, and with --fix redacts, detected values that are stored in clear."""

import os

import trio
from msgspec.structs import replace

from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, VaultError
from vaultfs.core.kinds import Kind
from vaultfs.history.database import HistoryError
from vaultfs.history.service import HistoryService
from vaultfs.links.move import move_file
from vaultfs.notes.saving import save_note
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.redaction import Scan, ScanFinding, ScanResult
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.redact.redactor import Secret
from vaultfs.secrets.git_history import find_committed_values
from vaultfs.secrets.names import redact_with_names
from vaultfs.store.directory import get_parent, join_path
from vaultfs.store.index import worker_task
from vaultfs.store.reader import MaskingReader
from vaultfs.store.vault import Vault


class ScanHandler:
    def __init__(self, vault: Vault, history: HistoryService) -> None:
        self._vault = vault
        self._history = history

    @handles(Scan)
    async def scan(self, caller: Caller, request: Scan) -> ScanResult:
        secrets: list[Secret] = []
        result = await _scan_and_fix(self._vault, caller, request, secrets)
        if request.fix:
            try:
                await self._history.redact_versions(secrets)
            except HistoryError as error:
                result.problems["the history"] = str(error)
        return result


async def _scan_and_fix(
    vault: Vault, caller: Caller, request: Scan, secrets: list[Secret]
) -> ScanResult:
    """Appends the values that it redacts to `secrets`."""
    names = request.names or vault.config.redaction.detect_names
    scanned = await vault.index.run_in_worker(_scan, names)
    paths = dict.fromkeys(
        finding.path for finding in scanned.findings if finding.line and finding.offset is None
    )
    fixed_secrets: dict[str, list[Secret]] = {}
    for path in paths if request.fix else ():
        try:
            fixed_secrets[path] = await _fix(vault, caller, path, names)
            secrets += fixed_secrets[path]
            scanned.fixed.append(path)
        except OSError as error:
            scanned.problems[path] = error.strerror or str(error)
    if request.fix:
        await _fix_names(vault, caller, scanned)
    if secrets:
        await _check_git_history(vault, fixed_secrets, scanned)
    redactor = vault.store.redactor

    def mask_path(path: str) -> str:
        name = os.fsdecode(redactor.redact_name(path).data)
        return redactor.mask_text(join_path(path.rpartition("/")[0], name))

    return ScanResult(
        [replace(finding, path=mask_path(finding.path)) for finding in scanned.findings],
        [mask_path(path) for path in scanned.fixed],
        {mask_path(path): problem for path, problem in scanned.problems.items()},
        [replace(finding, path=mask_path(finding.path)) for finding in scanned.in_git_history],
    )


async def _fix(vault: Vault, caller: Caller, path: str, names: bool) -> list[Secret]:
    await trio.lowlevel.checkpoint()
    raw = vault.store.read_raw(path)
    if not (names and is_markdown(path)):
        return vault.store.write(path, raw, caller=caller).secrets
    data, secrets = await vault.index.run_in_worker(redact_with_names, path, raw)
    if vault.store.read_raw(path) != raw:
        raise OSError("it changed during the scan")
    vault.store.sealed.seal(secrets)
    save_note(vault, caller, path, data, redacted=[secret.kind for secret in secrets])
    return secrets


async def _check_git_history(
    vault: Vault, secrets_by_path: dict[str, list[Secret]], scanned: ScanResult
) -> None:
    values = {secret.value for secrets in secrets_by_path.values() for secret in secrets}
    try:
        committed = await vault.store.workers.run(find_committed_values, values)
    except (VaultError, OSError) as error:
        scanned.problems["git's history"] = str(error)
        return
    scanned.in_git_history = [
        ScanFinding(path, secret.line, secret.kind)
        for path, secrets in secrets_by_path.items()
        for secret in secrets
        if secret.value in committed
    ]


async def _fix_names(vault: Vault, caller: Caller, scanned: ScanResult) -> None:
    """Redacts file names as the links to them were redacted, so that the links resolve again."""
    paths = dict.fromkeys(finding.path for finding in scanned.findings if not finding.line)
    for path in paths:
        try:
            name = vault.store.redactor.redact_name(path)
            vault.store.sealed.seal(name.secrets)
            target = join_path(path.rpartition("/")[0], os.fsdecode(name.data))
            if target == path:
                raise InvalidInput("the finding is in the name of a parent directory: rename it")
            await move_file(vault, caller, path, target)
        except (VaultError, OSError) as error:
            scanned.problems[path] = vault.store.redactor.mask_text(str(error))
        else:
            scanned.fixed = [
                *(fixed_path for fixed_path in scanned.fixed if fixed_path != path),
                target,
            ]
    if paths:
        await vault.index.purge()  # of the old names


@worker_task(retry=True)
def _scan(reader: MaskingReader, names: bool) -> ScanResult:
    scanned = ScanResult([], [], {})
    in_directory: dict[tuple[str, frozenset[Kind]], list[Secret]] = {}
    for path in sorted(path for path, _ in reader.iter_scanned_files()):
        if (key := (get_parent(path), reader.get_kinds(path))) not in in_directory:
            parents = os.fsencode(get_parent(path)).replace(b"/", b" / ")
            in_directory[key] = reader.redactor.redact(parents, path).secrets
        in_name = in_directory[key] + reader.redactor.redact_name(path).secrets
        scanned.findings += (ScanFinding(path, 0, secret.kind) for secret in in_name)
        try:
            if is_binary(reader.read_sample(path), path):
                keys = reader.find_vendor_keys(path)
                scanned.findings += (ScanFinding(path, 1, key.kind, key.start) for key in keys)
                continue
            secrets = sorted(_find_secrets(reader, path, names), key=lambda secret: secret.line)
            scanned.findings += (ScanFinding(path, secret.line, secret.kind) for secret in secrets)
        except OSError as error:
            scanned.problems[path] = error.strerror or str(error)
    return scanned


def _find_secrets(reader: MaskingReader, path: str, names: bool) -> list[Secret]:
    if names and is_markdown(path):
        return redact_with_names(reader, path, reader.read_raw(path)).secrets
    return reader.find_secrets(path)
