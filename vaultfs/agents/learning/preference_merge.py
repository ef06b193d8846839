"""Merges one observation of a preference into the preference notes and candidates.

A merge is idempotent and takes effect with one write, so an interrupted job can repeat it.
"""

import re
import time
from datetime import datetime
from typing import Literal

from vaultfs.agents.learning import notes
from vaultfs.agents.learning.preference_notes import (
    PreferenceNote,
    is_same_project,
    read_preferences,
)
from vaultfs.agents.learning.rules.comparison import (
    PreferenceTerms,
    Relation,
    compare_preferences,
    parse_preference,
)
from vaultfs.agents.learning.rules.retractions import Retraction, find_retractions, is_stopped_by
from vaultfs.agents.learning.state import (
    LearningState,
    PreferenceObservation,
    hash_text,
    raise_if_interrupted,
)
from vaultfs.core.restrictions import ProtectedPathError
from vaultfs.notes.note_editor import remove_properties, set_properties
from vaultfs.protocol.operations.notes import Store

Effect = Literal["kept", "confirmed", "made global", "noted as a candidate", "retracted", "dropped"]

_CANDIDATE_TTL_SECONDS = 90 * 86_400
_MAX_CANDIDATES = 200
_MAX_SOURCES = 50
_RETRACTED = "archived"
_REASON = re.compile(r",? (?:because|since) |，?因为")


async def merge_preference(
    state: LearningState, observation: PreferenceObservation
) -> tuple[Effect, str | None]:
    """Returns the effect, and the path of the note that holds the preference, if any."""
    async with state.write_lock:
        while True:
            viewer = state.vault.agent_viewer
            archived = await read_preferences(state.vault, viewer, status=_RETRACTED)
            current = await read_preferences(state.vault, viewer, include_paused=True)
            await raise_if_interrupted()
            try:
                if outcome := await _PreferenceMerge(state, observation, current, archived).apply():
                    return outcome
            except ProtectedPathError:  # must not fail the job's other observations
                return "dropped", None


