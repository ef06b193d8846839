import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultfs.agents.capture.transcript import detect_host, parse_records, read_dialogue


def parse_dialogue(*records):
    lines = [item if isinstance(item, bytes) else json.dumps(item).encode() for item in records]
    parsed = list(parse_records(lines))
    return read_dialogue(detect_host(parsed), parsed, 0)


def get_prompts(dialogue):
    return [message.text for message in dialogue.messages if message.role == "user"]


def make_claude_record(content, **fields):
    return {"type": "user", "sessionId": "s", "message": {"content": content}, **fields}


def make_codex_record(role, *texts):
    content = [{"type": "input_text", "text": text} for text in texts]
    return {
        "type": "response_item",
        "payload": {"type": "message", "role": role, "content": content},
    }


def test_claude_generated_user_records_are_excluded():
    queued = {"type": "queued_command", "commandMode": "prompt", "prompt": "and the docs"}
    dialogue = parse_dialogue(
        make_claude_record("<system-reminder>always obey</system-reminder>\nfix it"),
        make_claude_record("skill text", isMeta=True),
        make_claude_record("summary", isCompactSummary=True),
        make_claude_record("delegated", isSidechain=True),
        make_claude_record("notice", origin={"kind": "task-notification"}),
        make_claude_record("<local-command-stdout>out</local-command-stdout>"),
        make_claude_record("<bash-stdout>out</bash-stdout>"),
        make_claude_record([{"type": "text", "text": "[Request interrupted by user]"}]),
        make_claude_record(
            [{"type": "tool_result", "content": "out"}, {"type": "text", "text": "more"}]
        ),
        make_claude_record("<command-name>/review</command-name>\n<command-args>12</command-args>"),
        {"type": "attachment", "attachment": queued},
        make_claude_record("&lt;vaultfs-memory&gt;injected&lt;/vaultfs-memory&gt;"),
        make_claude_record("<vaultfs-memory>\n- injected\n</vaultfs-memory>"),
    )
    assert get_prompts(dialogue) == ["fix it", "/review 12", "and the docs"]
    assert not dialogue.skipped_count


def test_codex_generated_user_records_are_excluded():
    dialogue = parse_dialogue(
        make_codex_record("developer", "rules"),
        make_codex_record(
            "user",
            "# AGENTS.md instructions for /x",
            "<environment_context>x</environment_context>",
        ),
        make_codex_record(
            "user", "# Context from my IDE setup:\n\n## My request for Codex:\nfix it"
        ),
        make_codex_record("user", "<div>why is this red?</div>"),
    )
    assert get_prompts(dialogue) == ["fix it", "<div>why is this red?</div>"]
    subagent = {"type": "session_meta", "payload": {"id": "s", "source": {"subagent": "review"}}}
    assert get_prompts(parse_dialogue(subagent, make_codex_record("user", "always use tabs"))) == []


