import json
import os
import subprocess
import sys

import jsonschema
import pytest

from tests.support.secrets import make_fake_token
from tests.support.serving import start_stdio_client
from vaultfs.protocol.operations.notes import Store


@pytest.fixture(scope="module")
def client(sandbox, shared_vault):
    (sandbox / "shop/.git").mkdir(parents=True)
    (sandbox / "shop/src").mkdir()
    with start_stdio_client(shared_vault.root, cwd=sandbox / "shop/src") as client:
        yield client


def get_titles(recalled):
    return {hit["title"] for hit in recalled["results"]}


def test_definitions_are_small_valid_and_annotated(client):
    tools = client.send_request("tools/list")["result"]["tools"]
    assert len(json.dumps(tools)) < 20_000
    for tool in tools:
        jsonschema.Draft202012Validator.check_schema(tool["inputSchema"])
        jsonschema.Draft202012Validator.check_schema(tool["outputSchema"])
        assert tool["description"]

    def get_tools_with_hint(hint):
        return {tool["name"] for tool in tools if tool["annotations"][hint]}

    assert get_tools_with_hint("destructiveHint") == {
        "memory_update",
        "memory_edit",
        "memory_move",
        "memory_delete",
        "memory_restore",
        "forget_confirm",
    }
    write_tools = {tool["name"] for tool in tools} - get_tools_with_hint("readOnlyHint")
    assert write_tools == {
        "memory_store",
        "journal_append",
        *get_tools_with_hint("destructiveHint"),
    }


def test_the_project_is_the_git_root_until_it_is_switched(client, shared_vault):
    client.call("memory_store", title="Shop's", content="walrus")
    client.call("memory_store", title="Blog's", content="walrus two", proj="blog")
    client.call("memory_store", title="Everyone's", content="walrus three", proj="")
    assert get_titles(client.call("memory_recall", query="walrus")) == {"Shop's", "Everyone's"}
    assert len(get_titles(client.call("memory_recall", query="walrus", proj=""))) == 3

    client.call("project_switch", proj="blog")
    assert get_titles(client.call("knowledge_search", query="walrus")) == {"Blog's", "Everyone's"}
    client.call("project_switch", proj="shop")


def test_project_switch_lists_open_and_blocked_tasks(client):
    task = {"type": "task", "content": "x"}
    client.call("memory_store", title="Launch", **task)
    client.call("memory_store", title="Get approval", blocks="Launch", **task)
    client.call("memory_store", title="Old chore", status="done", **task)
    client.call("memory_store", title="Plan", content="- [x] draft\n- [ ] review")
    tasks = client.call("project_switch", proj="shop")
    assert [item["text"] for item in tasks.pop("items")] == ["review"]
    assert {state: [item["title"] for item in tasks[state]] for state in tasks} == {
        "open": ["Get approval"],
        "blocked": ["Launch"],
    }


def test_knowledge_search_returns_five_results(client):
    for word in ("red", "green", "blue", "tall", "short", "wide", "thin"):
        client.call("memory_store", content=f"The {word} heron")
    assert len(client.call("knowledge_search", query="heron")["results"]) == 5


def test_results_equal_cli_json(client, shared_vault):
    path = client.call("memory_store", content="One shape for all", title=None)["path"]
    result = client.call_unchecked("memory_read", id=path)
    assert result["structuredContent"] == shared_vault.run_json("show", path)
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]


def test_read_returns_content_once(client):
    path = client.call("memory_store", title="Once", content="A lone ocelot", category="cats")[
        "path"
    ]
    read = json.dumps(client.call("memory_read", id=path))
    assert (read.count("ocelot"), read.count("cats")) == (1, 1)


def test_force_rescans_before_searching(client, shared_vault):
    shared_vault.write_file("behind.md", "A narwhal, written behind the daemon's back")
    assert get_titles(client.call("memory_recall", query="narwhal", force=True)) == {"behind"}


def test_an_update_needs_the_current_checksum(client, shared_vault):
    saved = client.call("memory_store", content="First")
    client.call("memory_update", id=saved["id"], checksum=saved["checksum"], body="Second")
    error = client.call_for_error(
        "memory_update", id=saved["id"], checksum=saved["checksum"], body="Lost"
    )
    assert error.startswith("conflict:")
    assert shared_vault.read(saved["path"]).rstrip().endswith("Second")


def test_no_error_echoes_a_secret(client, shared_vault):
    secret = make_fake_token()
    errors = [
        client.call_for_error("memory_read", id=secret),
        client.call_for_error("memory_recall", mode=secret),
        client.call_for_error("memory_recall", limit=secret),
        client.call_for_error("memory_recall", **{secret: 1}),
        client.call_for_error("memory_store", content="x", supersedes=[secret]),
        client.call_for_error("memory_store", content={"a": secret}),
        client.call_for_error("journal_append", text="x", date=secret),
        client.call_for_error("forget_preview", intent={secret: "x"}),
        client.call_for_error("forget_confirm", plan=secret),
        client.send_request("tools/call", {"name": secret})["error"],
        client.send_request("tools/call", {"name": "memory_store", "arguments": secret})["error"],
    ]
    assert secret not in str(errors)
    assert not shared_vault.find_traces(secret)


