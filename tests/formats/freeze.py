"""Writes the missing fixtures of the current format: `python -m tests.formats.freeze`.

`format-N` is an idle vault with its home directory and backups. `format-N-pending` is one whose
daemon was killed during a forget, with a record of each kind of unfinished work. `packs-1` has a
pack of sealed values, and an export of version 3. Run this with the release that introduces a
format. An existing fixture is never rewritten.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import msgspec
from nacl.public import PrivateKey

from tests.formats import frozen
from tests.support.learning import (
    HttpReply,
    ScriptedModel,
    capture_conversation,
    make_knowledge_item,
    make_knowledge_reply,
    make_preference_reply,
    make_verdict_reply,
)
from tests.support.sandbox import (
    CHECKOUT,
    SandboxVault,
    build_environment,
    clean_up,
    find_files_containing,
)
from vaultfs.agents.switches import set_switch
from vaultfs.audit.chain import Anchor
from vaultfs.core.errors import Unavailable
from vaultfs.core.files import write_private_file
from vaultfs.core.marker import FORMAT, write_marker
from vaultfs.protocol.operations.forget import ConfirmForget, Intent, PreviewForget
from vaultfs.protocol.operations.notes import AppendJournal, Store
from vaultfs.redact.keyring import Key, Keyring, save_keyring
from vaultfs.web.credentials import Credentials

CONFIG = f'[redaction]\nkeywords = ["{frozen.KEYWORD}"]\n\n[audit]\nkeep_mib = 8\n'
# Everything that cannot be rebuilt from the notes.
FROZEN_GLOBS = (
    "vault/**/*",
    "vaultfs-home/config/**/*",
    "vaultfs-home/data/**/*",
    "vaultfs-home/state/vaults/*/audit/*",
    "vaultfs-home/state/vaults/*/forget/*",
    "vaultfs-home/state/vaults/*/learning/**/*",
    "*.json",
)


def create_vault(base, files):
    """Returns a vault whose id, key and audit anchor are constants."""
    write_marker(base / "vault", frozen.VAULT_ID)
    vault = SandboxVault(base / "vault", files, config=CONFIG)
    private_key = PrivateKey(bytes(32))
    key = Key(bytes(32), bytes(private_key.public_key), bytes(private_key))
    save_keyring(vault.home.key_file, Keyring(keys=(key,)))
    write_private_file(vault.home.audit_anchor_file, msgspec.json.encode(Anchor(bytes(32))))
    return vault, key


def preview_forget(vault, text):
    return vault.call(PreviewForget(Intent(text=text))).plan


def build_idle_vault(base):
    """Returns the vault, and the command output that later releases must reproduce."""
    vault, key = create_vault(base, {"MySQL.md": frozen.SUPERSEDED_NOTE})
    save_keyring(base / "locked-key.json", Keyring(keys=(key.lock(frozen.PASSPHRASE),)))
    with patch("secrets.token_hex", return_value=frozen.TOKEN_DIGITS):
        Credentials(vault.home).add_token("reader", "viewer", None)
    vault.call(Store(content="Orders use Postgres", type="decision", supersedes=("MySQL",)))
    vault.call(Store(content=frozen.DEPLOY_TEXT, title="Deploy"))
    vault.call(AppendJournal("订单迁移完成", "2027-01-02"))
    vault.call(Store(content=f"About {frozen.FORGOTTEN_TEXT}"))
    vault.call(ConfirmForget(preview_forget(vault, frozen.FORGOTTEN_TEXT)))
    with ScriptedModel() as model:
        for question in ("messages", "turns"):
            model.queue_replies(question, *[HttpReply(400)] * 9)
        vault.run_cli("stop")
        vault.configure(CONFIG + model.make_config())
        capture_conversation(
            vault, "shop", "From now on, always answer in Chinese.", session="one", wait=False
        )
        vault.run_cli("wait", "--keyword", check=False)
        vault.run_cli("stop")
    vault.configure(CONFIG)
    vault.run_cli("export", base / "export.json")
    answers = {"jobs": vault.run_json("jobs")["jobs"], "audit": vault.run_json("audit")["records"]}
    vault.run_cli("stop")
    return vault, answers


def build_pending_vault(base):
    """Like `build_idle_vault`, but the daemon is killed right after it writes a forget journal."""
    kill_trigger = base / "kill-trigger"
    killer_directory = CHECKOUT / "tests/vaultfs/forget/killer"
    os.environ["KILL_FUSE"] = str(kill_trigger)
    os.environ["PYTHONPATH"] = os.pathsep.join([str(killer_directory), *sys.path])
    files = {
        "Lease.md": f"rent\n\n{frozen.PREVIEWED_TEXT}\n",
        "Agenda.md": f"- budget\n- {frozen.INTERRUPTED_TEXT}\n- hiring\n",
        "Audit/Scope.md": f"{frozen.INTERRUPTED_TEXT}\n",
    }
    vault, _ = create_vault(base, files)
    set_switch(frozen.DISABLED_PROJECT, False)
    vault.call(Store(content=frozen.KEYWORD, title="Codename"))
    vault.call(Store(content=frozen.DEPLOY_TEXT, title=frozen.INTERRUPTED_TEXT))
    vault.call(Store(content="The gateway has port 8080.", project="shop"))
    with ScriptedModel() as model:
        vault.configure(CONFIG + model.make_config())
        model.queue_replies("messages", make_preference_reply("Too long", "Keep answers short."))
        model.queue_replies(
            "turns",
            make_knowledge_reply(
                make_knowledge_item("Gateway port", "The gateway may have port 9090.")
            ),
        )
        model.queue_replies("notes", make_verdict_reply("review", "8080"))
        capture_conversation(vault, "shop", "Too long. Which port has the gateway?", session="one")
        # This job fails after it has saved its plan.
        model.queue_replies(
            "turns",
            make_knowledge_reply(
                make_knowledge_item("Gateway restart", "Restart the gateway with make.")
            ),
        )
        model.queue_replies("notes", *[HttpReply(400)] * 9)
        capture_conversation(
            vault, "shop", "How do I restart the gateway?", session="two", wait=False
        )
        vault.run_cli("wait", "--keyword", check=False)
        vault.run_cli("stop")
    vault.configure(CONFIG)
    answers = {
        "jobs": vault.run_json("jobs")["jobs"],
        "reviews": vault.run_json("review")["items"],
        "candidates": vault.run_json("preferences")["candidates"],
        "previewed_plan": preview_forget(vault, frozen.PREVIEWED_TEXT),
        "interrupted_plan": preview_forget(vault, frozen.INTERRUPTED_TEXT),
    }
    kill_trigger.write_text("drop")  # the first step after the journal is written
    with suppress(Unavailable):
        vault.call(ConfirmForget(answers["interrupted_plan"]))
    assert (vault.home.state / "forget/journal").exists()
    return vault, answers


def build_packed_vault(base):
    vault, _ = create_vault(base, {})
    path = vault.call(Store(content=frozen.CONTACTS_TEXT, title="Contacts")).path
    vault.run_cli("export", base / "export.json")
    vault.run_cli("stop")
    assert list(vault.root.glob(".vaultfs/sealed/packs/*"))
    return vault, {"path": path}


def freeze_vault(build_vault, base, target):
    vault, answers = build_vault(base)
    (base / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    for git_rules in vault.root.glob(".vaultfs/.git*"):
        git_rules.unlink()  # they would apply to this repository
    path_hash = frozen.get_path_hash(vault)
    for file in (path for pattern in FROZEN_GLOBS for path in base.glob(pattern) if path.is_file()):
        copy = target / str(file.relative_to(base)).replace(path_hash, frozen.PATH_HASH_MARKER)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    local_paths = (base, CHECKOUT, sys.prefix)
    for private_text in (*map(str, local_paths), frozen.SEALED_VALUES[1], frozen.FORGOTTEN_TEXT):
        assert not find_files_containing(private_text, target)


def main():
    builders = {
        f"format-{FORMAT}": build_idle_vault,
        f"format-{FORMAT}-pending": build_pending_vault,
        "packs-1": build_packed_vault,
    }
    for name, build_vault in builders.items():
        target = frozen.FIXTURE_DIRECTORY / name
        if not target.exists():
            with tempfile.TemporaryDirectory() as directory:
                base = Path(directory).resolve()
                os.environ.update(build_environment(base))
                try:
                    freeze_vault(build_vault, base, target)
                finally:
                    clean_up(base)


if __name__ == "__main__":
    main()
