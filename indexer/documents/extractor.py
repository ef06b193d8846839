"""Extracts the text of PDFs and Office files in child processes, one file at a time."""

import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from indexer.api import FileReader, TextMasker
from indexer.background import BackgroundScheduler
from indexer.model import FileSignature

MAX_CHARACTERS = 2_000_000
CPU_SECONDS = 30
MEMORY_BYTES = 1 << 30
_TIMEOUT_SECONDS = 300  # wall time, since the child runs at low priority
# Extracted beyond the limit and dropped after masking, so that the cut splits no secret.
_MARGIN_CHARACTERS = 1 << 16


class Extraction(NamedTuple):
    text: str  # masked
    problem: str | None = None


class Extractor:
    """A queue of files, and the results that the catalog has not taken yet. Thread-safe."""

    def __init__(self, read_raw: FileReader, mask: TextMasker) -> None:
        self._read_raw, self._mask = read_raw, mask
        self._condition = threading.Condition()
        self._queue: dict[str, FileSignature] = {}
        self._pending: set[str] = set()  # read without the lock, whose holder may call `notify`
        self._results: dict[str, tuple[FileSignature, Extraction]] = {}

    @property
    def pending_count(self) -> int:
        """The number of requested results that have not been taken."""
        return len(self._pending)

    def take_result(self, path: str, signature: FileSignature) -> Extraction | None:
        """Returns the result for this version of the file, or queues the file and returns None."""
        with self._condition:
            if (result := self._results.pop(path, None)) and result[0] == signature:
                self._pending.discard(path)
                return result[1]
            self._pending.add(path)
            if self._queue.get(path) != signature:
                self._queue[path] = signature
                self._condition.notify_all()
            return None

    def cancel(self, paths: Collection[str]) -> None:
        """Drops the requests and results for `paths`, including one that is in progress."""
        with self._condition:
            for path in paths:
                self._pending.discard(path)
                self._queue.pop(path, None)
                self._results.pop(path, None)
            self._condition.notify_all()

    def wait_for(self, path: str, timeout: float) -> None:
        """Moves `path` to the front of the queue, and waits until it has left the queue."""
        with self._condition:
            if path in self._queue:
                self._queue[path] = self._queue.pop(path)
            self._condition.wait_for(lambda: path not in self._queue, timeout)

    def run(self, scheduler: BackgroundScheduler, notify: Callable[[list[str]], None]) -> None:
        """Extracts the latest request first, and calls `notify` with its path."""
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._queue or scheduler.stopping)
                if scheduler.stopping:
                    return
                path, signature = next(reversed(self._queue.items()))
            extraction = extract_text(path, self._read_raw, self._mask)
            with self._condition:
                # A request made after `cancel` has another signature object, even if it is equal.
                if self._queue.get(path) is signature:
                    self._results[path] = self._queue.pop(path), extraction
                    notify([path])
                    self._condition.notify_all()


def extract_text(path: str, read_raw: FileReader, mask: TextMasker) -> Extraction:
    """Blocks until a child process has converted the file."""
    limits = CPU_SECONDS, MEMORY_BYTES, MAX_CHARACTERS + _MARGIN_CHARACTERS
    script, extension = Path(__file__).with_name("child.py"), path.rpartition(".")[2].lower()
    try:
        child = subprocess.run(
            [sys.executable, "-P", script, extension, *map(str, limits)],
            input=read_raw(path),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=_TIMEOUT_SECONDS,
        )
        text = mask(child.stdout.decode(errors="replace"), path)
    except subprocess.TimeoutExpired:
        return _describe_failure(f"it took more than {_TIMEOUT_SECONDS} seconds")
    except Exception as error:  # the thread must survive
        return _describe_failure(getattr(error, "strerror", None) or type(error).__name__)
    if child.returncode == -signal.SIGXCPU:
        return _describe_failure(f"it took more than {CPU_SECONDS} seconds of CPU time")
    if child.returncode:
        crash = f"the converter crashed or needed more than {MEMORY_BYTES >> 20} MiB of memory"
        return _describe_failure(text.strip() if child.returncode == 1 and text else crash)
    if not text.strip():
        return Extraction("", "the file has no text; scanned pages need OCR")
    if len(text) > MAX_CHARACTERS:
        message = f"only the first {MAX_CHARACTERS:,} characters are searchable"
        return Extraction(text[:MAX_CHARACTERS], message)
    return Extraction(text)


def _describe_failure(cause: str) -> Extraction:
    return Extraction("", f"extracting the text failed: {cause}")
