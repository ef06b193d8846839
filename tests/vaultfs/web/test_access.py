"""Every route and every tool, against every kind of caller."""

import json

import pytest

from tests.support.serving import call_over_http, post_mcp, start_server
from vaultfs.mcp.tools import TOOLS
from vaultfs.protocol.operations.history import History
from vaultfs.protocol.operations.notes import Delete, Show, Store
from vaultfs.web.addresses import ServerAddresses
from vaultfs.web.context import WebContext
from vaultfs.web.server import McpEndpoint, build_routes

CALLERS = ("none", "revoked", "viewer", "scoped", "admin")
ANYONE, READERS, WRITERS, ADMINS = CALLERS, CALLERS[2:], CALLERS[3:], CALLERS[4:]
PNG_BYTES = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff"
PRIVATE_WORD = "pangolin"

# The allowed callers and their expected status. {note} is a new note in the scoped caller's scope.
ROUTES = {
    "GET /health": (ANYONE, 200),
    "GET /admin/login": (ANYONE, 200),
    "POST /admin/login": (ANYONE, 303),
    "GET /admin/login/panel.css": (ANYONE, 200),
    "POST /mcp": (READERS, 200),
    "GET /": (ANYONE, 303),
    "GET /admin": (READERS, 200),
    "GET /admin/panel.js": (READERS, 200),
    "POST /admin/logout": (READERS, 303),
    "GET /admin/search": (READERS, 200),
    "GET /admin/search/results": (READERS, 200),
    "GET /admin/note?name=Hub": (READERS, 200),
    "GET /admin/image?name=Hub&path=open.png": (READERS, 200),
    "GET /admin/new": (WRITERS, 200),
    "POST /admin/new": (WRITERS, 303),
    "GET /admin/edit?name={note}&checksum=0": (WRITERS, 200),
    "POST /admin/edit?name={note}": (WRITERS, 303),
    "GET /admin/delete?name={note}": (WRITERS, 200),
    "POST /admin/delete?name={note}": (WRITERS, 303),
    "GET /admin/similar?name=Hub": (READERS, 200),
    "GET /admin/tasks": (READERS, 200),
    "GET /admin/changes": (READERS, 200),
    "GET /admin/history?name={note}": (READERS, 200),
    "GET /admin/trash": (READERS, 200),
    "POST /admin/restore?name={note}": (WRITERS, 303),
    "GET /admin/undo?by=nobody": (ADMINS, 200),
    "POST /admin/undo?by=nobody": (ADMINS, 409),
    "GET /admin/conflicts": (ADMINS, 200),
    "POST /admin/conflicts?name=Hub.md": (ADMINS, 404),
    "GET /admin/sync": (ADMINS, 200),
    "POST /admin/sync": (ADMINS, 404),
    "POST /admin/preferences/status?name={note}": (ADMINS, 303),
    "GET /admin/maintenance": (ADMINS, 200),
    "POST /admin/compact": (ADMINS, 200),
    "GET /admin/export": (ADMINS, 200),
    "POST /admin/import": (ADMINS, 200),
    "GET /admin/forget": (ADMINS, 200),
    "POST /admin/forget": (ADMINS, 200),
    "POST /admin/forget/confirm": (ADMINS, 404),
    "GET /admin/preferences": (ADMINS, 200),
    "POST /admin/preferences": (ADMINS, 404),
    "GET /admin/review": (ADMINS, 200),
    "POST /admin/review": (ADMINS, 404),
    "GET /admin/jobs": (ADMINS, 200),
    "POST /admin/jobs": (ADMINS, 303),
    "GET /admin/audit?verify=true": (ADMINS, 200),
    "POST /admin/reindex": (ADMINS, 303),
}
TOOL_CALLS = {
    "memory_recall": (READERS, {}),
    "knowledge_search": (READERS, {"query": "hub"}),
    "memory_read": (READERS, {"id": "Hub"}),
    "memory_expand": (READERS, {"id": "Hub"}),
    "memory_similar": (READERS, {"id": "Hub"}),
    "memory_tasks": (READERS, {}),
    "memory_link_gaps": (READERS, {}),
    "memory_stats": (READERS, {}),
    "project_switch": (READERS, {"proj": ""}),
    "memory_store": (WRITERS, {"content": "Stored"}),
    "memory_update": (WRITERS, {"id": "{note}", "checksum": "{checksum}", "body": "Changed"}),
    "memory_edit": (WRITERS, {"id": "{note}", "operation": "append", "text": "More"}),
    "memory_move": (ADMINS, {"source": "{note}", "target": "Moved {note}"}),
    "memory_delete": (WRITERS, {"id": "{note}"}),
    "memory_history": (READERS, {"id": "{note}"}),
    "memory_restore": (WRITERS, {"id": "{note}", "version": "{version}"}),
    "journal_append": (ADMINS, {"text": "The journal is global"}),
    "forget_preview": (ADMINS, {"intent": {"note": "{note}"}}),
    "forget_confirm": (ADMINS, {"plan": "{plan}"}),
}


