"""Expired logins, double clicks, previews and the history, in Chromium at two viewport sizes."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.browser import click_button, click_link, launch_browser, open_monitored_page
from tests.support.serving import call_over_http, start_server
from vaultfs.protocol.operations.history import Restore
from vaultfs.protocol.operations.learning import ListPreferences
from vaultfs.protocol.operations.notes import Delete, Edit, Show, Store
from vaultfs.web.rendering import build_url

VIEWPORTS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
def server(shared_vault):
    with start_server(shared_vault) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def device():
    return "phone"


@pytest.fixture
def page(browser, server, device):
    with open_monitored_page(browser, server, viewport=VIEWPORTS[device]) as page:
        page.request.get(server.create_login_link(), max_redirects=0)  # renders no page
        yield page


def double_click_button(page, name):
    """Sends the form twice. Chromium merges two clicks that are closer than a person's."""
    button = page.locator("main").get_by_role("button", name=name, exact=True)
    button.evaluate(
        """async (button) => {
            const body = new URLSearchParams(new FormData(button.form, button));
            await fetch(button.form.getAttribute("action"), { method: "POST", body });
        }"""
    )
    button.dblclick()


def assert_page_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


@pytest.mark.parametrize("device", VIEWPORTS)
def test_text_survives_expired_login_and_is_saved_once(page, server, shared_vault, device):
    text, token = "\n第一行 </textarea>\nsecond", server.add_token(f"typist {device}")
    page.goto("/admin/new")
    page.get_by_label("Title").fill(f"Typed on {device}")
    page.get_by_label("Text").fill(text)
    server.credentials.set_password(None)  # ends the login
    click_button(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("login has ended")
    assert_page_fits(page)
    page.get_by_label("Password or token").fill("a wrong one")
    click_button(page, "Log in and send")
    expect(page.get_by_role("alert")).to_contain_text("neither the password")
    expect(page.get_by_label("Your text")).to_have_value(text)
    page.get_by_label("Password or token").fill(token)
    double_click_button(page, "Log in and send")
    expect(page.locator("h1")).to_have_text(f"Typed on {device}")
    (path,) = shared_vault.root.rglob(f"Typed on {device}*")
    assert text.strip() in path.read_text()


def test_edit_survives_new_login_by_link(page, server, shared_vault):
    note = shared_vault.call(Store(content="Before the new login"))
    page.goto(f"/admin/edit?name={note.id}")
    page.get_by_label("The note").fill("After the new login")
    page.context.request.get(server.create_login_link())
    click_button(page, "Save")
    expect(page.get_by_label("Your text")).to_have_value("After the new login")
    click_button(page, "Send again")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert shared_vault.read(note.path) == "After the new login"


def test_compact_archives_only_previewed_notes(page, shared_vault):
    previewed = shared_vault.call(Store(content="It's previewed", type="task", status="done"))
    page.goto("/admin/maintenance")
    click_button(page, "Preview")
    expect(page.locator(".rows")).to_contain_text(previewed.path)
    later = shared_vault.call(Store(content="Finished later", type="task", status="done"))
    double_click_button(page, "Archive them")
    expect(page.locator("main h2")).to_have_text("Archived: 1 note")
    assert shared_vault.call(Show(previewed.id)).status == "archived"
    assert shared_vault.call(Show(later.id)).status == "done"


def test_forget_names_selectors_and_keeps_report_after_double_click(page, shared_vault):
    shared_vault.call(Store(content="A numbat"))
    page.goto("/admin/forget")
    page.get_by_label("Text").fill("wombat")
    click_button(page, "Preview")
    expect(page.locator("#preview dd")).to_have_text(["wombat"])
    page.wait_for_load_state()
    page.get_by_label("Text").fill("numbat")
    expect(page.locator("#preview")).to_have_count(0)
    click_button(page, "Preview")
    double_click_button(page, "Forget for good")
    expect(page.get_by_role("status")).to_contain_text("no trace")


@pytest.mark.parametrize("device", VIEWPORTS)
def test_undo_of_change_and_run_applies_only_previewed_plan(page, server, shared_vault, device):
    writer = f"agent-{device}"
    agent = server.client(server.add_token(writer))
    note = shared_vault.call(Store(title=f"Release {device}", content="Ship on Tuesday."))

    def store_as_agent(content):
        return call_over_http(agent, "memory_store", content=content)["structuredContent"]["path"]

    call_over_http(
        agent, "memory_update", id=note.id, checksum=note.checksum, body="Ship on Friday.\n"
    )
    paths = [store_as_agent(f"{word} {device}") for word in ("First", "Second")]
    page.goto(f"/admin/changes?by={writer}")
    expect(page.locator(".change").first.locator("ins")).to_have_text(f"Second {device}")
    expect(page.locator(".change").last.locator("ins")).to_have_text("Friday")
    expect(page.locator(".change").last.locator("del")).to_have_text("Tuesday")
    assert_page_fits(page)
    click_link(page, "Undo…", ".change:first-of-type")
    double_click_button(page, "Undo")
    expect(page.locator("main h2")).to_have_text("Undone: 1 change")
    assert [(shared_vault.root / path).exists() for path in paths] == [True, False]

    page.goto(f"/admin/changes?by={writer}")
    click_link(page, "Undo the run…", ".change:last-of-type")
    expect(page.locator("main h2")).to_have_text("To undo: 2 changes")
    paths.append(store_as_agent(f"Third {device}"))
    click_button(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text("changed after the preview")
    assert "Friday" in shared_vault.read(note.path)
    click_button(page, "Undo")
    expect(page.locator("main h2")).to_have_text("Undone: 3 changes")
    assert "Tuesday" in shared_vault.read(note.path)
    assert not any((shared_vault.root / path).exists() for path in paths)


@pytest.mark.parametrize("device", VIEWPORTS)
def test_version_and_trashed_note_are_restored(page, shared_vault, device):
    note = shared_vault.call(Store(title=f"Menu {device}", content="Serve soup."))
    page.goto(f"/admin/edit?name={note.id}")
    page.get_by_label("The note").fill(shared_vault.read(note.path).replace("soup", "rice"))
    double_click_button(page, "Save")
    expect(page.get_by_role("link", name="Open in Obsidian")).to_have_attribute(
        "href",
        f"obsidian://open?vault={shared_vault.root.name}&file=kb%2Ffacts%2FMenu%20{device}.md",
    )
    click_link(page, "History")
    expect(page.locator("#version ins")).to_have_text("rice")
    page.locator(".versions a").last.click()
    expect(page.locator("main form ins")).to_have_text("soup")
    assert_page_fits(page)
    double_click_button(page, "Restore this version")
    expect(page.locator("article")).to_contain_text("Serve soup.")

    click_link(page, "Delete")
    double_click_button(page, "Move to the trash")
    expect(page.get_by_role("status").first).to_contain_text(".trash")
    click_link(page, "Trash", "nav")
    page.locator("li", has_text=note.path).get_by_role("button", name="Restore").dblclick()
    expect(page.get_by_role("status")).to_have_text("Restored.")
    assert [*shared_vault.root.rglob(f"Menu {device}*")] == [shared_vault.root / note.path]


def test_stale_trash_page_does_not_revert_a_restored_note(page, shared_vault):
    path = shared_vault.call(Store(title="Recipe", content="Boil.")).path
    shared_vault.call(Delete(path))
    page.goto("/admin/trash")
    shared_vault.call(Restore(path))
    shared_vault.call(Edit(note=path, operation="append", text="Stir."))
    with page.expect_response(lambda response: response.status == 409):
        page.locator("li", has_text=path).get_by_role("button", name="Restore").click()
    expect(page.locator("main")).to_contain_text("restored already")
    assert "Stir." in shared_vault.read(path)


def test_delete_warns_that_superseded_note_returns(page, shared_vault):
    shared_vault.call(Store(title="Oldest", content="One"))
    shared_vault.call(Store(title="Middle", content="Two", supersedes=("Oldest",)))
    shared_vault.call(Store(title="Newest", content="Three", supersedes=("Middle",)))
    page.goto("/admin/delete?name=Middle")
    expect(page.locator(".notice")).to_contain_text("Oldest, which will be in force again")


def test_note_page_loads_similar_notes(page, shared_vault):
    for title in ("Narwhal tusks", "Narwhal teeth"):
        shared_vault.call(Store(title=title, content="The narwhal has a spiral ivory tusk."))
    page.goto("/admin/note?name=Narwhal tusks")
    expect(page.locator("#similar li").first).to_have_text("Narwhal teeth")


def test_conflict_copy_is_merged_only_as_compared(page, shared_vault):
    copy = "List.sync-conflict-20270102-103000-ABCDEFG.md"
    shared_vault.write_file("List.md", "tea\n\nmilk\n")
    shared_vault.write_file(copy, "tea\n\nmilk\neggs\n")
    page.goto("/admin/conflicts")
    expect(page.locator(".word-diff ins")).to_have_text("eggs")
    assert_page_fits(page)
    shared_vault.write_file("List.md", "jam\ntea\n\nmilk\n")
    click_button(page, "Keep the copy")
    expect(page.get_by_role("alert")).to_contain_text("changed after the comparison")
    click_link(page, "Back")
    double_click_button(page, "Keep the lines of both")
    expect(page.locator("main h2")).to_have_text("No conflicts")
    assert shared_vault.read("List.md") == "jam\ntea\n\nmilk\neggs\n"


def test_preference_is_paused_and_resumed(page, shared_vault):
    shared_vault.call(Store(content="Use tabs.", type="preference"))
    page.goto("/admin/preferences")
    for label, next_label, active_count in (("Pause", "Resume", 0), ("Resume", "Pause", 1)):
        click_button(page, label)
        expect(page.get_by_role("button", name=next_label)).to_be_visible()
        assert len(shared_vault.call(ListPreferences()).preferences) == active_count


def test_search_filters_tasks_and_focus_after_refresh(page, shared_vault):
    shared_vault.write_file("Old.md", "---\ncreated: 2020-01-05\n---\nkiwi\n- [x] Peel")
    shared_vault.write_file("Shop.md", "---\nproject: shop\n---\nkiwi #fruit\n- [ ] Buy **more**")
    shared_vault.wait()
    for query, titles in (
        ({"until": "2020-01"}, ["Old"]),
        ({"project": "shop", "only_project": "true"}, ["Shop"]),
        ({"q": "kiwi tag:fruit"}, ["Shop"]),
    ):
        page.goto(build_url("/admin/search", **{"q": "kiwi", "mode": "keyword"} | query))
        expect(page.locator(".hit")).to_have_text(titles)
        expect(page.get_by_label("Mode")).to_be_visible()
    page.get_by_role("searchbox").evaluate(
        """(input) => {
            input.value = "kiwi";
            input.dispatchEvent(new Event("input", { bubbles: true }));
            input.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }));
        }"""
    )
    expect(page.locator(".hit")).to_have_count(2)
    expect(page.locator(".hit:focus")).to_have_text("Shop")

    page.goto("/admin/search?q=kiwi")
    expect(page.get_by_label("Mode")).to_be_hidden()
    expect(page.locator(".results li", has_text="Shop.md")).to_be_in_viewport()

    page.goto("/admin/tasks?project=shop")
    expect(page.locator(".task")).to_have_text(["Buy more"])


def test_sync_page_refreshes_and_runs_round(page, shared_vault, tmp_path):
    remote = tmp_path / "remote.git"
    subprocess.run(["git", "init", "--quiet", "--bare", remote], check=True)
    shared_vault.run_cli("sync", "init", remote)
    page.goto("/admin/sync")
    shared_vault.call(Store(title="Synced", content="Text"))
    click_button(page, "Sync now")
    expect(page.get_by_role("status")).to_contain_text("complete")
    assert_page_fits(page)
    assert b"Synced.md" in subprocess.check_output(["git", "-C", remote, "log", "--all", "--stat"])
    shared_vault.run_cli("sync", "stop")
    expect(page.locator("main h2")).to_have_text("Sync is off")
