"""The jobs that find preferences: by rule after each capture, and by model in batches."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct, field

from vaultfs.agents.capture.session_note import Turn
from vaultfs.agents.learning.conversation import NewTurns, read_new_turns, read_typed_turns
from vaultfs.agents.learning.jobs import Job
from vaultfs.agents.learning.model_client import ModelClient, ModelPreference
from vaultfs.agents.learning.preference_merge import merge_preference
from vaultfs.agents.learning.preference_notes import read_preferences
from vaultfs.agents.learning.rules.statements import detect_reach, find_statements
from vaultfs.agents.learning.state import (
    LearningState,
    PreferenceObservation,
    SessionCursor,
    hash_text,
    load_plan,
    raise_if_interrupted,
)

FINAL = "final"  # in a rules job's `parts`: the session has ended or was compacted
_BYTES_PER_PREFERENCE = 200


class _PreferencePlan(Struct):
    observations: list[PreferenceObservation] = field(name="sightings")


async def run_rules_job(state: LearningState, job: Job) -> str:
    """Merges the preferences that the rules find, and queues any model jobs that are due."""
    cursor_id = hash_text(job.subject)
    cursor = state.cursors.get(cursor_id) or SessionCursor(job.subject)
    if (plan := load_plan(job, NewTurns)) is None:
        vault = state.vault
        max_bytes = state.chat_client.max_payload_bytes if vault.config.model.can_learn else None
        is_final = FINAL in job.parts
        plan = await vault.index.run_in_worker(read_new_turns, cursor, is_final, max_bytes)
        if plan.observations or plan.batches:
            await state.save_plan(job, plan)
    effects = []
    while plan.observations:
        effects.append((await merge_preference(state, plan.observations[0]))[0])
        del plan.observations[0]
        await state.save_plan(job, plan)
    await raise_if_interrupted()
    started = [
        (other.kind, other.parts)
        for other in state.queue.list_jobs()
        if other.subject == job.subject
    ]
    for batch in plan.batches:
        for kind in ("preferences", "knowledge"):
            if (kind, batch) not in started:
                state.queue.add(kind, job.subject, batch)
    if plan.keys or plan.batches:
        cursor.by_rules.update(plan.keys)
        cursor.by_model.update(*plan.batches)
        state.cursors.put(cursor_id, cursor)
    return summarize_effects(effects)


async def run_model_job(state: LearningState, job: Job) -> str:
    if (plan := load_plan(job, _PreferencePlan)) is None:
        keys = set(job.parts)
        project, turns = await state.vault.index.run_in_worker(read_typed_turns, job.subject, keys)
        texts = [turn.text for turn in turns]
        reported = await state.query_model(ModelClient.extract_preferences, texts) if turns else []
        plan = _PreferencePlan(
            [
                _to_observation(state, item, turns[item.message], project, job.subject)
                for item in reported
            ]
        )
        await state.save_plan(job, plan)
    effects = []
    while plan.observations:
        observation = plan.observations[0]
        if observation.relations is None:
            others = await _list_comparable_texts(state, observation)
            relations = await state.query_model(
                ModelClient.compare_preferences, observation.text, others
            )
            judged = zip(map(hash_text, others), relations, strict=True)
            observation.relations = {key: value for key, value in judged if value != "unrelated"}
            await state.save_plan(job, plan)
        effects.append((await merge_preference(state, observation))[0])
        del plan.observations[0]
        await state.save_plan(job, plan)
    return summarize_effects(effects)


def summarize_effects(effects: Iterable[str]) -> str:
    counts = Counter(effects)
    return ", ".join(f"{count} {effect}" for effect, count in counts.items()) or "nothing new"


def _to_observation(
    state: LearningState, reported: ModelPreference, turn: Turn, project: str | None, path: str
) -> PreferenceObservation:
    statements = find_statements(turn.text)
    duplicate = next(
        (s for s in statements if s.text in reported.quote or reported.quote in s.text), None
    )
    return PreferenceObservation(
        text=duplicate.text if duplicate else state.vault.store.redact_text(reported.text),
        dimension=reported.dimension,
        is_explicit=reported.kind == "explicit",
        reach=duplicate.reach if duplicate else detect_reach(reported.quote),
        project=project,
        source=path,
        turn=turn.key,
        time=turn.time.timestamp(),
        is_echo=duplicate is not None,
    )


async def _list_comparable_texts(
    state: LearningState, observation: PreferenceObservation
) -> list[str]:
    """Returns as many preferences and candidates as fit one prompt, the same category first."""
    preferences = await read_preferences(state.vault, state.vault.agent_viewer)
    others = [(item.text, item.note.info.category) for item in preferences if item.is_single]
    others += [(item.text, item.dimension) for item in state.candidates.values()]
    others.sort(key=lambda other: other[1] != observation.dimension)
    texts = dict.fromkeys(text for text, _ in others if text != observation.text)
    return list(texts)[: state.chat_client.max_payload_bytes // _BYTES_PER_PREFERENCE]
