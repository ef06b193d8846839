"""A real Node.js that is named `obsidian`, beside other readers of the same files."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support.mounting import mount_vault, sync_mount
from tests.support.sandbox import SandboxVault
from tests.support.secrets import make_fake_email, make_fake_token, make_random_text
from tests.support.terminal import run_on_terminal
from vaultfs.core.config import Config
from vaultfs.core.settings import RedactionSettings
from vaultfs.core.system_mode import SystemVault
from vaultfs.protocol.operations.audit import ReadAudit
from vaultfs.protocol.operations.forget import ConfirmForget, Intent, PreviewForget
from vaultfs.protocol.operations.notes import Show
from vaultfs.protocol.operations.redaction import SetTrusted
from vaultfs.redact import placeholder
from vaultfs.secrets.trust import TrustedPrograms

pytestmark = pytest.mark.timeout(120)

# Evaluates each line of its input, so that one process serves many tests.
SCRIPT = """
const fs = require("fs"), child_process = require("child_process");
require("readline").createInterface({input: process.stdin})
    .on("line", async line => console.log(JSON.stringify(await eval(line) ?? null)));
"""
READ_SCRIPT = "process.stdout.write(require('fs').readFileSync(process.argv[1]))"
# Node.js has no mmap. Prints what a private mapping, read(2) and then `cat` get.
MMAP_SCRIPT = """
import json, mmap, subprocess, sys
with open(sys.argv[1], "rb", buffering=0) as file:
    mapping = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
    results = [mapping[:], file.read(), subprocess.check_output(["cat", sys.argv[1]]), mapping[:]]
