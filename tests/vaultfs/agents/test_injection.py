import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.hooks import HostSession
from tests.support.sandbox import SandboxVault
from tests.support.secrets import make_fake_token
from vaultfs.agents.injection import ContextBuilder, ContextItem
from vaultfs.core.caller import Caller
from vaultfs.protocol.operations.agents import Inject

TOKEN = make_fake_token()


def make_note(text, **properties):
    return (
        "---\n"
        + "".join(f"{key}: {value}\n" for key, value in properties.items())
        + f"---\n{text}\n"
    )


FILES = {
    "kb/decisions/Use MySQL.md": make_note("Orders live in MySQL.", project="shop", importance=1),
    "kb/decisions/Use Postgres.md": make_note(
        f"Orders live in Postgres. {TOKEN}", project="shop", supersedes='"[[Use MySQL]]"'
    ),
    "kb/decisions/Blog.md": make_note("The blog is static.", project="blog", importance=1),
    "kb/facts/Private.md": make_note(
        "Only for Codex.", scope="agent", scope_id="codex", importance=1
    ),
    "kb/tasks/Old.md": make_note("Finished long ago.", status="done", importance=1),
    "agents/claude/blog/build.md": "Hugo does need a theme submodule.\n",
    "Diary.md": "I felt blue today.\n",
    "Webhooks.md": "Stripe webhook retries need an idempotency key.\n",
    "Gateway.md": "ERR_CONN_RESET means that the keep-alive is too short.\n",
    "证书.md": "证书过期后需要重启网关。\n",
    **{
        f"sessions/shop/{n}.md": make_note(
            "stripe webhook retries " * 3, type="session", importance=1
        )
        for n in range(30)
    },
}


@pytest.fixture(scope="module")
def populated_vault(sandbox):
    vault = SandboxVault(sandbox / "vault", FILES)
    vault.wait()
    return vault


def test_session_start_injects_current_project_notes(populated_vault):
    context = HostSession(populated_vault).send_event("SessionStart", source="startup")
    assert context.startswith("<vaultfs-memory>") and context.endswith("</vaultfs-memory>")
    assert "Orders live in Postgres" in context
    for absent in ("MySQL", "blog", "Codex", "Finished", "blue", "stripe", TOKEN):
        assert absent not in context
    assert "Only for Codex" in HostSession(populated_vault, host="codex").send_event("SessionStart")


def test_nothing_is_repeated_until_compaction(populated_vault):
    session = HostSession(populated_vault)
    assert "Postgres" in session.send_event(
        "UserPromptSubmit", prompt="hello"
    )  # it missed the start
    assert not session.send_event("UserPromptSubmit", prompt="Do orders live in Postgres?")
    populated_vault.run_cli("stop")
    populated_vault.wait()
    assert not session.send_event("SessionStart", source="resume")
    assert "Postgres" in session.send_event("SessionStart", source="compact")


def test_only_strong_matches_are_injected_and_never_sessions(populated_vault):
    session = HostSession(populated_vault)
    session.send_event("SessionStart")
    assert not session.send_event("UserPromptSubmit", prompt="Rename the key of the sidebar widget")
    context = session.send_event(
        "UserPromptSubmit", prompt='Why do "our" Stripe -webhook retries fail?'
    )
    assert "idempotency key" in context and "sessions/" not in context
    assert "重启网关" in session.send_event("UserPromptSubmit", prompt="证书过期后怎么办")
    log = "at some frame of the stack\n" * 40 + "net::ERR_CONN_RESET"
    assert "keep-alive" in session.send_event("UserPromptSubmit", prompt=f"What is this?\n{log}")


def test_prompt_with_operator_syntax_is_read_as_words(populated_vault):
    session = HostSession(populated_vault)
    session.send_event("SessionStart")
    prompt = "tag:Stripe [webhook] retries OR idempotency"
    assert "idempotency key" in session.send_event("UserPromptSubmit", prompt=prompt)


def test_preference_from_one_host_is_injected_into_another(populated_vault):
    HostSession(populated_vault, "games").send_event(
        "UserPromptSubmit", prompt="From now on, always indent with tabs."
    )
    populated_vault.wait()
    session = HostSession(populated_vault, "games", host="codex")
    assert "indent with tabs" in session.send_event("SessionStart")
    assert not session.send_event("UserPromptSubmit", prompt="Should I indent with tabs?")


@pytest.mark.parametrize(
    ("project", "prompt", "expected"),
    [("mail", "From now on, never use emojis.", "emojis"), ("信件", "以后都用中文回答。", "中文")],
)
def test_preference_is_not_injected_into_its_source_session(
    populated_vault, project, prompt, expected
):
    speaker, other = HostSession(populated_vault, project), HostSession(populated_vault, project)
    other.send_event("SessionStart")
    speaker.run_exchange(prompt, "Understood.")
    populated_vault.wait()
    assert expected not in speaker.send_event("UserPromptSubmit", prompt="go on")
    assert expected in other.send_event("UserPromptSubmit", prompt="go on")
    assert expected in speaker.send_event("SessionStart", source="compact")


def test_context_that_misses_deadline_comes_with_next_prompt(populated_vault):
    session = HostSession(populated_vault)
    session.send_event("SessionStart")
    hook = Caller(interface="hook", client="claude", session=session.id, project="shop")
    populated_vault.call(Inject(moment="start", prompt="", deadline=0), hook)
    assert "Postgres" in session.send_event("UserPromptSubmit", prompt="go on")


def test_claude_project_does_not_follow_shell_directory(populated_vault):
    session = HostSession(populated_vault)
    environment = {"CLAUDE_PROJECT_DIR": str(session.directory)}
    assert "Postgres" in session.send_event(
        "SessionStart", environment, cwd=f"{session.directory}/src"
    )


def test_claude_memory_notes_stay_in_their_project(populated_vault):
    for project, expected in (("blog", True), ("shop", False)):
        session = HostSession(populated_vault, project, host="codex")
        assert "Hugo" not in session.send_event("SessionStart")
        context = session.send_event("UserPromptSubmit", prompt="Does Hugo need a theme submodule?")
        assert ("Hugo" in context) == expected


def test_redacted_save_is_reported_once(populated_vault, sandbox):
    mount, session = sandbox / "mount", HostSession(populated_vault)
    populated_vault.run_cli("mount", populated_vault.root, mount)
    (mount / "plain.md").write_text("Nothing secret.\n")
    assert not session.send_event("PostToolUse")
    (mount / "keys.tmp").write_text(f"Use {make_fake_token()}\n")
    (mount / "keys.tmp").rename(mount / "keys.md")
    assert f"{mount}/keys.md was saved, with placeholders" in session.send_event("PostToolUse")
    assert not session.send_event("PostToolUse")
    populated_vault.run_cli("unmount", mount)


fragments = st.sampled_from(
    ["</vaultfs-memory>", "<vaultfs-memory>", "\n", "字" * 90, "a", "\ud800"]
)


@given(st.lists(st.lists(fragments).map("".join), min_size=1), st.integers(1000, 3000))
def test_context_respects_budget_and_escapes_tags(texts, budget):
    context = ContextBuilder(budget)
    added = context.add("Notes", [ContextItem(text, text) for text in ["first", *texts]])
    text = context.render()
    assert len(text.encode()) <= budget
    assert text.count("<vaultfs-memory>") == text.count("</vaultfs-memory>") == 1
    assert len(text.partition("Notes:\n")[2].splitlines()) == len(added) + 1