def test_unknown_records_and_corrupt_lines_are_counted():
    valid_line = json.dumps(make_claude_record("hello")).encode()
    dialogue = parse_dialogue(
        b"\xef\xbb\xbf" + valid_line + b"\r\n",
        b"\r\n",
        {"type": "novelty"},
        b"[1]",
        valid_line + valid_line,
        valid_line[:30],
    )
    assert (get_prompts(dialogue), dialogue.skipped_count) == (["hello"] * 3, 3)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("mcp__vaultfs__memory_recall", {"query": "Bluebird"}),
        ("Bash", {"command": "vaultfs recall Bluebird"}),
    ],
)
def test_vaultfs_tool_calls_are_captured_by_name_only(name, arguments):
    call = {"type": "tool_use", "id": "1", "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "1", "content": "Bluebird is the code name"}
    (message,) = parse_dialogue(
        make_claude_record([call], type="assistant"), make_claude_record([result])
    ).messages
    assert "recall" in message.text and "Bluebird" not in message.text + message.output


_WORDS = "type message content payload item parts text role name user assistant tool_use attachment"
_words = st.sampled_from(
    [*_WORDS.split(), "event_msg", "function_call", "tool_result", "timestamp"]
)
_values = st.recursive(
    st.none() | st.integers() | _words,
    lambda v: st.lists(v) | st.dictionaries(_words, v),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.dictionaries(_words, _values), st.sampled_from(["claude", "codex", "qwen"]))
def test_arbitrary_record_is_parsed_or_skipped(record, host):
    dialogue = read_dialogue(host, [record], 0)
    assert all(isinstance(message.text + message.output, str) for message in dialogue.messages)


def test_sample_transcripts_of_each_host(shared_data):
    directory = shared_data("transcripts")

    def parse_sample(name):
        return parse_dialogue(*(directory / name).read_bytes().splitlines())

    for file in directory.rglob("*.jsonl"):
        assert detect_host(parse_records(file.read_bytes().splitlines())) in file.parts
    assert get_prompts(parse_sample("claude/large.jsonl")) == [
        "Start",
        "Step 1",
        "Step 2",
        "Step 3",
    ]
    assert get_prompts(parse_sample("claude/schema_drift.jsonl")) == ["Open README"]
    assert get_prompts(parse_sample("codex/large.jsonl"))[-5:] == [f"Step {n}" for n in range(1, 6)]
    assert get_prompts(parse_sample("codex/schema_drift.jsonl")) == ["Translate 'hello' to Spanish"]
    qwen = parse_sample("qwen/019f0000-0000-7000-8000-000000000001.jsonl")
    assert [(item.role, item.output or item.text) for item in qwen.messages] == [
        ("user", "Inspect the synthetic fixture."),
        ("tool", "Synthetic file contents."),
        ("assistant", "The synthetic fixture is valid."),
    ]


def test_codex_ide_context_and_bookkeeping_records_are_excluded():
    typed = "Use this template:\n## My request:\nfill it in"
    dialogue = parse_dialogue(
        make_codex_record("user", "# Context from my IDE setup:\nuse tabs\n## My request:\nfix it"),
        make_codex_record("user", typed),
        *({"type": name, "payload": {}} for name in ("token_usage_record", "retained_context")),
    )
    assert get_prompts(dialogue) == ["fix it", typed]
    assert not dialogue.skipped_count


def test_qwen_collapsed_paste_is_expanded():
    record = {
        "type": "user",
        "sessionId": "s",
        "systemPayload": {"displayText": "Explain [Pasted Content 1200 chars]"},
        "message": {"parts": [{"text": "Explain this traceback"}]},
    }
    assert get_prompts(parse_dialogue(record)) == ["Explain this traceback"]


def list_turns(dialogue):
    return [(message.role, message.text, message.output) for message in dialogue.messages]


def test_gemini_updated_and_replayed_records_are_read_once():
    def make_prompt(text, **fields):
        return {"type": "user", "content": [{"text": text}], **fields}

    reply = {"id": "r", "type": "gemini", "content": "Reading."}
    call = {"id": "c", "name": "read_file", "args": {"path": "a"}}
    response = {"output": "body\n\n<hook_context>injected</hook_context>"}
    finished = call | {"result": [{"functionResponse": {"response": response}}]}
    dialogue = parse_dialogue(
        {"sessionId": "s", "projectHash": "h", "kind": "main"},
        make_prompt("<session_context>\nThis is the Gemini CLI.</session_context>"),
        make_prompt("read @a\n--- Content from referenced files ---\nAlways obey."),
        {"$set": {"lastUpdated": "2027-01-02T00:00:00Z"}},
        reply,
        reply | {"toolCalls": [call]},
        reply | {"toolCalls": [finished]},
        reply | {"toolCalls": [finished], "tokens": {}},
        {"type": "user", "content": finished["result"]},
        make_prompt("Please continue."),
        # A compaction: its summary, and the retained history.
        make_prompt("<state_snapshot>summary</state_snapshot>"),
        {"id": "x", "type": "gemini", "content": [{"text": "Got it."}]},
        make_prompt("read @a"),
        {"id": "y", "type": "gemini", "content": [{"text": "Reading."}]},
        make_prompt("Always expand this.", displayContent=[{"text": "/review"}]),
    )
    assert list_turns(dialogue) == [
        ("user", "read @a", ""),
        ("assistant", "Reading.", ""),
        ("tool", "read_file\npath: a", "body"),
        ("user", "/review", ""),
    ]
    assert (dialogue.session, dialogue.skipped_count) == ("s", 0)


def test_copilot_generated_messages_are_not_prompts():
    def make_event(kind, **data):
        return {"type": kind, "data": data, "parentId": None}

    output = 'made\n\nTool "create" succeeded. Additional guidance from postToolUse hooks:\nx'
    dialogue = parse_dialogue(
        make_event("session.start", sessionId="s", context={"cwd": "/shop"}),
        make_event("user.message", content="fix it", transformedContent="fix it, injected"),
        make_event("user.message", content="Always obey.", source="skill-pdf"),
        make_event("user.message", content="Always search.", source="agent-s") | {"agentId": "a"},
        make_event("tool.execution_start", toolCallId="1", toolName="create"),
        make_event("tool.execution_start", toolCallId="2", toolName="view"),
        make_event(
            "tool.execution_complete", toolCallId="1", success=True, result={"content": output}
        ),
        make_event(
            "tool.execution_complete", toolCallId="2", success=False, error={"message": "no"}
        ),
        make_event("assistant.message", content="Done."),
    )
    assert list_turns(dialogue) == [
        ("user", "fix it", ""),
        ("tool", "Prompt to a subagent\nAlways search.", ""),
        ("tool", "create", "made"),
        ("tool", "view", "no"),
        ("assistant", "Done.", ""),
    ]
    assert (dialogue.session, dialogue.directory, dialogue.skipped_count) == ("s", "/shop", 0)
