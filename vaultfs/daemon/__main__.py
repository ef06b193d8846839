"""`python -m vaultfs.daemon VAULT`: detaches, and prints one line when ready or on failure."""

import gc
import os
import sys
from pathlib import Path

from vaultfs.core.errors import VaultError, from_os_error
from vaultfs.protocol import transport


def _report_startup(line: bytes) -> None:
    """Writes `line` to the client that started the daemon, which may have exited already."""
    try:
        os.write(1, line)
    except OSError:
        pass
    finally:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main() -> None:
    if os.fork():  # so that a long-lived client has no child process to reap
        os._exit(0)
    os.chdir("/")
    gc.disable()  # until the daemon is ready: imports create little garbage
    from vaultfs.daemon.lifecycle import serve_vault

    try:
        serve_vault(
            Path(sys.argv[1]), on_ready=lambda: _report_startup(transport.encode({"result": None}))
        )
    except VaultError as error:
        _report_startup(transport.encode_error(error))
    except OSError as error:
        _report_startup(transport.encode_error(from_os_error(error)))
    os._exit(0)  # everything is saved, and the watcher's threads must not delay the exit


if __name__ == "__main__":
    main()