class _PreferenceMerge:
    """One attempt to merge an observation, against a snapshot of the preference notes."""

    def __init__(
        self,
        state: LearningState,
        observation: PreferenceObservation,
        current: list[PreferenceNote],
        archived: list[PreferenceNote],
    ) -> None:
        self.state, self.vault, self.observation = state, state.vault, observation
        self._terms = parse_preference(observation.text)
        self._retractions = find_retractions(observation.text)
        self._active = active = [note for note in current if not note.is_paused]
        self.same_paused = [
            note
            for note in current
            if note.is_paused
            and self._is_applicable(note.project)
            and (note.project or observation.reach != "project")
            and not note.note.info.problem
            and self._compare(note.text, note.terms, note.statement) == "same"
        ]
        related = [(note, self._compare(note.text, note.terms, note.statement)) for note in active]
        same = [note for note, result in related if result == "same"]
        self.same_here = [note for note in same if self._is_applicable(note.project)]
        self.same_elsewhere = [
            note
            for note in same
            if note not in self.same_here
            and "project" not in (observation.reach, note.note.properties.get("reach"))
        ]
        applicable = [
            (note, result) for note, result in related if self._is_applicable(note.project)
        ]
        self.conflicts = [note for note, result in applicable if result == "contradicts"]
        archived = [note for note in archived if self._is_applicable(note.project)]
        self.retracted = [
            note for note in archived if compare_preferences(note.terms, self._terms) == "same"
        ]
        self.same_candidates: dict[str, PreferenceObservation] = {}
        self.conflicting_candidates: dict[str, PreferenceObservation] = {}
        for name, other in state.candidates.items():
            result = self._compare(other.text, parse_preference(other.text), other.text)
            if result == "same":
                self.same_candidates[name] = other
            elif result == "contradicts" and self._is_applicable(other.project):
                self.conflicting_candidates[name] = other

    async def apply(self) -> tuple[Effect, str | None] | None:
        """Applies the observation. Returns None if a note to supersede was edited meanwhile."""
        observation = self.observation
        admitted = self.state.tombstones.filter_turn(
            project=observation.project, session=None, time=observation.time, text=observation.text
        )
        # An older transcript may be consolidated after a newer one.
        is_outdated = any(
            note.stated_at > observation.time for note in self.conflicts + self.retracted
        )
        if admitted != observation.text or is_outdated:
            return "dropped", None
        if observation.only_retracts:
            if revocation := next((item for item in self._retractions if item.is_revocation), None):
                return self._archive(revocation)
            if not any(is_stopped_by(self._retractions, note.statement) for note in self.conflicts):
                return "dropped", None
        if observation.is_echo:
            existing = next(
                (note for note in self.same_here if observation.source in note.sources), None
            )
            return await self._store() if existing and existing.is_learned else ("dropped", None)
        if self.same_paused and not self.same_here and not self._resume_note(self.same_paused[0]):
            return "dropped", None
        for name, other in self.conflicting_candidates.items():
            if other.time <= observation.time:
                self.state.candidates.delete(name)
        is_repeated = any(
            (other.turn, other.time) != (observation.turn, observation.time)
            for other in self.same_candidates.values()
        )
        is_known = self.same_elsewhere or (self.same_here and not self.conflicts)
        if not (observation.is_explicit or is_repeated or is_known):
            self._add_candidate()
            return "noted as a candidate", None
        if outcome := await self._store():
            for name in self.same_candidates:
                self.state.candidates.delete(name)
        return outcome

    def _resume_note(self, note: PreferenceNote) -> bool:
        """Reactivates the paused `note` if the user restated it after its last edit."""
        store, observation = self.vault.store, self.observation
        edited_at = int(store.directory.stat(note.path).st_mtime)  # turn times are whole seconds
        if not observation.is_explicit or observation.time < edited_at:
            return False
        data = remove_properties(store.read(note.path), ("status",))
        notes.write_note(self.vault, note.path, data)
        self.same_here.append(note)
        return True

    def _archive(self, retraction: Retraction) -> tuple[Effect, str | None]:
        """Archives the preference that `retraction` matches, unless several different ones do."""
        observation = self.observation
        matches = [
            note
            for note in self._active
            if self._is_applicable(note.project)
            and (note.project or observation.reach != "project")
            and note.stated_at <= observation.time
            and not note.note.info.problem  # a note with a parse error is never edited
            and retraction.matches(note.statement)
        ]
        if not matches or any(
            compare_preferences(matches[0].terms, note.terms) != "same" for note in matches[1:]
        ):
            return "dropped", None
        for note in matches:
            changes = {"status": _RETRACTED, "stated": _format_time(observation.time)}
            data = set_properties(self.vault.store.read(note.path), changes)
            notes.write_note(self.vault, note.path, data)
        return "retracted", matches[0].path

    async def _store(self) -> tuple[Effect, str] | None:
        """Extends an equivalent learned note, confirms a manual one, or creates a note."""
        observation = self.observation
        elsewhere = bool(self.same_elsewhere) or any(
            not self._is_here(other.project) for other in self.same_candidates.values()
        )
        is_global = (
            not observation.project
            or observation.reach == "everywhere"
            or any(not note.project for note in self.same_here)
            or (elsewhere and observation.reach != "project")
        )
        same = sorted(self.same_here + self.same_elsewhere, key=lambda note: bool(note.project))
        if target := next((note for note in same if note.is_learned), None):
            duplicates = [note for note in same if note.is_learned and note is not target]
            return self._extend(target, is_global, duplicates)
        if self.same_here and not self.conflicts and is_global == (not same[0].project):
            return "confirmed", same[0].path  # a manually written note is not modified
        return await self._create(is_global, is_promoted=is_global and elsewhere)

    def _extend(
        self, target: PreferenceNote, is_global: bool, duplicates: list[PreferenceNote]
    ) -> tuple[Effect, str]:
        """Adds the observation to `target`, which also supersedes `duplicates`."""
        observation = self.observation
        before = data = self.vault.store.read(target.path)
        is_promotion = is_global and bool(target.project)
        if is_promotion:
            data = remove_properties(data, ("project", "overrides", "reach"))
            is_stated = observation.reach == "everywhere"
            data = set_properties(
                data, {"reach": "everywhere"} if is_stated else {"promoted": True}
            )
        if is_promotion or len(target.sources) < _MAX_SOURCES:
            sources = self._list_sources() + [path for note in duplicates for path in note.sources]
            new = [notes.format_link(path) for path in sources if path not in target.sources]
            data = notes.with_links(data, "sources", new)
        replaced, overridden = self._split_conflicts(is_global)
        data = notes.with_links(data, "supersedes", _format_links(replaced + duplicates))
        data = notes.with_links(data, "overrides", _format_links(overridden))
        if observation.time > target.stated_at:
            data = set_properties(data, {"stated": _format_time(observation.time)})
        if data != before:
            notes.write_note(self.vault, target.path, data)
        return "made global" if is_promotion else "confirmed", target.path

    async def _create(self, is_global: bool, *, is_promoted: bool) -> tuple[Effect, str] | None:
        observation = self.observation
        replaced, overridden = self._split_conflicts(is_global)
        text = observation.text
        request = Store(
            content=text,
            # Omit the reason from the title: it may be personal, and the file name remains after
            # the text is edited.
            title=_REASON.split(text)[0] if _REASON.search(text, 1, 60) else None,
            type="preference",
            project="" if is_global else observation.project,
            category=observation.dimension,
            supersedes=tuple(note.path for note in replaced),
            sources=(*self._list_sources(), *(note.path for note in self.same_elsewhere)),
        )
        extra = {
            "origin": "explicit" if observation.is_explicit else "inferred",
            "stated": _format_time(observation.time),
            "reach": observation.reach != "unsaid" and observation.reach,
            "promoted": is_promoted and observation.reach == "unsaid",
            "overrides": _format_links(overridden),
        }
        properties = {name: value for name, value in extra.items() if value}
        path, data = await notes.prepare_note(self.vault, request, properties)
        for note in replaced:
            current = notes.read_note(self.vault, note.path)
            if not current or current.body != note.note.body:
                return None
        notes.write_note(self.vault, path, data, is_new=True)
        return "kept", path

    def _split_conflicts(
        self, is_global: bool
    ) -> tuple[list[PreferenceNote], list[PreferenceNote]]:
        """Returns the notes to supersede, and the global notes to override in this project only."""
        overridden = [note for note in self.conflicts if not (is_global or note.project)]
        replaced = [note for note in self.conflicts if note not in overridden]
        if restrictions := self.vault.agent_restrictions:
            for note in replaced:
                restrictions.check_change(note.path)
        return replaced, overridden

    def _list_sources(self) -> list[str]:
        observations = (*self.same_candidates.values(), self.observation)
        return list(dict.fromkeys(item.source for item in observations))

    def _add_candidate(self) -> None:
        candidates, observation = self.state.candidates, self.observation
        if not self.same_candidates:
            key = f"{observation.source} {observation.turn} {observation.text}"
            candidates.put(hash_text(key)[:8], observation)
        latest_first = sorted(candidates.items(), key=lambda item: -item[1].time)
        cutoff = min(time.time(), latest_first[0][1].time) - _CANDIDATE_TTL_SECONDS
        for index, (name, candidate) in enumerate(latest_first):
            if index >= _MAX_CANDIDATES or candidate.time < cutoff:
                candidates.delete(name)

    def _compare(self, text: str, terms: PreferenceTerms, statement: str) -> Relation:
        if text == self.observation.text:
            return "same"
        if is_stopped_by(self._retractions, statement):
            return "contradicts"
        if is_stopped_by(find_retractions(statement), self.observation.text):
            return "contradicts"
        by_rules = compare_preferences(terms, self._terms)
        by_model = self.observation.relations or {}
        return by_model.get(hash_text(text), by_rules) if by_rules == "unrelated" else by_rules

    def _is_here(self, project: str | None) -> bool:
        return is_same_project(project, self.observation.project)

    def _is_applicable(self, project: str | None) -> bool:
        return not project or self._is_here(project) or self.observation.reach == "everywhere"


def _format_links(preferences: list[PreferenceNote]) -> list[str]:
    return [notes.format_link(note.note.info) for note in preferences]


def _format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
