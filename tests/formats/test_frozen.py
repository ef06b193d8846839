"""Stored data opens unchanged in every later release, and a newer format is refused."""

import json
import shutil
from pathlib import Path

import pytest

from tests.formats import frozen
from tests.support.learning import ScriptedModel, capture_conversation
from tests.support.sandbox import SandboxVault
from vaultfs.agents.switches import load_switches
from vaultfs.core.marker import FORMAT
from vaultfs.core.paths import get_socket_path
from vaultfs.protocol.operations.audit import VerifyAudit
from vaultfs.protocol.operations.daemon import Check, Status
from vaultfs.protocol.operations.forget import ConfirmForget
from vaultfs.protocol.operations.learning import DecideReview, RetryJobs
from vaultfs.protocol.operations.notes import Delete, Show, Store
from vaultfs.protocol.operations.recall import Recall
from vaultfs.protocol.operations.redaction import Reveal
from vaultfs.web.credentials import Credentials

FORMATS = range(1, FORMAT + 1)
NEWER_FORMAT = '{"format": 99, "version": 99, "keys": "of another shape", "tokens": 1}'


def restore_fixture(name, base):
    """Copies the fixture `name` into the sandbox `base`. Returns its vault and expected output."""
    source = frozen.FIXTURE_DIRECTORY / name
    shutil.copytree(source / "vault", base / "vault")
    vault = SandboxVault(base / "vault")
    path_hash = frozen.get_path_hash(vault)
    for file in source.rglob("*"):
        if file.is_file():
            copy = base / str(file.relative_to(source)).replace(frozen.PATH_HASH_MARKER, path_hash)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
    return vault, json.loads((base / "answers.json").read_text())


def read_notes(vault):
    return {path.relative_to(vault.root): path.read_bytes() for path in vault.root.rglob("*.md")}


def assert_records_kept(actual_records, expected_records):
    """Later releases may add records and fields, but change none."""
    assert expected_records
    by_id = {record["id"]: record for record in actual_records}
    for expected in expected_records:
        assert expected.items() <= by_id[expected["id"]].items()


@pytest.mark.parametrize("version", FORMATS)
def test_frozen_vault_opens_unchanged(version, own_sandbox):
    vault, expected = restore_fixture(f"format-{version}", own_sandbox)
    notes = read_notes(vault)
    record_files = list((vault.home.state / "learning").rglob("*.json"))
    vault.wait()
    assert read_notes(vault) == notes
    assert (vault.call(Check()).differences, vault.call(Status()).problems) == ([], {})
    assert vault.call(Recall(query="MySQL")).results[0].title == "Orders use Postgres"
    assert vault.call(Recall(query="迁移")).results[0].path == "journal/2027-01-02.md"
    assert frozen.DEPLOY_TEXT in vault.call(Reveal("Deploy")).text
    assert Credentials(vault.home).find_token(f"vfs_{frozen.TOKEN_DIGITS}").role == "viewer"

    assert vault.call(VerifyAudit()).problems == []
    assert vault.run_json("audit")["records"][-len(expected["audit"]) :] == expected["audit"]
    assert "failed" in {job["state"] for job in expected["jobs"]}
    assert_records_kept(vault.run_json("jobs")["jobs"], expected["jobs"])
    assert all(path.exists() for path in record_files)  # an unreadable record would be deleted

    # The config still redacts, the key gives the same placeholders, and the tombstone applies.
    copy = vault.call(Store(content=frozen.DEPLOY_TEXT, title="Again")).path
    assert vault.read(copy).splitlines()[-1] == vault.read("kb/facts/Deploy.md").splitlines()[-1]
    prompts = "Good morning", f"Plan {frozen.FORGOTTEN_TEXT}"
    captured = vault.read(capture_conversation(vault, "shop", *prompts, at=1.7e9))
    assert "Good morning" in captured and frozen.FORGOTTEN_TEXT not in captured
    vault.call(Delete("Orders use Postgres"))
    assert vault.read("MySQL.md") == frozen.SUPERSEDED_NOTE


