"""Rounds without a daemon, so that a save or a crash can fall between two given steps."""

from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import trio

from tests.support.computer import Computer
from tests.support.sandbox import OWNER, wait_until
from tests.support.secrets import make_fake_token
from tests.support.store import decrypt_sealed_values, open_store
from vaultfs.core.config import Config
from vaultfs.core.errors import InvalidInput, VaultError
from vaultfs.core.git import GitError, GitRunner
from vaultfs.core.marker import write_marker
from vaultfs.core.paths import VaultPaths
from vaultfs.core.records import RecordStore
from vaultfs.forget.concurrent_edits import create_scrub_function
from vaultfs.store.vault import Vault
from vaultfs.sync.key_bundle import decrypt_bundle
from vaultfs.sync.merging import Resolution, Version, resolve_file
from vaultfs.sync.remote import find_default_branch, normalize_remote
from vaultfs.sync.repository import Repository
from vaultfs.sync.rounds import BranchUpdate, Round
from vaultfs.sync.setup import prepare_repository

LINES = "".join(f"line {number}\n" for number in range(6))


class Laptop(Computer):
    def open_vault(self, store, remote):
        self.store, self.vault = store, Vault(VaultPaths(self.root), Config(), None, store, None)
        self.state = trio.run(prepare_repository, store, str(remote), "main")

    def run_round(self, after_commit=lambda: None):
        async def run_steps():
            journal = RecordStore(self.base / "journal", BranchUpdate)
            with Repository(self.store, self.base / "scratch", "main") as repository:
                steps = Round(
                    self.vault,
                    repository,
                    self.state,
                    journal,
                    partial(create_scrub_function, self.vault.store),
                    allow_deletions=False,
                )
                await steps.finish_interrupted_update()
                await steps.commit_changes({})
                after_commit()
                await steps.fetch_remote()
                await steps.exchange_commits()
                return steps.result

        return trio.run(run_steps)

    def save(self, path, text):
        self.store.write(path, text.encode(), caller=OWNER)


@pytest.fixture
def computers(tmp_path):
    laptop, phone, remote = Laptop(tmp_path / "a"), Computer(tmp_path / "b"), tmp_path / "remote"
    phone.run_git("init", "--bare", "-b", "main", remote)
    laptop.write("Note.md", LINES)
    write_marker(laptop.root, "0" * 32)
    with open_store(laptop.root) as store:
        laptop.open_vault(store, remote)
        laptop.run_round()
        phone.run_git("clone", remote, "vault")
        yield laptop, phone


def test_save_during_a_round_is_merged(computers):
    laptop, phone = computers
    for path in ("New.md", "Directory/Inner.md", "File"):
        phone.write(path, "phone\n")
    phone.write("Note.md", LINES.replace("line 0", "phone"))
    phone.push_all()

    def save_files():
        laptop.save("Note.md", LINES.replace("line 5", "laptop"))
        for path in ("New.md", "Directory", "File/Inner.md"):
            laptop.save(path, "laptop\n")

    copies = sorted(laptop.run_round(save_files).conflicts)
    assert laptop.read("Note.md") == LINES.replace("line 0", "phone").replace("line 5", "laptop")
    assert list(map(laptop.read, copies)) == ["laptop\n", "phone\n", "phone\n"]
    kept = ("Directory/Inner.md", "File/Inner.md", "New.md")
    assert list(map(laptop.read, kept)) == ["phone\n", "laptop\n", "laptop\n"]
    laptop.run_round()
    phone.run_git("pull")
    assert phone.read_files() == laptop.read_files()


def test_save_during_a_round_survives_a_remote_deletion(computers):
    laptop, phone = computers
    (phone.root / "Note.md").unlink()
    phone.push_all()
    laptop.run_round(lambda: laptop.save("Note.md", LINES + "laptop\n"))
    assert laptop.read("Note.md") == LINES + "laptop\n"