@pytest.fixture(scope="module")
def server(shared_vault):
    shared_vault.write_file("open.png", PNG_BYTES)
    shared_vault.write_file("private.png", PNG_BYTES)
    shared_vault.write_file("Hub.md", "![[open.png]] and [[Private]]")
    shared_vault.write_file(
        "Private.md",
        f"---\nscope: agent\nscope_id: bob\ntype: task\n"
        f"project: {PRIVATE_WORD}\ntags: [{PRIVATE_WORD}]\n---\n"
        f"# The {PRIVATE_WORD}\nLinks to the [[Hub]] ![[private.png]]",
    )
    shared_vault.call(
        Delete(shared_vault.call(Store(content=PRIVATE_WORD, scope="agent", scope_id="bob")).path)
    )
    with start_server(shared_vault) as server:
        yield server


@pytest.fixture(scope="module")
def clients(server):
    vault = server.vault
    tokens = {
        "none": None,
        "revoked": server.add_token("revoked"),
        "viewer": vault.run_json("token", "add", "viewer", "--role", "viewer")["token"],
        "scoped": vault.run_json("token", "add", "scoped", "--role", "admin", "--agent", "ann")[
            "token"
        ],
        "admin": server.add_token("admin"),
    }
    assert server.client(tokens["revoked"]).get("/admin").status_code == 200
    vault.run_cli("token", "revoke", "revoked")
    return {name: server.client(token) for name, token in tokens.items()}


def store_scoped_note(vault):
    return vault.call(Store(content="Ann's own", scope="agent", scope_id="ann"))


def test_tables_cover_every_route_and_tool(shared_vault):
    web = WebContext(shared_vault.home, ServerAddresses("127.0.0.1"), 1)
    routes = {
        f"{method} {route.path}"
        for route in build_routes(web, McpEndpoint(web))
        for method in (route.methods or {"POST"}) - {"HEAD"}
    }
    assert routes == {request.partition("?")[0] for request in ROUTES}
    assert set(TOOLS) == set(TOOL_CALLS)


@pytest.mark.parametrize("request_line", ROUTES)
def test_route_enforces_role(server, clients, request_line):
    allowed, status = ROUTES[request_line]
    for caller, client in clients.items():
        note = store_scoped_note(server.vault) if "{note}" in request_line else None
        method, target = request_line.format(note=note and note.id).split()
        form = {"content": "New", "text": "Edited", "checksum": note and note.checksum}
        form |= {"plan": "unknown", "id": "unknown", "decision": "reject", "status": "paused"}
        if target.startswith("/admin/restore"):
            form["version"] = server.vault.call(History(note.id)).versions[0].version
        if target == "/mcp":
            response = post_mcp(client, "tools/list")
        elif target == "/admin/login" and method == "POST":
            response = server.client().post(
                target, data={"password": server.add_token(f"a {caller}")}
            )
        elif target == "/admin/import":
            response = client.post(target, files={"file": b'{"version": 1, "entries": []}'})
        else:
            if note:
                form["text"] = server.vault.read(note.path) + "Edited"
            response = client.request(method, target, data=form if method == "POST" else None)

        denied_status = 403 if caller in READERS else 401
        assert response.status_code == (status if caller in allowed else denied_status), caller
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert caller in ("viewer", "admin") or PRIVATE_WORD not in response.text
        if note and caller not in allowed:
            assert server.vault.call(Show(note.id)).checksum == note.checksum


@pytest.mark.parametrize("tool", TOOL_CALLS)
def test_tool_enforces_role(server, clients, tool):
    allowed, template = TOOL_CALLS[tool]
    note = store_scoped_note(server.vault)
    substitutions = {"note": note.id, "checksum": note.checksum}
    if tool == "memory_restore":
        substitutions["version"] = server.vault.call(History(note.id)).versions[0].version
    if tool == "forget_confirm":
        preview = call_over_http(clients["admin"], "forget_preview", intent={"note": note.id})
        substitutions["plan"] = preview["structuredContent"]["plan"]
    for caller, client in clients.items():
        text = json.dumps(template)
        for name, value in substitutions.items():
            text = text.replace(f"{{{name}}}", value)
        response = post_mcp(client, "tools/call", {"name": tool, "arguments": json.loads(text)})
        if caller not in READERS:
            assert response.status_code == 401
            assert response.headers["www-authenticate"].startswith("Bearer")
            continue
        result = response.json()["result"]
        if caller in allowed:
            assert not result.get("isError"), (caller, result)
            if tool == "memory_delete":
                substitutions["note"] = store_scoped_note(server.vault).id
            substitutions["checksum"] = result["structuredContent"].get("checksum", "")
        else:
            assert result["content"][0]["text"].startswith("forbidden:"), (caller, result)
        assert caller != "scoped" or PRIVATE_WORD not in response.text


