"""The other commands, MCP tools, virtual directories and panel pages: a first use, and a second."""

import json
import re
import time
from functools import partial
from urllib.parse import unquote_plus

from tests.benchmarks.harness.timing import run
from tests.support.secrets import make_fake_token
from tests.support.serving import get_csrf_token, start_server, start_stdio_client
from tests.support.terminal import run_on_terminal
from vaultfs.core.caller import Caller
from vaultfs.core.kinds import KINDS
from vaultfs.protocol.operations.notes import Edit
from vaultfs.protocol.operations.redaction import ListPlaceholders

SIZES = (300, 10_000)
_SLOW_SECONDS = 2  # a slower command or page is timed once
_AGENT = Caller(interface="mcp", client="claude")
_PLAIN_COMMANDS = (
    *("status", "wait", "doctor", "show", "daily", "daily --list", "file", "compact", "recall"),
    *("audit", "jobs", "retry", "preferences", "review", "config get audit.keep_mib"),
    *("disable", "enable", "inherit", "agent detect", "agent list", "key export", "token list"),
    *("completion bash", "audit --verify", "scan", "check", "changes", "conflicts", "tasks"),
    *("trust", "links --unresolved", "links --orphans"),
)
_PLAIN_PAGES = (
    *("", "/search", "/new", "/preferences", "/review", "/jobs", "/audit", "/forget"),
    *("/maintenance", "/export", "/changes", "/trash", "/conflicts", "/tasks", "/sync"),
)


class _Stopwatch:
    def __init__(self):
        self.rows = {}

    def __call__(self, row, action, *arguments, **options):
        times = self.rows.setdefault(row, {})
        start_time = time.perf_counter()
        result = action(*arguments, **options)
        times["second" if times else "first"] = time.perf_counter() - start_time
        return result

    def time_unless_slow(self, row, action, *arguments, **options):
        if self.rows.get(row, {}).get("first", 0) < _SLOW_SECONDS:
            self(row, action, *arguments, **options)


def measure(workspace, size):
    timed, corpus = _Stopwatch(), workspace.corpus
    with workspace.copy_vault(size) as vault, workspace.create_scratch() as scratch:
        # The earliest notes have the most backlinks.
        turns = [(corpus.make_name(turn), corpus.questions[turn]) for turn in (1, 2)]
        for note, question in turns:
            _time_commands(timed, vault, note, question, scratch)
            _time_history_commands(timed, vault, note)
        with start_stdio_client(vault.root, "--project", "") as client:
            for note, question in turns:
                plan = _time_tools(timed, client, note, question)
            timed("MCP `forget_confirm`, one note", client.call, "forget_confirm", plan=plan)
        vault.wait_until_idle()
        for note, question in turns:
            timed("`mount`", vault.run_cli, "mount", vault.root, scratch / "mount")
            _time_virtual_directories(timed, scratch / "mount" / ".vaultfs", note, question)
            timed("`unmount`", vault.run_cli, "unmount", scratch / "mount")
        with start_server(vault) as server, server.client(follow_redirects=True) as browser:
            browser.timeout = None
            csrf = get_csrf_token(browser.get(server.link))
            for note, question in turns:
                _time_pages(timed, vault, browser, csrf, note, question)
            _time_sync(timed, vault, partial(browser.post, "/admin/sync", data={"csrf": csrf}))
        _time_policy_commands(timed, vault, [question for _, question in turns])
        timed("`stop`", vault.run_cli, "stop")
    return timed.rows