@pytest.mark.parametrize("version", FORMATS)
def test_frozen_pending_work_is_finished(version, own_sandbox):
    vault, expected = restore_fixture(f"format-{version}-pending", own_sandbox)
    assert vault.find_traces(frozen.INTERRUPTED_TEXT)
    assert load_switches() == {frozen.DISABLED_PROJECT: False}

    # The journal: the new daemon finishes the forget that the old one began.
    vault.wait()
    assert vault.find_traces(frozen.INTERRUPTED_TEXT) == []
    assert vault.read("Agenda.md") == "- budget\n- hiring\n"
    assert not (vault.root / "Audit/Scope.md").exists()
    outcome = vault.call(ConfirmForget(expected["interrupted_plan"]))
    assert (outcome.sealed, outcome.traces) == (1, [])
    assert frozen.KEYWORD in vault.call(Reveal("Codename")).text  # both notes had this value

    # The plan that was only previewed.
    assert vault.call(ConfirmForget(expected["previewed_plan"])).traces == []
    assert vault.find_traces(frozen.PREVIEWED_TEXT) == [] and "rent" in vault.read("Lease.md")

    assert_records_kept(vault.run_json("jobs")["jobs"], expected["jobs"])
    assert_records_kept(vault.run_json("review")["items"], expected["reviews"])
    assert_records_kept(vault.run_json("preferences")["candidates"], expected["candidates"])

    # The failed job resumes from its saved plan, without extracting again.
    with ScriptedModel() as model:
        vault.configure(model.make_config())
        vault.call(RetryJobs())
        vault.wait()
        assert not model.get_payloads("turns")
    assert "Restart the gateway with make." in vault.call(Show("Gateway restart")).body

    (review,), (candidate,) = expected["reviews"], expected["candidates"]
    for record in (review, candidate):
        assert record["text"] in vault.read(vault.call(DecideReview(record["id"], "accept")).path)
    assert vault.call(Show(review["clashes_with"])).status == "superseded"
    assert vault.call(VerifyAudit()).problems == []


@pytest.mark.parametrize("version", FORMATS)
def test_frozen_backups_restore(version, own_sandbox, make_vault):
    source, _ = restore_fixture(f"format-{version}", own_sandbox)
    target = make_vault(name="restored")
    # An export of version 1 has no sealed values.
    shutil.copytree(source.root / ".vaultfs/sealed", target.root / ".vaultfs/sealed")
    target.run_cli("key", "import", own_sandbox / "locked-key.json")
    target.run_cli("import", own_sandbox / "export.json")
    target.wait()
    assert read_notes(target) == read_notes(source)
    assert frozen.DEPLOY_TEXT in target.call(Reveal("Deploy", passphrase=frozen.PASSPHRASE)).text


def test_frozen_pack_opens_in_its_vault_and_from_its_export(own_sandbox, make_vault):
    source, expected = restore_fixture("packs-1", own_sandbox)
    assert "@" not in source.read(expected["path"])
    assert frozen.CONTACTS_TEXT in source.call(Reveal("Contacts")).text
    source.run_cli("key", "export", own_sandbox / "key.json")
    target = make_vault(name="restored")
    target.run_cli("key", "import", own_sandbox / "key.json")
    target.run_cli("import", own_sandbox / "export.json")
    assert frozen.CONTACTS_TEXT in target.call(Reveal("Contacts")).text


def test_vault_path_hash_is_stable():
    assert get_socket_path(Path("/vault")).stem == "439d4d5ddf354d6e"


@pytest.mark.parametrize(
    ("pattern", "content", "command"),
    [
        ("vault/.vaultfs/vault.json", NEWER_FORMAT, "status"),
        ("*/data/*/key.json", NEWER_FORMAT, "status"),
        ("*/data/*/key.json", NEWER_FORMAT, "key import locked-key.json"),
        ("locked-key.json", NEWER_FORMAT, "key import locked-key.json"),
        ("*/data/*/audit-*.json", NEWER_FORMAT, "status"),
        ("*/data/*/access.json", NEWER_FORMAT, "token add other --role viewer"),
        ("*/config/*/config.toml", "format = 99\n[later]\n", "status"),
        ("export.json", '{"format": "vaultfs", "version": 99, "notes": 1}', "import export.json"),
    ],
)
def test_newer_format_is_refused_and_unchanged(own_sandbox, pattern, content, command):
    vault, _ = restore_fixture(f"format-{FORMAT}", own_sandbox)
    (file,) = own_sandbox.glob(pattern)
    file.write_text(content)
    result = vault.run_cli(*command.split(), cwd=own_sandbox, check=False)
    assert result.returncode
    assert "needs a newer vaultfs" in result.stderr
    assert file.read_text() == content


def test_newer_job_is_refused_and_kept(own_sandbox):
    vault, _ = restore_fixture(f"format-{FORMAT}", own_sandbox)
    job_file = vault.home.state / "learning/jobs/later.v99.json"
    job_file.write_text("{}")
    assert "needs a newer vaultfs" in vault.run_cli("jobs", check=False).stderr
    assert job_file.exists()
