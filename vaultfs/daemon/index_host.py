"""The index process. It exits as soon as the daemon's end of the socket closes."""

import gc
import logging
import os
import pickle
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_protocol_members

from indexer.api import Embedder, Index
from indexer.service import Indexer
from vaultfs.core.config import Config
from vaultfs.core.errors import VaultError
from vaultfs.core.files import make_private_directory
from vaultfs.core.logs import configure_logging
from vaultfs.core.marker import MARKER
from vaultfs.core.process import disable_core_dumps
from vaultfs.daemon.index_messages import (
    LENGTH_PREFIX,
    CallRequest,
    CallResult,
    ChangedPaths,
    IndexSetup,
    encode_message,
)
from vaultfs.redact.redactor import Redactor
from vaultfs.store.directory import VaultDirectory
from vaultfs.store.index import IndexCall, IndexTask
from vaultfs.store.reader import MaskingReader

if TYPE_CHECKING:
    from vaultfs.forget.tombstones import TombstoneCache

log = logging.getLogger("vaultfs.daemon.index_host")

_MAX_THREADS = 64  # each blocked call holds one
_INDEX_METHODS = get_protocol_members(Index) - {Index.query_graph.__name__}
_GIL_SWITCH_SECONDS = 0.0005  # a call waits this long for the GIL at each thread switch
_GC_THRESHOLD = 20_000  # most objects here are long-lived or acyclic


class _IndexHost:
    def __init__(self, root: Path, state_directory: Path, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = connection.makefile("rb")
        self._send_lock = threading.Lock()
        setup = self._receive_message()
        assert isinstance(setup, IndexSetup)
        self._reader = MaskingReader(VaultDirectory(root), Redactor(setup.policy))
        self._tombstones: TombstoneCache | None = None
        self._index = Indexer(
            root,
            make_private_directory(state_directory / "index"),
            self._reader.read,
            marker_path=MARKER,
            policy_hash=setup.policy.policy_hash,
            read_raw=self._reader.read_raw,
            mask=lambda text, path: self._reader.redactor.mask_text(text, path),
            filter_document=self._filter_document,
            embedder=_create_embedder(setup.config, self._reader),
            chroma_url=setup.config.search.chroma_url,
        )
        self._index.withhold(setup.withheld)

    def serve(self) -> None:
        executor = ThreadPoolExecutor(_MAX_THREADS)
        while message := self._receive_message():
            if isinstance(message, CallRequest):
                executor.submit(self._handle_request, message)
            elif isinstance(message, ChangedPaths):
                self._index.notify_changed(message.paths)
            else:
                self._apply_setup(message)

    def _filter_document(self, text: str, modified: float) -> str:
        from vaultfs.forget.tombstones import TombstoneCache  # slow, and only documents need it

        self._tombstones = self._tombstones or TombstoneCache(self._reader)
        return self._tombstones.get_filter().filter_document(text, modified)

    def _apply_setup(self, setup: IndexSetup) -> None:
        self._index.withhold(setup.withheld)
        if setup.policy != self._reader.redactor.policy:
            self._reader.redactor = Redactor(setup.policy)
            self._index.remask(setup.policy.policy_hash)

    def _handle_request(self, request: CallRequest) -> None:
        try:
            reply = encode_message(CallResult(request.call_id, self._execute_call(request.call)))
        except Exception as error:
            reply = encode_message(CallResult(request.call_id, None, _make_picklable(error)))
        with self._send_lock:
            self._connection.sendall(reply)

    def _execute_call(self, call: IndexCall) -> object:
        target, function, args, kwargs = call
        if isinstance(function, IndexTask):
            if target == "graph":
                return self._index.query_graph(function, *args, **kwargs)
            return function(self._reader, *args, **kwargs)
        if function not in _INDEX_METHODS:
            raise TypeError(f"{function!r} is neither a method of Index nor a registered task")
        return getattr(self._index, function)(*args, **kwargs)

    def _receive_message(self) -> IndexSetup | ChangedPaths | CallRequest | None:
        header = self._incoming.read(LENGTH_PREFIX.size)
        return pickle.loads(self._incoming.read(*LENGTH_PREFIX.unpack(header))) if header else None


def _make_picklable(error: Exception) -> Exception:
    """Returns an error that the daemon can unpickle without importing the indexer's libraries."""
    if isinstance(error, VaultError) or type(error) is ValueError:
        return error
    if isinstance(error, OSError):
        return OSError(error.errno, error.strerror or str(error), error.filename)
    log.error("a call failed", exc_info=error)
    return VaultError("internal error in the index process: see index.log in the state directory")


def _create_embedder(config: Config, reader: MaskingReader) -> Embedder | Literal["default"] | None:
    if config.search.embeddings == "provider":
        from vaultfs.agents.providers.embeddings import create_embedder

        return create_embedder(config.model, lambda text: reader.redactor.mask_text(text))
    return "default" if config.search.embeddings == "local" else None


def main() -> None:
    root, state_directory = map(Path, sys.argv[1:])
    disable_core_dumps()  # this process reads unredacted files
    os.umask(0o077)
    gc.set_threshold(_GC_THRESHOLD)
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    configure_logging(state_directory / "index.log")
    try:
        _IndexHost(root, state_directory, socket.socket(fileno=0)).serve()
    except ConnectionError:
        pass
    except BaseException:
        log.exception("the index process failed")
    os._exit(0)  # the indexes survive a kill, so no thread has to be joined


if __name__ == "__main__":
    main()