@pytest.mark.parametrize("failing_path", ["Second.md", ".git/refs/heads/main", ".git/index"])
def test_interrupted_checkout_is_finished_without_a_commit(computers, monkeypatch, failing_path):
    laptop, phone = computers
    for path in ("Note.md", "Second.md"):
        phone.write(path, "version 1\n")
    phone.push_all()
    install = laptop.store.verbatim.install_file

    def install_or_fail(path, *arguments, **options):
        if path == failing_path:
            raise InterruptedError
        install(path, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(laptop.store.verbatim, "install_file", install_or_fail)
        laptop.run_round()
    (laptop.root / ".git/index.lock").touch(0o400)  # as a killed daemon leaves it
    phone.write("Note.md", "version 2\n")
    phone.push_all()
    result = laptop.run_round()
    assert (result.committed, result.conflicts, result.pushed) == (0, [], False)
    assert laptop.read_files() == phone.read_files()
    assert laptop.run_git("status", "--porcelain").stdout == ""


def test_push_that_loses_a_race_is_merged_and_repeated(computers, monkeypatch):
    laptop, phone = computers
    push = Repository.push

    def push_after_phone(repository, remote):
        monkeypatch.setattr(Repository, "push", push)
        phone.write("Phone.md", "phone\n")
        phone.push_all()
        push(repository, remote)

    monkeypatch.setattr(Repository, "push", push_after_phone)
    laptop.save("Laptop.md", "laptop\n")
    assert laptop.run_round().pushed and laptop.read("Phone.md") == "phone\n"


def test_large_note_is_masked_and_its_value_is_sealed_in_the_same_commit(computers):
    laptop, phone = computers
    token = make_fake_token()
    laptop.write("Large.md", LINES * 1000 + f"Key {token}\n")
    laptop.run_round()
    phone.run_git("pull")
    assert token not in phone.read("Large.md") and token in laptop.read("Large.md")
    with open_store(phone.root) as store:
        assert decrypt_sealed_values(store) == {token.encode()}


def test_unusual_names_and_line_endings_arrive_unchanged(computers):
    laptop, phone = computers
    laptop.write(".gitattributes", "* text=auto\n")
    for name in ('a "b" \\c.md', "line\nbreak.md", " -space .md", ":(top)*.md", "\udcff.md"):
        laptop.write(name, b"\xef\xbb\xbfone\r\ntwo")
    laptop.run_round()
    phone.run_git("pull", "-q")
    assert phone.read_files() == laptop.read_files()


def test_name_that_is_too_long_here_stays_in_the_repository(computers):
    laptop, phone = computers
    name = "长" * 100 + ".md"
    blob = phone.run_git("rev-parse", "HEAD:Note.md").stdout.strip()
    phone.run_git("update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    phone.run_git("commit", "-m", "From macOS")
    phone.run_git("push")
    laptop.run_round()
    laptop.save("Other.md", "Text\n")
    assert laptop.run_round().committed == 1
    assert name in laptop.run_git("ls-tree", "-z", "--name-only", "main").stdout


def test_nested_repository_is_skipped(computers):
    laptop, _ = computers
    laptop.run_git("init", "Code")
    laptop.write("Code/README.md", "Text\n")
    assert list(laptop.run_round().skipped) == ["Code/"]


def test_repack_keeps_the_commits_of_other_branches(computers, monkeypatch):
    laptop, _ = computers
    draft = laptop.run_git("commit-tree", "-m", "Draft", "HEAD^{tree}").stdout.strip()
    laptop.run_git("branch", "draft", draft)
    monkeypatch.setattr("vaultfs.sync.repository._MAX_SAMPLED_OBJECTS", -1)
    with Repository(laptop.store, laptop.base / "scratch", "main") as repository:
        repository.repack_if_needed()
    assert laptop.run_git("count-objects").stdout.startswith("0 objects")
    laptop.run_git("fsck", "--strict")


@pytest.mark.parametrize("forget_is_ours", [True, False])
def test_conflict_with_a_forget_keeps_only_the_added_lines(forget_is_ours):
    base = b"Plan\nquokka deal\nold date\n"
    sides = [Version(b"Plan\n", lambda _, data: data), Version(b"Plan\nquokka deal\nnew date\n")]
    ours, theirs = sides if forget_is_ours else reversed(sides)
    assert resolve_file("Note.md", base, ours, theirs) == Resolution(b"Plan\n", b"new date\n")
    assert resolve_file("journal/Day.md", base, ours, theirs) == Resolution(b"Plan\nnew date\n")


@pytest.mark.parametrize(
    "remote",
    ["", "--upload-pack=x", "a\nb", "https://me:{}@example.com/v.git", "https://{}@example.com/v"],
)
def test_invalid_remote_is_rejected(remote):
    with pytest.raises(InvalidInput):
        normalize_remote(remote.format(make_fake_token()))


def test_remote_inside_a_vault_is_rejected(computers):
    laptop, _ = computers
    for prefix in ("", "file://"):
        with pytest.raises(InvalidInput, match="outside any vault"):
            normalize_remote(f"{prefix}{laptop.root}/backup.git")


def test_default_branch_of_an_empty_remote_is_used(tmp_path):
    Computer(tmp_path).run_git("init", "--bare", "-b", "trunk", tmp_path / "remote")
    assert find_default_branch(str(tmp_path / "remote")) == "trunk"


def test_remote_that_asks_for_a_password_fails_without_a_prompt(computers, monkeypatch, tmp_path):
    class Unauthorized(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    laptop, _ = computers
    (dialog := tmp_path / "dialog").write_text(f"#!/bin/sh\ntouch {tmp_path}/prompted\n")
    dialog.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(dialog))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Unauthorized) as server:
        Thread(target=server.handle_request, daemon=True).start()
        laptop.state.remote = f"http://127.0.0.1:{server.server_port}/vault.git"
        with pytest.raises(GitError, match="terminal prompts disabled"):
            laptop.run_round()
    assert not (tmp_path / "prompted").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"format": 99}', "needs a newer vaultfs"),
        (b"<<<<<<<", "is damaged"),
        (b'{"format": 1, "salt": "", "ciphertext": ""}', "is damaged"),
    ],
)
def test_unreadable_key_bundle_names_the_cause(data, message):
    with pytest.raises(VaultError, match=message):
        decrypt_bundle(data, "passphrase")


def test_runner_times_out_and_terminates_child_processes(tmp_path):
    script = f"alias.hang=!sleep 100 & echo $! > {tmp_path}/pid; wait"
    with GitRunner(tmp_path, settings=(script,)) as git, pytest.raises(GitError, match="timed out"):
        git.run("hang", timeout=2)
    wait_until(lambda: not is_running((tmp_path / "pid").read_text().strip()))


def is_running(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False
