"""Durability of a save when the daemon is killed or the power fails."""

import os
import random
import re
import subprocess
import threading
from contextlib import suppress

from tests.support.editor_process import start_editor
from tests.support.mounting import mount_vault, run_shell
from tests.support.sandbox import BIN, kill
from tests.support.secrets import make_fake_token
from vaultfs.protocol.operations.daemon import Status


def test_sigkill_leaves_last_save_complete(vault):
    rng, token = random.Random(1), make_fake_token()
    vault.write_file("n.md", "")
    for _ in range(4):
        last_saved = None
        with mount_vault(vault) as path, suppress(OSError):
            killer = threading.Timer(rng.random() / 5, kill, [vault.call(Status()).pid])
            for number in range(10**6):
                target = path / rng.choice(["n.md", "temp"])
                with open(target, "wb", buffering=0) as file:
                    file.write(f"{number} {token}\n".encode())
                    file.write(b"filler\n" * 1000 + str(number).encode())
                target.rename(path / "n.md")
                if last_saved is None:
                    killer.start()
                last_saved = number
        killer.join()
        words = vault.read("n.md").split()
        assert words[0] == words[-1] and int(words[0]) in (last_saved, last_saved + 1)
        assert not vault.find_traces(token)
    vault.call(Status())
    assert not os.listdir(vault.root / ".vaultfs/tmp")


def test_fsync_order_is_sealed_value_then_content_then_directory(vault, own_sandbox):
    vault.write_file("d/n.md", "old")
    path, trace = own_sandbox / "m", own_sandbox / "trace"
    command = ["strace", "-y", "-o", trace, "-e", "trace=fsync,renameat,renameat2"]
    command += [BIN / "vaultfs", "mount", vault.root, path, "--foreground"]
    # Under strace, fusermount3 cannot gain its setuid privilege, so run as namespace root.
    script = """
        "$@" | { read -r _; printf %s "$TOKEN" | dd of=m/d/n.md conv=fsync; vaultfs unmount m; }
    """
    subprocess.run(
        ["unshare", "--map-root-user", "--mount", "bash", "-c", script, "bash", *command],
        cwd=own_sandbox,
        env=os.environ | {"TOKEN": make_fake_token()},
        capture_output=True,
        timeout=60,
        check=True,
    )
    steps = [
        (call[1], re.sub(r"/[0-9a-f-]{16,}$", "/FILE", call[2]))
        for line in trace.read_text().splitlines()
        if (call := re.match(rf"(fsync|rename).*<{vault.root}/([^>]*)>", line))
    ]
    assert steps[-6:] == [
        ("fsync", ".vaultfs/tmp/FILE"),
        ("rename", ".vaultfs/sealed"),
        ("fsync", ".vaultfs/sealed"),
        ("fsync", ".vaultfs/tmp/FILE"),
        ("rename", "d"),
        ("fsync", "d"),
    ]


def test_sigkill_after_a_stale_save_keeps_the_other_edit(vault):
    vault.write_file("n.md", "one\ntwo\n")
    with mount_vault(vault) as path, start_editor() as editor:
        pid = vault.call(Status()).pid
        editor.read(path / "n.md")
        run_shell("echo agent >> n.md", path)
        editor.save(path / "n.md", "ONE\ntwo\n")
        kill(pid)
    vault.wait()
    assert vault.read("n.md") == "ONE\ntwo\nagent\n"
    assert not os.listdir(vault.root / ".vaultfs/tmp")