print(json.dumps([result.decode() for result in results]))
"""


@pytest.fixture(scope="module")
def vault(sandbox):
    return SandboxVault(sandbox / "vault", config="[audit]\njournald = false\n")


@pytest.fixture(scope="module")
def mount(vault):
    with mount_vault(vault) as path:
        yield path


@pytest.fixture(scope="module")
def executable(sandbox):
    (sandbox / "app").mkdir()
    return shutil.copy(shutil.which("node"), sandbox / "app" / "obsidian")


@pytest.fixture(scope="module")
def obsidian(executable):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([executable, "-e", SCRIPT], **pipes) as process:

        def evaluate(template, *arguments):
            code = template % tuple(json.dumps(str(argument)) for argument in arguments)
            print(code, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        evaluate.read = lambda path: evaluate("fs.promises.readFile(%s, 'utf8')", path)
        evaluate.write = lambda path, text: evaluate("fs.promises.writeFile(%s, %s)", path, text)
        yield evaluate


@pytest.fixture
def contact(mount, request):
    """A note with one address, and its clear text."""
    path = mount / f"{request.node.originalname}.md"
    path.write_text(text := f"Mail {make_fake_email()} today\n")
    return path, text


def run_command(*arguments, **options):
    return subprocess.check_output(list(map(str, arguments)), text=True, timeout=60, **options)


@pytest.mark.parametrize("is_trusted_first", [True, False])
def test_only_the_trusted_program_reads_contacts(vault, mount, obsidian, is_trusted_first):
    email, token, link_token = make_fake_email(), make_fake_token(), make_random_text(32)
    text = f"{email}\nPhone: +1 415 736 2291\nhttps://zoom.us/j/81234567890?pwd={link_token}\n"
    path = mount / f"order-{is_trusted_first}.md"
    obsidian.write(path, f"{text}{token}\n")
    stored = vault.read(path.name)
    assert len(placeholder.PATTERN.findall(stored.encode())) == 4
    readers = [
        (obsidian.read, text + stored[len(text) :]),
        (lambda path: run_command("cat", path), stored),
        (lambda path: run_command("node", "-e", READ_SCRIPT, path), stored),
    ]
    for read, expected in 2 * (readers if is_trusted_first else readers[::-1]):
        assert read(path) == expected
    vault.wait()
    assert email not in vault.call(Show(path.name)).body and vault.find_traces(email) == []


def test_placeholders_that_span_two_reads_are_replaced(mount, obsidian):
    text = "".join(f"{index} {make_fake_email()} {'word ' * 900}\n" for index in range(40))
    (path := mount / "large.md").write_text(text)
    assert obsidian.read(path) == text
    script = "fs.createReadStream(%s, {highWaterMark: 13, end: 99}).reduce((a, b) => a + b, '')"
    assert obsidian(script, path) == text[:100]


def test_private_mapping_gets_placeholders(vault, contact):
    (path, text), python = contact, os.path.realpath(sys.executable)
    vault.call(SetTrusted(python, ("email",)))
    try:
        results = json.loads(run_command(sys.executable, "-c", MMAP_SCRIPT, path))
    finally:
        vault.call(SetTrusted(python, ()))
    stored = vault.read(path.name)
    assert results == [stored, text, stored, stored] and path.read_text() == stored != text


@pytest.mark.parametrize(
    "script",
    [
        "child_process.execFileSync('cat', [%s]) + ''",
        "child_process.execFileSync('cat', {stdio: [fd = fs.openSync(%s)]})"
        " + (fs.closeSync(fd), '')",
        f"child_process.execFileSync(process.execPath, ['-e', {READ_SCRIPT!r}, %s],"
        " {env: {ELECTRON_RUN_AS_NODE: '1'}}) + ''",
    ],
    ids=["own open", "inherited descriptor", "electron as node"],
)
def test_child_process_gets_placeholders(vault, obsidian, contact, script):
    path, text = contact
    assert obsidian(script, path) == vault.read(path.name) != text


def test_confined_command_gets_placeholders(vault, executable, contact):
    path, text = contact
    command = executable, "-e", READ_SCRIPT, path
    # Flatpak sets no_new_privs, as `confine` does.
    assert run_command("setpriv", "--no-new-privs", *command) == text
    confined = vault.run_cli("confine", "--", "setsid", "-w", "env", "-i", *command, cwd="/usr")
    assert confined.stdout == vault.read(path.name) != text


def test_shown_value_is_redacted_without_its_label(vault, mount, obsidian):
    number = "736 22" + make_random_text(2, "123456789")
    (mount / "label.md").write_text(f"Phone: {number}\n")
    (mount / "never shown.md").write_text(f"{number}\n")
    assert number in vault.read("never shown.md") and number not in vault.read("label.md")
    assert obsidian.read(mount / "label.md") == f"Phone: {number}\n"
    for name in ("label.md", "pasted.md"):
        obsidian.write(mount / name, f"Ann {number}\n")
        assert number not in vault.read(name) and obsidian.read(mount / name) == f"Ann {number}\n"


def test_large_note_is_written_back_and_typed_like_a_small_one(vault, mount, obsidian):
    path, body, number = mount / "long.md", "Some words.\n" * 4000, "737 2291"
    obsidian.write(path, f"{body}Phone: {number}\n")
    assert obsidian.read(path).endswith(f"{number}\n")
    obsidian.write(path, f"{number}\n{body * 2}")
    obsidian("fs.appendFileSync(%s, %s)", path, f"{number}\nthe password is ")
    for key in "different everywhere":
        obsidian.write(path, obsidian.read(path) + key)
    stored = vault.read(path.name)
    assert number not in stored and stored.endswith("the password is different everywhere")


def test_value_shown_by_an_earlier_daemon_is_redacted_without_its_label(make_vault, obsidian):
    vault, number = make_vault(), "736 2291"
    with mount_vault(vault) as mount:
        obsidian.write(mount / "a.md", f"Phone: {number}\n")
    vault.run_cli("stop")
    with mount_vault(vault) as mount:
        obsidian.write(mount / "a.md", f"{number}\n")
        assert number not in vault.read("a.md") and obsidian.read(mount / "a.md") == f"{number}\n"
        vault.run_cli("key", "passphrase", input="open sesame\nopen sesame\n")
        assert obsidian.read(mount / "a.md") == vault.read("a.md")
        assert "has a passphrase" in vault.run_cli("doctor", check=False).stdout


def forget_note(vault, path):
    assert not vault.call(ConfirmForget(vault.call(PreviewForget(Intent(note=path))).plan)).traces


def test_forget_drops_only_the_shown_values_of_its_note(vault, mount, obsidian):
    forgotten, kept = "738 2291", "739 2291"
    for name, number in (("forgotten.md", forgotten), ("kept.md", kept)):
        (mount / name).write_text(f"Phone: {number}\n")
        assert number in obsidian.read(mount / name)
    forget_note(vault, "forgotten.md")
    # Without a label, a number is redacted only while the daemon holds it in memory.
    obsidian.write(mount / "unlabelled.md", f"{forgotten} or {kept}\n")
    assert forgotten in vault.read("unlabelled.md") and kept not in vault.read("unlabelled.md")


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_forget_drops_typed_values(vault, mount, obsidian, is_forgotten):
    path, text = mount / f"typed {is_forgotten}.md", f"Mail {make_fake_email()}"
    path.write_text(text)
    stored = path.read_text()
    if is_forgotten:
        forget_note(vault, path.name)
    # Backspace in a placeholder restores the rest of a value that the daemon holds in memory.
    path.write_text(stored[:-1])
    assert obsidian.read(path) == (stored if is_forgotten else text)[:-1]


def test_masked_contact_is_shown(vault, mount, obsidian):
    vault.write_file("pulled.md", text := f"{make_fake_email()}\n")
    sync_mount(vault)
    assert obsidian.read(mount / "pulled.md") == text != (mount / "pulled.md").read_text()


def test_ambiguous_tag_and_link_target_keep_the_placeholder(vault, mount, obsidian, contact):
    path, text = contact
    stored = vault.read(path.name).split()[1]
    (mount / "link.md").write_text(f"[[{stored}|{stored}]]")
    assert obsidian.read(mount / "link.md") == f"[[{stored}|{text.split()[1]}]]"

    # Seal a second value under the same tag.
    (mount / "other.md").write_text(make_fake_email())
    first, second = (
        next((vault.root / ".vaultfs").rglob(f"{placeholder.get_tag(match)}*"))
        for name in (path.name, "other.md")
        for match in placeholder.PATTERN.finditer(vault.read(name).encode())
    )
    shutil.copy(second, first.with_name(first.name[:8] + second.name[8:]))
    (mount / "other.md").write_text(make_fake_email())
    obsidian.read(mount / "other.md")
    assert obsidian.read(path) == vault.read(path.name)


def test_audit_log_and_doctor_report_the_program(vault, executable, obsidian, contact):
    path, _ = contact
    run_command("cat", path)
    obsidian.read(path)
    (record,) = vault.call(ReadAudit(action="reveal", note=path.name)).records
    assert (record.interface, record.kinds) == ("mount", {"email": 1})
    report = vault.run_cli("doctor", check=False).stdout
    assert f"{executable} (trusted)" in report and "/cat" in report and "obsidian reads" in report


def test_credentials_are_trusted_only_on_a_terminal(vault, mount, obsidian):
    (path := mount / "token.md").write_text(text := f"{make_fake_token()} {make_fake_email()}")
    defaults = {"programs": {"obsidian": ["url_token", "phone", "email"]}}
    for command in (
        ["trust", "obsidian", "--kinds", "token"],
        ["config", "set", "redaction.trusted_programs.obsidian", "token"],
    ):
        assert vault.run_cli(*command, check=False).returncode == 5
    assert run_on_terminal(vault, "trust", "obsidian", "--kinds", "Token,email")[0] == 0
    assert obsidian.read(path) == text
    assert vault.run_json("trust", "obsidian", "--remove") == {"programs": {}}
    assert obsidian.read(path) == vault.read(path.name)
    assert vault.run_cli("trust", "obsidian", "--remove", check=False).returncode == 3
    assert vault.run_json("trust", "obsidian") == vault.run_json("trust") == defaults


def test_system_mode_trusts_only_an_executable_that_root_installed(tmp_path):
    installed = shutil.which("cat")
    name = os.path.basename(os.path.realpath(installed))
    config = Config(RedactionSettings(trusted_programs={name: ("email",)}))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin").chmod(0o777)
    results = []
    for command in (installed, shutil.copy(installed, tmp_path / "bin" / name)):
        with subprocess.Popen(["cat"], executable=command, stdin=subprocess.PIPE) as process:
            for root in (tmp_path, SystemVault(1000).root):
                vault = SimpleNamespace(home=SimpleNamespace(root=root), config=config)
                results.append(bool(TrustedPrograms(vault, None).get_kinds(process.pid)))
    assert results == [True, True, True, False]