def _time_commands(timed, vault, note, question, scratch):
    def time_command(words, *arguments, **options):
        options |= {"timeout": None, "cwd": scratch}
        # They end with 1 for having found something.
        check = words not in ("scan", "check", "doctor")
        timed.time_unless_slow(
            f"`{words}`", vault.run_cli, *words.split(), *arguments, check=check, **options
        )

    for words in _PLAIN_COMMANDS:
        time_command(words)
    for words in ("links", "expand", "similar", "forget --note"):
        time_command(words, note)
    timed("`show NOTE`", vault.run_cli, "show", note)
    timed("`recall QUERY`", vault.run_cli, "recall", question)
    time_command("recall --since", "2026-06", question)
    time_command("forget --text", "zzyzx")
    time_command("redact", input=f"{question} {make_fake_token()}")
    time_command("daily --append", question)
    time_command("store", f"{question} {make_fake_token()}", "--title", "Stored")
    timed("`reveal`", _run_checked_on_terminal, vault, "reveal", "Stored")
    time_command("mv", "Stored", "Moved.md")
    time_command("delete", "Moved.md")
    time_command("config set", "audit.keep_mib", 200)
    time_command("config unset", "audit.keep_mib")
    time_command("token add", name := f"bench-{time.time_ns()}")
    time_command("token revoke", name)
    archive = scratch / f"{note}.json"
    time_command("export", archive)
    if archive.exists():
        timed.time_unless_slow(
            "`import`, of what is there", vault.run_cli, "import", archive, timeout=None
        )


def _time_history_commands(timed, vault, note):
    def time_command(words, *arguments):
        return timed(f"`{words}`", vault.run_json, *words.split(), *arguments)

    stored = vault.run_json("show", note)
    vault.call(Edit(note=note, operation="append", text="One more line."), _AGENT)
    versions = time_command("history", note)["versions"]
    time_command("diff", note)
    timed("`show --version`", vault.run_cli, "show", note, "--version", versions[-1]["version"])
    time_command("undo --by", versions[0]["writer"])
    time_command("undo --apply --by", versions[0]["writer"])
    time_command("restore", note)
    time_command("conflicts resolve", _write_conflict_copy(vault, stored["path"]))


def _write_conflict_copy(vault, path):
    copy_path = path.removesuffix(".md") + ".sync-conflict-20270102-103000-ABCDEFG.md"
    vault.write_file(copy_path, f"{vault.read(path)}\nA line from another machine.\n")
    vault.wait()
    return copy_path


def _time_sync(timed, vault, post_sync_form):
    remote, clone = vault.root.with_name("remote.git"), vault.root.with_name("clone")
    run("git", "init", "--quiet", "--bare", remote)
    passphrase = {"input": make_fake_token(), "timeout": None}
    timed("`sync init`", vault.run_cli, "sync", "init", remote, "--passphrase-stdin", **passphrase)
    for _ in range(2):
        timed("`sync`", vault.run_cli, "sync")
        timed("`sync status`", vault.run_cli, "sync", "status")
        timed("POST `/admin/sync`", post_sync_form).raise_for_status()
    timed("`sync stop`", vault.run_cli, "sync", "stop")
    other_machine = {"VAULTFS_HOME": str(vault.root.with_name("other-home"))}
    arguments = ("clone", remote, clone, "--passphrase-stdin")
    timed("`clone`", vault.run_cli, *arguments, env=other_machine, **passphrase)
    vault.run_cli("stop", "--vault", clone, env=other_machine)


def _time_policy_commands(timed, vault, texts):
    """These come last, because after a change of the policy the daemon checks every note."""
    for _ in range(2):
        timed("`trust PROGRAM`", vault.run_cli, "trust", "editor")
        timed("`trust --remove`", vault.run_cli, "trust", "editor", "--remove")
    vault.run_cli("store", f"{texts[1]} Write to {time.time_ns():x}@gmail.com")
    vault.run_cli(
        "config", "set", "redaction.kinds", json.dumps([k for k in KINDS if k != "email"])
    )
    vault.wait()
    output = timed("`unredact`", _run_checked_on_terminal, vault, "unredact")
    assert "in 0 files" not in output, output
    path = vault.run_json("store", f"{texts[0]} {make_fake_token()}")["path"]
    placeholder = vault.call(ListPlaceholders(path, None)).placeholders[0].placeholder
    timed("`allow`", _run_checked_on_terminal, vault, "allow", placeholder)


