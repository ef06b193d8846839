"""Computes the mask of notes that match a filter, without testing every note per query."""

from array import array
from collections import OrderedDict
from weakref import WeakKeyDictionary

import numpy as np
from msgspec.structs import replace

from indexer.keyword.index import KeywordIndex
from indexer.keyword.postings import Mask
from indexer.keyword.segments import Segment
from indexer.links.exclusions import compile_exclusions
from indexer.links.filters import matches_filter
from indexer.links.names import is_under
from indexer.model import Filter, NoteInfo

_MAX_CACHED_FILTERS = 64

type _PathRules = tuple[tuple[str, ...], tuple[str, ...]]  # hidden prefixes, and exclusions


class FilterCache:
    """Groups notes with identical filterable metadata, and evaluates a filter once per group.

    Status is not filtered here: it depends on other notes, and a superseded note must still match
    so that its successor is returned.
    """

    def __init__(self) -> None:
        self._group_ids: dict[tuple[object, ...], int] = {}
        self._samples: list[NoteInfo] = []
        self._projects: set[str | None] = set()
        self._by_segment: WeakKeyDictionary[Segment, array[int]] = WeakKeyDictionary()
        self._path_masks: WeakKeyDictionary[Segment, dict[_PathRules, bytearray]] = (
            WeakKeyDictionary()
        )
        self._results: OrderedDict[Filter, bytearray] = OrderedDict()

    def compute_mask(self, index: KeywordIndex, filter: Filter) -> Mask:
        alive = np.frombuffer(bytes(index.alive), np.bool_)
        if filter.paths is not None:
            alive = np.zeros_like(alive)
            alive[[index.doc_ids[path] for path in filter.paths if path in index.doc_ids]] = True
        hidden = filter.viewer.hidden if filter.viewer else ()
        if hidden or filter.excluded:  # these can differ between the notes of a group
            masks = (self._get_path_mask(s, (hidden, filter.excluded)) for s in index.segments)
            alive = alive & np.frombuffer(b"".join(masks), np.bool_)
        viewer = replace(filter.viewer, hidden=()) if filter.viewer and hidden else filter.viewer
        filter = replace(filter, status=None, all=False, paths=None, excluded=(), viewer=viewer)
        if filter == Filter():
            return alive
        group_ids = np.frombuffer(b"".join(map(self._get_group_ids, index.segments)), np.intc)
        results = self._results[filter] = self._results.pop(filter, bytearray())
        results.extend(matches_filter(info, filter) for info in self._samples[len(results) :])
        if len(self._results) > _MAX_CACHED_FILTERS:
            self._results.popitem(last=False)
        return alive & np.frombuffer(bytes(results), np.bool_).take(group_ids)

    def has_other_projects(self, project: str | None) -> bool:
        """Call after `compute_mask` with `project`. The projects of deleted notes count too."""
        return bool(project and self._projects - {project, None})

    def _get_path_mask(self, segment: Segment, rules: _PathRules) -> bytearray:
        masks = self._path_masks.setdefault(segment, {})
        if len(masks) > _MAX_CACHED_FILTERS:
            masks.clear()
        mask, exclusions = masks.setdefault(rules, bytearray()), compile_exclusions(rules[1])
        paths = (record.info.path for record in segment.records[len(mask) :])
        mask.extend(not (is_under(path, rules[0]) or exclusions.matches(path)) for path in paths)
        return mask

    def _get_group_ids(self, segment: Segment) -> array[int]:
        group_ids = self._by_segment.setdefault(segment, array("i"))
        group_ids.extend(
            self._assign_group(record.info) for record in segment.records[len(group_ids) :]
        )
        return group_ids

    def _assign_group(self, info: NoteInfo) -> int:
        directory = info.path.rpartition("/")[0]
        key = (
            directory,
            info.project,
            info.type,
            info.category,
            info.tags,
            info.scope,
            info.scope_id,
            info.boilerplate,
        )
        if key not in self._group_ids:
            self._group_ids[key] = len(self._samples)
            self._samples.append(info)
            self._projects.add(info.project)
        return self._group_ids[key]