def test_scoped_token_cannot_access_other_scopes(server, clients):
    scoped, before = clients["scoped"], server.vault.read("Hub.md")
    assert PRIVATE_WORD in clients["admin"].get("/admin/note?name=Hub").text
    for target in (
        "note?name=Private",
        "edit?name=Private",
        "history?name=Private.md",
        "similar?name=Private",
        "image?name=Private&path=private.png",
        "image?name=Hub&path=private.png",
        "image?name=Hub&path=Private.md",
    ):
        assert scoped.get(f"/admin/{target}").status_code == 404, target
    own = call_over_http(scoped, "memory_store", content="![[private.png]] ![[open.png]]")
    for path, status in (("private.png", 404), ("open.png", 200)):
        query = {"name": own["structuredContent"]["id"], "path": path}
        assert scoped.get("/admin/image", params=query).status_code == status
    assert "/admin/edit" not in scoped.get("/admin/note?name=Hub").text
    assert scoped.post("/admin/delete?name=Private").status_code == 404
    assert scoped.post("/admin/delete?name=Hub").status_code == 403
    for scope in ({"scope": "global"}, {"scope": "agent", "scope_id": "bob"}):
        assert call_over_http(scoped, "memory_store", content="x", **scope)["isError"]
    assert PRIVATE_WORD not in str(
        call_over_http(scoped, "memory_recall", scope_id="bob", all=True)
    )
    assert server.vault.read("Hub.md") == before


@pytest.fixture
def hidden_word(server):
    text = (
        "---\ntype: task\nproject: axolotl\ntags: [axolotl]\n---\nThe axolotl [[Hub]] [[axolotl 2]]"
    )
    server.vault.configure("[agents]\nhidden = ['Hidden']")
    server.vault.write_file("Hidden/axolotl.md", text)
    server.vault.wait()
    yield "axolotl"
    server.vault.configure("")


def test_no_route_or_tool_shows_a_token_a_hidden_note(server, clients, hidden_word):
    admin, statuses = clients["admin"], {}
    for request_line in (line for line in ROUTES if line.startswith("GET")):
        response = admin.get(request_line.format(note="Hub").split()[1])
        assert hidden_word not in response.text, request_line
        statuses.setdefault(response.status_code, set()).add(request_line)
    assert statuses.keys() == {200, 303, 403}
    assert all(ROUTES[line][0] == ADMINS for line in statuses[403]), statuses[403]
    for tool, (allowed, arguments) in TOOL_CALLS.items():
        if allowed == READERS:
            arguments = json.loads(json.dumps(arguments).replace("{note}", "Hub"))
            result = call_over_http(admin, tool, **arguments)
            assert not result.get("isError") and hidden_word not in str(result), tool
        elif name := next((name for name in ("id", "source") if name in arguments), None):
            result = call_over_http(admin, tool, **arguments | {name: hidden_word})
            assert result["content"][0]["text"].startswith("not_found:"), tool
    preview = call_over_http(admin, "forget_preview", intent={"text": hidden_word})
    assert preview["content"][0]["text"].startswith("forbidden:")


def test_each_client_has_its_own_project(server):
    one, other = (server.client(server.add_token(name)) for name in ("one", "other"))

    def get_default_project(client, path="/mcp"):
        saved = call_over_http(client, "memory_store", path, content="Where?")["structuredContent"]
        return server.vault.call(Show(saved["id"])).properties.get("project")

    call_over_http(one, "project_switch", proj="shop")
    assert get_default_project(one) == "shop"
    assert get_default_project(other) is None
    assert get_default_project(one, "/mcp?project=blog") == "blog"
    assert get_default_project(one) == "shop"


def test_tokens_are_listed_without_their_secrets(server, clients):
    listed = {token["name"]: token for token in server.vault.run_json("token", "list")["tokens"]}
    assert (listed["scoped"]["role"], listed["scoped"]["agent"]) == ("admin", "ann")
    assert "revoked" not in listed
    secret = clients["scoped"].headers["authorization"].split()[1]
    assert secret not in str(listed) + server.read_log()
    assert not server.vault.find_traces(secret)