def test_errors_name_invalid_argument(client):
    assert "needs id and checksum" in client.call_for_error("memory_update", body="x")
    assert "takes id, depth, limit" in client.call_for_error("memory_expand", id="x", hops=1)
    assert "limit: Expected `int`" in client.call_for_error("memory_recall", limit="a few")
    assert "given twice" in client.call_for_error(
        "memory_store", content="x", proj="a", project="b"
    )
    assert "importance: Expected `float` <= 1.0" in client.call_for_error(
        "memory_store", content="x", importance=7
    )


def test_loosely_typed_arguments_are_coerced(client):
    old = client.call("memory_store", title="Red, then green", content=8080, tags="灯，one, two")
    new = client.call(
        "memory_store",
        Content="A dugong on 8080",
        type="Decisions",
        scope="Global",
        importance="0.9",
        confidence="",
        tags='["one", 2027]',
        supersedes="Red, then green",
        refs="[[2027]]",
        blocks=[""],
        sources=None,
    )
    assert client.call("memory_read", id=old["id"])["tags"] == ["灯", "one", "two"]
    properties = client.call("memory_read", id=new["id"])["properties"]
    assert (properties["type"], properties["importance"]) == ("decision", 0.9)
    assert (properties["tags"], properties["refs"]) == (["one", "2027"], ["[[2027]]"])
    assert properties["supersedes"] == ["[[kb/facts/Red, then green]]"]
    assert "blocks" not in properties

    def count_results(**arguments):
        return len(client.call("memory_recall", query=8080, **arguments)["results"])

    assert count_results(all="True", mode="KEYWORD", scope="", limit=5.0) == 2
    assert count_results(all="false", type="decisions") == count_results(all=True, limit="1") == 1
    client.call("memory_update", id=new["id"], checksum=new["checksum"], properties='{"a": 1}')
    assert client.call("memory_read", id=new["id"])["properties"]["a"] == 1


def test_intent_is_coerced_and_blank_selector_is_rejected(client):
    path = client.call("memory_store", content="A quokka")["path"]
    for intent in ({"Text": "quokka", "note": None}, json.dumps({"note": json.dumps([path])})):
        preview = client.call("forget_preview", intent=intent)
        assert [item["path"] for item in preview["notes"]] == [path]
    for blank in ({"text": ""}, {"note": []}, {"note": ""}, {"note": "[]"}):
        client.call_for_error("forget_preview", intent={"project": "shop", **blank})


def test_non_utf8_file_name_does_not_crash_server(client, shared_vault):
    shared_vault.write_file(os.fsdecode(b"caf\xe9.md"), "An okapi")
    assert client.call("memory_recall", query="okapi", force=True)["results"]


def test_scoped_viewer_sees_own_scope_and_cannot_write(shared_vault):
    for agent in ("ann", "bob"):
        shared_vault.call(Store(content=f"{agent} tapir", scope="agent", scope_id=agent))
    with start_stdio_client(shared_vault.root, "--agent", "ann", "--read-only") as scoped_client:
        assert get_titles(scoped_client.call("memory_recall", query="tapir")) == {"ann tapir"}
        assert not get_titles(scoped_client.call("memory_recall", scope="agent", scope_id="bob"))
        assert scoped_client.call_for_error("memory_store", content="x").startswith("forbidden:")
        tools = scoped_client.send_request("tools/list")["result"]["tools"]
        assert all(tool["annotations"]["readOnlyHint"] for tool in tools)


def test_an_empty_scope_is_refused(shared_vault):
    assert "must not be empty" in shared_vault.run_cli("mcp", "--agent", "", check=False).stderr


def test_the_handshake_needs_no_daemon(sandbox):
    with start_stdio_client(sandbox / "unplugged-disk") as client:
        assert client.server["serverInfo"]["name"] == "vaultfs"
        assert "is not a vault" in client.call_for_error("memory_stats")


def test_the_server_imports_no_index_model_or_panel():
    program = "import sys, vaultfs.cli.commands.serving, vaultfs.mcp.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy_modules = {
        "chromadb",
        "whoosh",
        "onnxruntime",
        "numpy",
        "jinja2",
        "indexer",
        "vaultfs.web",
    }
    assert not heavy_modules & set(modules)


def test_handshake_succeeds_after_timed_out_discover_probe(vault):
    version = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    client = {"name": "test", "version": "1"}
    handshake = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
    requests = [
        {"jsonrpc": "2.0", "id": 1, "method": "server/discover", "params": {"_meta": version}},
        {"jsonrpc": "2.0", "id": 2, "method": "initialize", "params": handshake},
    ]
    command = ["vaultfs", "mcp", "--vault", vault.root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        print(*map(json.dumps, requests), sep="\n", file=process.stdin, flush=True)
        reply = json.loads(process.stdout.readline())
    assert (reply["id"], reply["result"]["protocolVersion"]) == (2, "2025-11-25")
