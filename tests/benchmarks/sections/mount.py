"""Scans and saves on the mount, beside bindfs and the bare disk."""

import os
from contextlib import contextmanager, nullcontext
from functools import partial
from statistics import median

from tests.benchmarks.harness.files import GREP, save_by_rename, scan
from tests.benchmarks.harness.peers import mount_bindfs
from tests.benchmarks.harness.timing import Samples, time_call

SIZES = (10_000,)
SCANS = {"ls -lR": ("ls", "-lR"), "grep -r": GREP, "rg": ("rg", "-l", "zzyzx", ".")}
SAVES = {
    "save in place": lambda file, data: file.write_bytes(data),
    "save by rename": save_by_rename,
}
_SAVED_NOTES = 40


def measure(workspace, size):
    samples, plain = Samples(), workspace.get_plain_directory(size)
    with workspace.open_vault(size) as vault, workspace.create_scratch() as scratch:
        systems = {
            "vaultfs": partial(_remount, vault),
            "bindfs": partial(mount_bindfs, plain, scratch / "bindfs"),
            "disk": partial(nullcontext, plain),
        }
        for turn in range(3 if size <= 10_000 else 1):
            for system, mounted in systems.items():
                with mounted() as directory:
                    samples.time("first `grep -r`", system, scan, GREP, directory)
                    vault.wait_until_idle()
                    for name, command in SCANS.items():
                        if command != GREP:
                            scan(command, directory)
                        samples.time(f"warm `{name}`", system, scan, command, directory)
                    for way, (name, save) in enumerate(SAVES.items()):
                        edition = 1 + turn * len(SAVES) + way
                        samples.add(name, system, _save_notes(workspace, save, directory, edition))
                        vault.wait_until_idle()
                        os.sync()
    return samples.compute_medians()


@contextmanager
def _remount(vault):
    vault.stop()
    path = vault.root.with_name("mount")
    vault.run_cli("mount", vault.root, path)
    yield path
    vault.run_cli("unmount", path)


def _save_notes(workspace, save, directory, edition):
    corpus = workspace.corpus
    notes = {
        corpus.make_path(n): corpus.make_note(n, edition).encode() for n in range(_SAVED_NOTES)
    }
    return median(time_call(save, directory / path, data) for path, data in notes.items())
