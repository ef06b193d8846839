"""Closes deleted files in a thread: the last close frees the blocks, which waits for the disk."""

import os
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

_MAX_QUEUED_DESCRIPTORS = 128
# Waking this thread for each save would make the save wait for the GIL.
_BATCH_SECONDS = 0.05

_queue: SimpleQueue[int] = SimpleQueue()
_is_batch_pending = threading.Event()
_close_lock = threading.Lock()


def close_queued_files() -> None:
    """Returns when every descriptor that was queued so far is closed, and its blocks are free."""
    with _close_lock:
        for _ in range(_queue.qsize()):
            with suppress(OSError):
                os.close(_queue.get())


def _close_batches() -> None:
    while _is_batch_pending.wait():
        time.sleep(_BATCH_SECONDS)
        _is_batch_pending.clear()
        close_queued_files()


_thread = threading.Thread(target=_close_batches, name="closer", daemon=True)


def start_closer() -> None:
    """Without this call, `close_file` always closes in the calling thread."""
    _thread.start()


def close_file(descriptor: int) -> None:
    has_capacity = _thread.is_alive() and _queue.qsize() < _MAX_QUEUED_DESCRIPTORS
    if has_capacity and not os.fstat(descriptor).st_nlink:
        _queue.put(descriptor)
        _is_batch_pending.set()
    else:
        os.close(descriptor)
