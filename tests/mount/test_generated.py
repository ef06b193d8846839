"""`.vaultfs/` on the mount is generated on demand, read-only and unlisted."""

import errno
import os

import pytest
import trio

from mount import generated_tree
from mount.backend import GeneratedDirectory, GeneratedSymlink
from tests.support.mounting import assert_errno, run_shell


def test_generated_tree_is_unlisted_and_hides_stored_directory(mount_root):
    assert ".vaultfs" not in os.listdir(mount_root)
    assert {"README.md", "search"} <= set(os.listdir(mount_root / ".vaultfs"))
    for name in ("vault.json", "sealed", "tmp"):
        assert not (mount_root / ".vaultfs" / name).exists()
    readme = mount_root / ".vaultfs/README.md"
    assert readme.stat().st_size == len(readme.read_bytes()) > 0


@pytest.mark.parametrize(
    "script",
    [
        "echo x > .vaultfs/vault.json",
        "echo x >> .vaultfs/README.md",
        "rm -f .vaultfs/README.md",
        "chmod 777 .vaultfs",
        "mkdir .vaultfs/sealed",
        "mv .vaultfs elsewhere",
        "rmdir .vaultfs",
        "touch n.md; mv n.md .vaultfs/",
        "mkdir -p d; mv -T d .vaultfs",
    ],
)
def test_generated_tree_is_read_only(script, mount_root, shared_vault):
    marker = shared_vault.read(".vaultfs/vault.json")
    assert run_shell(script, mount_root, check=False).returncode != 0
    assert shared_vault.read(".vaultfs/vault.json") == marker


def test_search_reflects_preceding_save(mount_root):
    hits = mount_root / ".vaultfs/search/quokka"
    assert not os.listdir(hits)
    (mount_root / "Animals.md").write_text("The quokka lives on an island.\n")
    assert [hit.resolve() for hit in hits.iterdir()] == [mount_root / "Animals.md"]
    assert "island" in hits.with_suffix(".md").read_text()
    (mount_root / "Animals.md").write_text("The quokka eats leaves.\n")
    assert "leaves" in hits.with_suffix(".md").read_text()
    (mount_root / "Animals.md").unlink()
    assert not os.listdir(hits)


def test_missing_entry_raises_enoent(mount_root):
    with assert_errno(errno.ENOENT):
        (mount_root / ".vaultfs/nothing").stat()


def test_slow_listing_is_computed_once_for_all_entries(monkeypatch):
    monkeypatch.setattr(generated_tree, "RESULT_TTL_SECONDS", 0.01)
    looked_up_paths = []

    async def look_up(path, is_restricted):
        looked_up_paths.append(path)
        await trio.sleep(0.3)
        return GeneratedDirectory(
            {str(number): GeneratedSymlink("note.md") for number in range(20)}
        )

    async def list_with_attributes():
        tree = generated_tree.GeneratedTree(".vaultfs", look_up, None)
        inode = tree.lookup_root().st_ino
        for name in await tree.list_names(inode):
            await tree.lookup(inode, name)

    trio.run(list_with_attributes)
    assert looked_up_paths == [""]