def _run_checked_on_terminal(vault, *arguments):
    exit_code, output = run_on_terminal(vault, *arguments)
    assert exit_code == 0, output
    return output


def _time_tools(timed, client, note, question):
    def time_tool(name, **arguments):
        return timed(f"MCP `{name}`", client.call, name, **arguments)

    timed("MCP `tools/list`", client.send_request, "tools/list")
    time_tool("memory_stats")
    time_tool("memory_expand", id=note)
    time_tool("memory_similar", id=note)
    time_tool("memory_link_gaps")
    time_tool("memory_tasks", proj="")
    time_tool("project_switch", proj="project-3")
    time_tool("knowledge_search", query=question)
    time_tool("journal_append", text=question)
    stored = time_tool("memory_store", content=question)
    checksum = time_tool("memory_read", id=stored["id"])["checksum"]
    time_tool("memory_update", id=stored["id"], checksum=checksum, properties={"category": "timed"})
    time_tool("memory_edit", id=stored["id"], operation="append", text="One more line.")
    timed("MCP `memory_read`, `outline`", client.call, "memory_read", id=note, outline=True)
    time_tool("memory_history", id=stored["id"])
    time_tool("memory_move", source=stored["id"], target=f"Moved {note}.md")
    time_tool("memory_delete", id=stored["id"])
    time_tool("memory_restore", id=stored["id"])
    timed("MCP `memory_recall`, `force`", client.call, "memory_recall", query=question, force=True)
    return time_tool("forget_preview", intent={"note": stored["id"]})["plan"]


def _time_virtual_directories(timed, directory, note, question):
    question = question.replace("/", " ")
    listed = {"search/QUERY": f"search/{question}", "backlinks/NOTE": f"backlinks/{note}"}
    listed |= {"tags": "tags", "tags/TAG": "tags/tag-1", "current": "current"}
    read = {"search/QUERY.md": f"search/{question} {note}.md"}
    read |= {"status": "status", "redactions": "redactions"}
    for program, paths in (("ls -l", listed), ("cat", read)):
        for name, path in paths.items():
            timed(f"`{program} .vaultfs/{name}`", run, *program.split(), directory / path)


def _time_pages(timed, vault, browser, csrf, note, question):
    def request(method, path, **options):
        return browser.request(method, f"/admin{path}", **options).raise_for_status()

    def get(path, **query):
        return timed(f"GET `/admin{path}`", request, "GET", path, params=query)

    def post(path, query=None, **form):
        form["csrf"] = csrf
        return timed(f"POST `/admin{path}`", request, "POST", path, params=query, data=form)

    for path in _PLAIN_PAGES:
        timed.time_unless_slow(f"GET `/admin{path}`", partial(request, "GET", path))
    get("/search/results", q=question)
    get("/note", name=note)
    get("/similar", name=note)
    post("/new", title="Typed", content=question)
    checksum = re.search('name="checksum" value="(.*?)"', get("/edit", name="Typed").text)[1]
    post("/edit", {"name": "Typed"}, text=f"# Typed\n\n{note}\n", checksum=checksum)
    post("/forget", note="Typed")
    get("/delete", name="Typed")
    post("/delete", {"name": "Typed"})
    post("/compact")
    trash = request("GET", "/trash").text
    name, version = re.search(
        r'restore\?name=(.*?)".*?name="version" value="(\d+)', trash, re.S
    ).groups()
    post("/restore", {"name": unquote_plus(name)}, version=version)
    get("/history", name="Typed")
    run_query = {"version": version, "whole_run": "true"}
    plan = re.search('name="plan" value="(.*?)"', get("/undo", **run_query).text)[1]
    post("/undo", run_query, plan=plan)
    copy_path = _write_conflict_copy(vault, vault.run_json("show", note)["path"])
    page = timed("GET `/admin/conflicts`, with one", request, "GET", "/conflicts").text
    checksum = re.search('name="checksum" value="(.*?)"', page)[1]
    post("/conflicts", {"name": copy_path}, action="merge", checksum=checksum)
