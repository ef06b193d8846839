"""Reports file system events as hints. Events can be lost, so only a scan is authoritative."""

import errno
import logging
import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from watchdog import events
from watchdog.observers.api import BaseObserver
from watchdog.observers.inotify import InotifyEmitter
from watchdog.observers.inotify_c import InotifyFD
from watchdog.utils import BaseThread

# Receives the path relative to the watched directory ("" if anything may have changed) and, for a
# move, the source path.
ChangeListener = Callable[[str, str | None], None]

# Without a filter, the kernel would also report every open and close of a `grep -r`.
_EVENTS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileAttribEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirAttribEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]
_BATCH_INTERVAL_SECONDS = 0.05
_FULL_BATCH_SIZE = 256  # a read with this many events means that more are queued


class _BatchingReader(InotifyFD):
    """Replaces watchdog's inotify reader, which wakes four threads for each event.

    Those threads contend for the GIL with the save that caused the event, and double its latency.
    This reader batches events, and drops those for the process's own temporary files.
    """

    def __init__(self, ignored_prefix: bytes) -> None:
        super().__init__()
        self._ignored_prefix = ignored_prefix

    def run(self) -> None:
        ignored_cookie = None
        while self.should_keep_running():
            batch, last_written = self.read_events(), None
            for event in batch:
                entry, is_update = (event.wd, event.name), event.is_modify or event.is_attrib
                if event.name.startswith(self._ignored_prefix):
                    ignored_cookie = event.cookie or ignored_cookie
                # A listener reads the file after the whole batch, so one hint for it is enough.
                elif event.cookie != ignored_cookie and not (is_update and entry == last_written):
                    self.handle_event(event)
                    last_written = entry if is_update or event.is_create else None
            if len(batch) < _FULL_BATCH_SIZE:
                # Not `Event.wait`: in some Python builds its timeout follows the wall clock.
                time.sleep(_BATCH_INTERVAL_SECONDS)


class Watcher(logging.Handler):
    """Watches directories recursively, and calls `on_failure` with a message if events stop.

    watchdog only logs a failure to watch a new directory, and any other error terminates one of its
    threads. So this class is a log handler and installs `threading.excepthook`, and a process may
    have only one instance.

    watchdog adds the watch for a new directory by path. If the directory has moved by then, it
    stays unwatched. So `on_directory_moved` is called after each move, and should call `watch`
    again.
    """

    def __init__(
        self,
        ignored_prefix: str,
        on_failure: Callable[[str], None],
        on_directory_moved: Callable[[], None],
    ) -> None:
        """Events for files whose name starts with `ignored_prefix` are dropped, moves included."""
        super().__init__()
        self._ignored_prefix = os.fsencode(ignored_prefix)
        self._on_failure = on_failure
        self._on_directory_moved = on_directory_moved
        self._threads: list[BaseThread] = []
        logging.getLogger("watchdog").addHandler(self)
        threading.excepthook = self._on_thread_error

    def emit(self, record: logging.LogRecord) -> None:
        for cause in (*(record.args or ()), *(record.exc_info or ())):
            if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EMFILE):
                self._report_failure(cause)

    def watch(self, listeners: Mapping[Path, ChangeListener]) -> None:
        """Replaces all watches. Each directory's listener is called from another thread."""
        while self._threads:  # recreate them, since a failed thread reports no more events
            thread = self._threads.pop()
            thread.stop()
            thread.join()
        try:
            reader = _BatchingReader(self._ignored_prefix)
            observer = BaseObserver(InotifyEmitter, inotify_fd=reader)
            for thread in (reader, observer):
                thread.start()
                self._threads.append(thread)
            for directory, listener in listeners.items():
                handler = _EventHandler(os.fspath(directory), listener, self._on_directory_moved)
                observer.schedule(
                    handler, os.fspath(directory), recursive=True, event_filter=_EVENTS
                )
        except (OSError, RecursionError) as error:
            self._report_failure(error)

    def _on_thread_error(self, failure: threading.ExceptHookArgs) -> None:
        if isinstance(failure.thread, BaseThread):
            self._report_failure(failure.exc_value)
        else:
            threading.__excepthook__(failure)

    def _report_failure(self, error: BaseException | None) -> None:
        if isinstance(error, RecursionError):  # from `os.walk`
            self._on_failure("a directory is nested too deeply to watch")
        else:
            self._on_failure(getattr(error, "strerror", None) or "the watcher failed")


class _EventHandler(events.FileSystemEventHandler):
    def __init__(
        self, directory: str, listener: ChangeListener, on_directory_moved: Callable[[], None]
    ) -> None:
        self._on_directory_moved = on_directory_moved
        self._prefix_length = len(directory) + 1
        self._listener = listener

    def dispatch(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.src_path)[self._prefix_length :]
        if not event.dest_path:
            self._listener(path, None)
        elif not event.is_synthetic:  # a directory's move event covers its contents
            self._listener(os.fsdecode(event.dest_path)[self._prefix_length :], path)
            if event.is_directory:
                self._on_directory_moved()
