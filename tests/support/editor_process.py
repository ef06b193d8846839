"""A process that reads and saves files on request, each in a new thread, as Node's pool does."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

SAVE_METHODS = ("truncate", "in place", "rename", "swap", "backup", "unlink")


def save_file(path, text, method):
    """Returns the file's size just after the save."""
    if method == "in place":
        with path.open("r+") as file:
            file.write(text)
            file.truncate()
    elif method == "rename":
        (temporary := path.with_suffix(".tmp")).write_text(text)
        temporary.replace(path)
    elif method == "swap":  # as JetBrains editors save
        (temporary := path.with_suffix(".tmp")).write_text(text)
        backup = path.replace(f"{path}~")
        temporary.replace(path)
        backup.unlink()
    else:
        if method == "backup":
            path.replace(f"{path}~")
        elif method == "unlink":
            path.unlink()
        path.write_text(text)
        if method == "backup":
            os.unlink(f"{path}~")
    return path.stat().st_size


class Editor:
    def __init__(self, process):
        self._process = process

    def read(self, path):
        return self._call(str(path))

    def save(self, path, text, method="truncate"):
        return self._call(str(path), text, method)

    def _call(self, *arguments):
        print(json.dumps(arguments), file=self._process.stdin, flush=True)
        result, error_code = json.loads(self._process.stdout.readline())
        if error_code:
            raise OSError(error_code, os.strerror(error_code))
        return result


@contextmanager
def start_editor():
    command = [sys.executable, "-I", "-S", __file__]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Editor(process)


if __name__ == "__main__":
    for line in sys.stdin:
        name, *save_arguments = json.loads(line)
        with ThreadPoolExecutor() as pool:
            function = save_file if save_arguments else Path.read_text
            try:
                reply = pool.submit(function, Path(name), *save_arguments).result(), 0
            except OSError as error:
                reply = None, error.errno
            print(json.dumps(reply), flush=True)
