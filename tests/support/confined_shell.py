"""A shell under `vaultfs confine`. One confinement serves many tests."""

import json
import subprocess
import sys
from contextlib import contextmanager

# Runs each line of its input as a shell command.
_PROGRAM = """
import json, subprocess, sys
for line in sys.stdin:
    script, given = json.loads(line)
    done = subprocess.run(["sh", "-ec", script], input=given, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


@contextmanager
def start_confined_shell(working_directory):
    """Yields a function that takes a script and its input, and returns a CompletedProcess."""
    command = ["vaultfs", "confine", "--", sys.executable, "-c", _PROGRAM]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=working_directory, **pipes) as process:

        def run(script, given=""):
            print(json.dumps([script, given]), file=process.stdin, flush=True)
            return subprocess.CompletedProcess(script, *json.loads(process.stdout.readline()))

        yield run
