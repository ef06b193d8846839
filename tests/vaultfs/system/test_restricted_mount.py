"""Hidden and read-only directories on the mount, for a command under `confine`."""

import os
import subprocess

import pytest

from tests.support.confined_shell import start_confined_shell
from tests.support.mounting import mount_vault
from tests.support.sandbox import SandboxVault, wait_until
from vaultfs.protocol.operations.notes import Delete

SECRET_WORD = "pangolin"
CAPTURE = {"capture_output": True, "text": True}
CONFIG = """
[agents]
read_only = ["Reference"]
hidden = ["private", "Work/HR", "Diary.md", "Later/Inner", {}]
"""
HIDDEN_TEXT = (
    f"---\ntype: decision\ntags: [{SECRET_WORD}]\n---\n"
    f"The {SECRET_WORD} migration of [[Hub]] and [[{SECRET_WORD} gap]]\n- [ ] {SECRET_WORD}\n"
)
HIDDEN_PATHS = (f"Private/{SECRET_WORD}.md", "Private/Salary.md", "Work/HR/Review.md", "Diary.md")
FILES = dict.fromkeys((*HIDDEN_PATHS, "Private/Trashed.md"), HIDDEN_TEXT) | {
    "Hub.md": "The migration\n",
    "Work/Open.md": "Open\n",
    "Reference/Rules.md": "---\nrefs: '[[Hub]]'\n---\nRules\n",
    ".obsidian/workspace.json": f'["Private/{SECRET_WORD}.md"]',
}


@pytest.fixture(scope="module")
def vault(sandbox):
    vault = SandboxVault(sandbox / "home" / "vault", FILES, config=CONFIG.format(""))
    script = "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a"
    subprocess.run(["sh", "-ec", script], cwd=vault.root, check=True)
    (vault.root / "shortcut").symlink_to("Private")
    vault.wait()
    vault.call(Delete("Trashed"))
    return vault


@pytest.fixture(scope="module")
def mount(vault, sandbox):
    with mount_vault(vault, sandbox / "home" / "memory") as path:
        vault.wait()
        yield path


@pytest.fixture(scope="module")
def agent(mount):
    with start_confined_shell(mount) as run:
        yield run


@pytest.fixture(autouse=True)
def fill_kernel_caches(mount):
    assert SECRET_WORD in subprocess.run(["grep", "-r", SECRET_WORD, mount], **CAPTURE).stdout


def test_listing_and_content_omit_hidden_files(agent, mount):
    result = agent("find . | sort")
    expected = ". ./Hub.md ./Reference ./Reference/Rules.md ./Work ./Work/Open.md ./shortcut"
    assert sorted(result.stdout.split()) == expected.split() and not result.stderr
    assert not agent(f"grep -Rs {SECRET_WORD} .").stdout
    assert {"Private", "Diary.md", ".git"} <= set(os.listdir(mount))


@pytest.mark.parametrize(
    "path",
    [
        *HIDDEN_PATHS,
        *("Private", "shortcut/Salary.md", "Work/../Private/Salary.md", ".git/HEAD"),
        *(".trash/Trashed.md", ".obsidian/workspace.json", ".vaultfs/history/Private/Salary.md"),
        *(".vaultfs/backlinks/Salary", f".vaultfs/tags/{SECRET_WORD}", ".vaultfs/similar/Salary"),
    ],
)
def test_hidden_path_does_not_exist(agent, mount, path):
    for command in ("stat", "cat", "chmod u+r", "rm -r"):
        (mount / path).stat()
        result = agent(f"{command} {path}")
        assert "No such file" in result.stderr and not result.stdout, command


@pytest.mark.parametrize(
    "script",
    [
        "cat .vaultfs/search/migration.md",
        "ls -l .vaultfs/search/migration/ .vaultfs/similar/Work%2FOpen.md/",
        "ls -l .vaultfs/backlinks/Hub/",
        "ls .vaultfs/backlinks",
        "ls .vaultfs/tags",
        "ls .vaultfs/current",
        "ls .vaultfs/history",
        *(f"cat .vaultfs/{name}" for name in ("tasks", "unresolved", "orphans", "changes")),
        "vaultfs recall migration",
    ],
)
def test_generated_tree_omits_hidden_files(agent, vault, mount, script):
    environment = os.environ | {"VAULTFS_VAULT": str(vault.root)}
    for_owner = subprocess.run(["sh", "-c", script], cwd=mount, env=environment, **CAPTURE).stdout
    result = agent(script)
    assert result.returncode == 0, result.stderr
    for word in (SECRET_WORD, "Private", "Diary"):
        assert word not in result.stdout
    assert result.stdout != for_owner


def test_repository_and_vault_directory_do_not_expose_hidden_files(agent):
    for script in ("git show HEAD", "ls ../vault/Private", "vaultfs export", "vaultfs status"):
        result = agent(script)
        assert result.returncode and not result.stdout, script
    assert "notes: 3\n" in agent("cat .vaultfs/status").stdout


@pytest.mark.parametrize(
    "script",
    [
        "echo x >> Reference/Rules.md",
        "echo x > Reference/Rules.md",
        "touch Reference/Rules.md",
        "touch Reference/New.md",
        "chmod 0 Reference/Rules.md",
        "sed -i s/R/r/ Reference/Rules.md",
        "rm -f Reference/Rules.md",
        "mkdir reference",
        "ln -s x Reference/link",
        "mv Reference Mine",
        "mv Reference/Rules.md .",
        "mv Hub.md Reference/",
        "mv Hub.md Diary.md",
        "echo x > Diary.md",
        "mkdir Private",
        "mv Work Moved",
        "ln -s Work Later",
        "mkdir .git",
    ],
)
def test_protected_path_cannot_be_changed(agent, vault, script):
    assert "Permission denied" in agent(script).stderr
    for path in (*HIDDEN_PATHS, "Hub.md", "Reference/Rules.md"):
        assert vault.read(path) == FILES[path]


def test_rename_on_the_mount_repairs_no_link_in_a_read_only_note(agent, vault):
    assert agent("cat Reference/Rules.md; mv Hub.md Work/Centre.md").returncode == 0
    vault.wait()
    assert vault.read("Reference/Rules.md") == FILES["Reference/Rules.md"]
    assert agent("mv Work/Centre.md Hub.md").returncode == 0


def test_cached_entry_is_hidden_after_a_rename_or_a_config_change(agent, vault, mount):
    for directory in ("Draft/Inner", "Plans"):
        (mount / directory).mkdir(parents=True)
        (mount / directory / "a.md").write_text("a")
        assert agent(f"cat {directory}/a.md").stdout == "a"
    (mount / "Draft").rename(mount / "Later")
    assert "No such file" in agent("cat Later/Inner/a.md").stderr
    wait_until(lambda: agent("stat Later/Inner").returncode)
    vault.configure(CONFIG.format('"Plans"'))
    vault.wait()
    assert agent("test -e Plans").returncode
    vault.configure("")
    vault.wait()
    assert agent("cat Plans/a.md; echo x > Reference/New.md").returncode == 0
