"""The job that extracts knowledge from turns and compares each item with the most similar notes."""

import re

from msgspec import Struct, field

from indexer.api import Query
from indexer.graph import NoteGraph
from indexer.model import DOCUMENT_TYPE, Filter, NoteInfo
from indexer.note.parse import Note
from vaultfs.agents.learning import notes
from vaultfs.agents.learning.conversation import read_turns
from vaultfs.agents.learning.jobs import Job
from vaultfs.agents.learning.model_client import KnowledgeItem, ModelClient
from vaultfs.agents.learning.preference_jobs import summarize_effects
from vaultfs.agents.learning.preference_notes import is_same_project
from vaultfs.agents.learning.state import (
    LearningState,
    PendingKnowledge,
    hash_text,
    load_plan,
    raise_if_interrupted,
)
from vaultfs.forget.plan import WITHHELD
from vaultfs.notes.naming import generate_id
from vaultfs.protocol.operations.notes import Store
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault

_MAX_COMPARED_NOTES = 5
_SEARCH_LIMIT = 100  # session notes often rank first, and are filtered out afterwards
_MAX_QUERY_WORDS = 40
_MAX_QUERY_CHARS = 300
_EXCLUDED_TYPES = ("session", "journal", "preference", "task")


class _KnowledgePlan(Struct):
    items: list[PendingKnowledge] = field(name="findings")


async def run_knowledge_job(state: LearningState, job: Job) -> str:
    if (plan := load_plan(job, _KnowledgePlan)) is None:
        plan = _KnowledgePlan(await _extract_items(state, job))
        await state.save_plan(job, plan)
    effects = []
    while plan.items:
        item = plan.items[0]
        if item.action is None:
            await _compare_with_notes(state, item)
            await state.save_plan(job, plan)
        async with state.write_lock:
            effects.append(await _apply_action(state, item))
        del plan.items[0]
        await state.save_plan(job, plan)
    return summarize_effects(effects)


async def make_note(vault: Vault, item: PendingKnowledge, *, supersedes: bool) -> str | None:
    """Writes the note and returns its path, or None if the note to supersede has changed."""
    if existing := await vault.index.query_graph(_find_note_path, item.note_id):
        return existing
    if supersedes and not _read_unchanged_target(vault, item):
        return None
    knowledge = item.knowledge
    request = Store(
        content=knowledge.text,
        title=knowledge.title,
        project=item.project or "",
        category=knowledge.kind,
        confidence=knowledge.confidence,
        supersedes=(item.target,) if supersedes and item.target else (),
        sources=(item.source,),
    )
    properties = {"id": item.note_id, "origin": "extracted"}
    path, data = await notes.prepare_note(vault, request, properties)
    if supersedes and not _read_unchanged_target(vault, item):
        return None
    notes.write_note(vault, path, data, is_new=True)
    return path


async def _extract_items(state: LearningState, job: Job) -> list[PendingKnowledge]:
    vault = state.vault
    project, turns = await vault.index.run_in_worker(read_turns, job.subject, set(job.parts))
    if all(turn.role == "user" for turn in turns):
        return []
    time = turns[-1].time.timestamp()
    items = []
    messages = [(turn.role, turn.text) for turn in turns]
    for knowledge in await state.query_model(ModelClient.extract_knowledge, messages):
        # Redact both together, because the title may be the label of a secret in the text.
        redacted = vault.store.redact_text(f"{knowledge.title}\n{knowledge.text}")
        admitted = state.tombstones.filter_turn(
            project=project, session=None, time=time, text=redacted
        )
        if admitted == redacted:
            title, _, text = redacted.partition("\n")
            clean = KnowledgeItem(knowledge.kind, title, text, knowledge.confidence)
            items.append(
                PendingKnowledge(
                    knowledge=clean,
                    note_id=generate_id(),
                    project=project,
                    source=job.subject,
                    time=time,
                )
            )
    return items


async def _compare_with_notes(state: LearningState, item: PendingKnowledge) -> None:
    """Sets the action, reason and target of `item` from the model's verdict."""
    text = f"{item.knowledge.title}: {item.knowledge.text}"
    nearest = await _find_similar_notes(state.vault, text, item.project)
    note_texts = [notes.get_note_text(note) for note in nearest]
    verdict = await state.query_model(ModelClient.compare_knowledge, text, note_texts)
    item.action, item.reason = verdict.action, state.vault.store.redact_text(verdict.reason)
    if verdict.note is not None:
        target = nearest[verdict.note]
        item.target, item.target_digest = target.info.path, hash_text(target.body)
        restrictions = state.vault.agent_restrictions
        if (
            verdict.action == "supersede"
            and restrictions
            and restrictions.is_protected(item.target)
        ):
            item.action = "review"
            item.reason += " That note is read-only for agents."
        elif verdict.action == "supersede" and not is_same_project(
            target.info.project, item.project
        ):
            item.action = "review"
            item.reason += " That note applies to other projects too, so it stays active."


async def _find_similar_notes(vault: Vault, text: str, project: str | None) -> list[Note]:
    # Keep only words, so that no dash or quotation mark is parsed as a query operator.
    words = " ".join(re.findall(r"\w+", text)[:_MAX_QUERY_WORDS])[:_MAX_QUERY_CHARS]
    query = Query(
        text=words,
        limit=_SEARCH_LIMIT,
        filter=Filter(project=project, viewer=vault.agent_viewer, without_types=(DOCUMENT_TYPE,)),
        is_literal=True,
    )
    hits = (await vault.index.search(query)).hits if words else []
    paths = [hit.note.path for hit in hits if _is_comparable(hit.note, project)]
    return [note for path in paths[:_MAX_COMPARED_NOTES] if (note := notes.read_note(vault, path))]


def _is_comparable(info: NoteInfo, project: str | None) -> bool:
    is_in_project = not info.project or is_same_project(info.project, project)
    return is_in_project and info.type not in _EXCLUDED_TYPES and info.status != WITHHELD


async def _apply_action(state: LearningState, item: PendingKnowledge) -> str:
    """Carries out the action of `item`, and returns the effect for the job's outcome."""
    vault = state.vault
    if item.action == "skip":
        await _add_source(vault, item)
        return "skipped"
    if item.action != "review":
        supersedes = item.action == "supersede"
        if await make_note(vault, item, supersedes=supersedes):
            return "superseded" if supersedes else "created"
        item.reason += " That note has changed since they were compared."
    await raise_if_interrupted()
    if all(review.knowledge.text != item.knowledge.text for review in state.reviews.values()):
        state.reviews.put(hash_text(item.note_id)[:8], item)
    return "marked for review"


async def _add_source(vault: Vault, item: PendingKnowledge) -> None:
    sources = await vault.index.query_graph(notes.get_sources, item.target or "")
    await raise_if_interrupted()
    target = _read_unchanged_target(vault, item)
    if target and notes.is_learned(target) and item.source not in sources:
        data = vault.store.read(target.info.path)
        link = notes.format_link(item.source)
        notes.write_note(vault, target.info.path, notes.with_links(data, "sources", [link]))


def _read_unchanged_target(vault: Vault, item: PendingKnowledge) -> Note | None:
    note = notes.read_note(vault, item.target) if item.target else None
    return note if note and hash_text(note.body) == item.target_digest else None


@graph_query
def _find_note_path(graph: NoteGraph, note_id: str) -> str | None:
    return next((info.path for info in graph.find(note_id)), None)
