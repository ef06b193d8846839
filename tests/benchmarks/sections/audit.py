"""What the audit of reads costs `grep -r`."""

import signal
import subprocess
import sys

from tests.benchmarks.harness.files import GREP, scan
from tests.benchmarks.harness.timing import Samples
from vaultfs.protocol.operations.audit import ReadAudit

SIZES = (10_000,)
_ROUNDS = 7
_SWITCHES = {"not audited": signal.SIGUSR1, "audited": signal.SIGUSR2}


def measure(workspace, size):
    samples = Samples()
    with workspace.open_vault(size) as vault:
        mount = vault.root.with_name("mount")
        program = (sys.executable, "-m", "tests.benchmarks.harness.audit_switch")
        arguments = (*program, "mount", "--foreground", vault.root, mount)
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as daemon:
            try:
                assert daemon.stdout.readline()
                vault.wait_until_idle()
                scan(GREP, mount)
                for _ in range(_ROUNDS):
                    for name, switch in _SWITCHES.items():
                        daemon.send_signal(switch)
                        before = _get_latest_read(vault)
                        samples.time("warm `grep -r`", name, _run_grep_and_flush, vault, mount)
                        was_audited = _get_latest_read(vault) != before
                        assert was_audited == (name == "audited"), "the switch has failed"
            finally:
                daemon.terminate()
    return samples.compute_medians()


def _run_grep_and_flush(vault, mount):
    """Asking for records, here for none, writes the batch out. So the time covers that too."""
    scan(GREP, mount)
    vault.call(ReadAudit(since="2999-01-01"))


def _get_latest_read(vault):
    return vault.call(ReadAudit(interface="mount", action="read", limit=1)).records
