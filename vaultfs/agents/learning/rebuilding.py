"""The job that rewrites a withheld note from the sources that remain after a `forget`."""

from msgspec import Struct

from indexer.graph import NoteGraph
from indexer.model import Filter, Viewer
from indexer.note.parse import parse_note
from vaultfs.agents.capture.session_note import parse_turns
from vaultfs.agents.learning import notes
from vaultfs.agents.learning.jobs import Job
from vaultfs.agents.learning.model_client import ModelClient
from vaultfs.agents.learning.state import LearningState, hash_text, load_plan
from vaultfs.forget.plan import WITHHELD
from vaultfs.notes.note_editor import set_properties
from vaultfs.store.index import graph_query, worker_task
from vaultfs.store.reader import MaskingReader

REBUILT = "rebuilt"
_BYTES_PER_PASSAGE = 1200
_COMPARED_CHARS = 4000


class _RebuildPlan(Struct):
    text: str
    replaces: str  # the hash of the body that `text` replaces


@graph_query
def list_withheld_notes(graph: NoteGraph) -> list[str]:
    withheld = graph.select(Filter(status=WITHHELD, viewer=Viewer()))
    return [info.path for info in withheld if notes.get_sources(graph, info.path)]


async def run_rebuild_job(state: LearningState, job: Job) -> str:
    vault, path = state.vault, job.subject
    plan = load_plan(job, _RebuildPlan)
    if plan is None and (note := notes.read_note(vault, path)) and note.info.status == WITHHELD:
        title, count = note.info.title, state.chat_client.max_payload_bytes // _BYTES_PER_PASSAGE
        sources = await vault.index.query_graph(notes.get_sources, path)
        if restrictions := vault.agent_restrictions:
            sources = [source for source in sources if not restrictions.is_hidden(source)]
        passages = await vault.index.run_in_worker(_select_passages, title, sources, count)
        text = (
            await state.query_model(ModelClient.rewrite_note, title, passages) if passages else ""
        )
        plan = _RebuildPlan(vault.store.redact_text(text), hash_text(note.body))
        await state.save_plan(job, plan)
    note = notes.read_note(vault, path)
    if not (
        plan and note and note.info.status == WITHHELD and hash_text(note.body) == plan.replaces
    ):
        return "left as it is"
    if not plan.text:
        return "still withheld: its sources say nothing on it"
    data = notes.with_body(vault.store.read(path), f"# {note.info.title}\n\n{plan.text}")
    notes.write_note(vault, path, set_properties(data, {"status": "active"}))
    return REBUILT


@worker_task(retry=True)
def _select_passages(
    reader: MaskingReader, title: str, sources: list[str], count: int
) -> list[str]:
    """Returns the `count` passages of `sources` most similar to `title`, in source order."""
    passages = []
    for path in sources:
        data = reader.read(path)
        note = parse_note(path, data)
        if note.info.scope == "global" and note.info.status != WITHHELD:
            turns = [f"{turn.role}: {turn.text}" for turn in parse_turns(data)]
            passages += turns or [part for part in note.searchable.split("\n\n") if part.strip()]
    # Compare character n-grams, because Chinese has no word boundaries.
    width = 4 if title.isascii() else 2
    ngrams = {
        title[index : index + width].lower() for index in range(max(1, len(title) - width + 1))
    }
    prefixes = [passage[:_COMPARED_CHARS].lower() for passage in passages]
    scores = [sum(ngram in prefix for ngram in ngrams) for prefix in prefixes]
    best = sorted(range(len(passages)), key=lambda index: -scores[index])[:count]
    return [passages[index] for index in sorted(best)]
