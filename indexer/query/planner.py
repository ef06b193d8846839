"""Runs a query that has operators or a time expression as searches over subsets of the notes."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import compress

from msgspec.structs import replace

from indexer.api import Hit, Query, Results
from indexer.catalog import Catalog
from indexer.documents.parse import find_page
from indexer.keyword.query import has_content_words
from indexer.keyword.terms import split_words
from indexer.links.filters import is_visible
from indexer.note.paths import is_pdf
from indexer.query.conditions import select_notes
from indexer.query.operators import (
    Condition,
    Group,
    Operator,
    Property,
    SplitQuery,
    Text,
    TimeBound,
    iter_nodes,
    split_query,
)
from indexer.query.periods import find_period
from indexer.query.similar import summarize_note
from indexer.record import NoteRecord

Search = Callable[[Query], Results]

_PERIOD_BOOST = 0.6  # added to the score of a note of the query's period, as a fraction
_METADATA_OPERATORS = ("path", "file", "tag", "project")
# With only these words and a time expression, a question asks for the notes of that time.
_GENERIC_WORDS = re.compile(
    r"(?i)\b(?:happen(?:ed)?|work(?:ed|ing)?|notes?|write|wrote|done|new|show|list|changed?)\b"
    r"|[做干写]了?|发生了?|笔记|事情?|都|些"
)


def run_query(catalog: Catalog, search: Search, query: Query) -> Results:
    """`search` ranks by the words of a query, among the notes that match its filter."""
    results = _run_searches(catalog, search, query)
    for hit in results.hits:
        if is_pdf(hit.note.path):
            with catalog.lock:
                record = catalog.keywords.index.get_record(hit.note.path)
            text = (record and catalog.read_text(record)) or ""
            # A prefix of each word also matches most of its inflections.
            prefixes = {word[:5] for word in split_words(query.text.lower())}
            hit.page = find_page(text, hit.snippet, prefixes)
    return results


def _run_searches(catalog: Catalog, search: Search, query: Query) -> Results:
    if query.similar_to is not None:
        return search(_build_similarity_query(catalog, query, query.similar_to))
    if query.is_literal:
        return search(query)

    def has_property(node: Property) -> bool:
        records = _list_records(catalog, query)
        return bool(select_notes(catalog, records, Property(node.names, None)))

    split = split_query(query.text, has_property)
    bounds = [
        TimeBound(seconds, is_end)
        for seconds, is_end in ((query.since, False), (query.until, True))
        if seconds is not None
    ]

    def apply_all_conditions() -> Query:
        conditions = (*split.conditions, *bounds)
        return _apply_conditions(catalog, query, Group("and", conditions)) if conditions else query

    filtered = apply_all_conditions()
    if not filtered.filter.paths and _convert_unmatched_terms(catalog, query, split):
        filtered = apply_all_conditions()
    query = filtered
    if split.conditions and not split.text:
        # Every selected note is a result, so the words only order them.
        words = " ".join(_iter_words(split.conditions))
        results = search(replace(query, text=words))
        if words and len(results.hits) < query.limit:
            results.hits = _merge_hits(query, results.hits, search(replace(query, text="")).hits)
    else:
        results = _search_with_period(catalog, search, replace(query, text=split.text))
    results.degraded = "; ".join(filter(None, (*split.warnings, results.degraded))) or None
    return results


def _convert_unmatched_terms(catalog: Catalog, query: Query, split: SplitQuery) -> bool:
    """Moves to `split.text` each condition that selects no note and is probably ordinary text.

    Returns whether it moved any.
    """
    if not split.ambiguous_terms:
        return False
    records, condition_count = _list_records(catalog, query), len(split.conditions)
    has_words = bool(split.text)
    for condition, source, is_between_words in split.ambiguous_terms:
        if select_notes(catalog, records, condition):
            continue
        phrase = Text(source, is_quoted=True)
        has_source = Group("and", (phrase, Operator("content", phrase)))
        if is_between_words or select_notes(catalog, records, has_source):
            split.conditions.remove(condition)
            split.text = f"{split.text} {source}".lstrip()
            split.warnings.append(f"no note matches {source[:80]}; it was read as words")
        elif has_words:
            split.warnings.append(f"no note matches the condition {source[:80]}")
    return len(split.conditions) < condition_count


def _build_similarity_query(catalog: Catalog, query: Query, path: str) -> Query:
    graph, viewer = catalog.graph, query.filter.viewer
    with catalog.lock:
        record = catalog.keywords.index.get_record(path)
        edges = graph.list_outgoing(path, viewer) + graph.list_incoming(path, viewer)
        paths = frozenset(catalog.keywords.index.doc_ids) - {path, *(edge.path for edge in edges)}
    text = summarize_note(catalog, record, viewer.hidden if viewer else ()) if record else ""
    return replace(
        query, text=text, filter=replace(query.filter, paths=paths if text else frozenset())
    )


def _list_records(catalog: Catalog, query: Query) -> list[NoteRecord]:
    """Omits what the viewer cannot see, since a warning tells whether a condition matched."""
    paths, viewer = query.filter.paths, query.filter.viewer
    with catalog.lock:
        index = catalog.keywords.index
        return [
            record
            for record in compress(index.records, index.alive)
            if (paths is None or record.info.path in paths)
            and is_visible(record.info, viewer)
            and not catalog.graph.is_private_document(record.info, viewer)
        ]


def _apply_conditions(catalog: Catalog, query: Query, condition: Condition) -> Query:
    """Restricts the filter to the notes that satisfy `condition`."""
    selected = select_notes(catalog, _list_records(catalog, query), condition)
    note_filter = replace(query.filter, paths=frozenset(record.info.path for record in selected))
    # A condition on the project or the status overrides the default for it.
    for node in iter_nodes(condition, _is_positive):
        if isinstance(node, Operator) and node.name == "project":
            note_filter = replace(note_filter, project=None)
        elif isinstance(node, Property) and "status" in node.names and node.value:
            note_filter = replace(note_filter, all=True)
    return replace(query, filter=note_filter)


def _is_positive(node: Condition) -> bool:
    return not (isinstance(node, Group) and node.kind == "not")


def _iter_words(conditions: Sequence[Condition]) -> Iterable[str]:
    """Yields the texts that `conditions` look for in the content of notes."""

    def descend(node: Condition) -> bool:
        is_metadata = isinstance(node, Operator) and node.name in _METADATA_OPERATORS
        return _is_positive(node) and not is_metadata

    for node in iter_nodes(Group("and", tuple(conditions)), descend):
        if isinstance(node, Text) and node.value:
            yield node.value.replace('"', " ").lstrip("-")


def _search_with_period(catalog: Catalog, search: Search, query: Query) -> Results:
    """Favors the notes of the period that the query names, if any of them is relevant."""
    result = find_period(query.text, datetime.now())
    if not result:
        return search(query)
    (start, end), match = result
    before, after = query.text[: match.start()], query.text[match.end() :]
    if sum(map(before.count, '"“”「」')) % 2:  # inside a phrase
        return search(query)
    bounds = TimeBound(start.timestamp(), False), TimeBound(end.timestamp() - 1e-6, True)
    in_period = _apply_conditions(catalog, query, Group("and", bounds))
    if not in_period.filter.paths:
        return search(query)
    text = f"{before} {after}"
    if not has_content_words(_GENERIC_WORDS.sub(" ", text)):
        results = search(query)
        results.hits = _merge_hits(query, search(replace(in_period, text="")).hits, results.hits)
        return results
    favored = search(replace(in_period, text=text)).hits
    if not favored:
        return search(query)
    results = search(replace(query, text=text))
    # A score from the search of all notes has better term weights, so it takes precedence.
    hits = _merge_hits(replace(query, limit=2 * query.limit), results.hits, favored)
    for hit in hits:
        if hit.note.path in in_period.filter.paths:
            hit.reasons["period"] = round(hit.score * _PERIOD_BOOST, 4)
            hit.score = round(hit.score * (1 + _PERIOD_BOOST), 4)
    results.hits = sorted(hits, key=lambda hit: -hit.score)[: query.limit]
    return results


def _merge_hits(query: Query, first: list[Hit], second: list[Hit]) -> list[Hit]:
    paths = {hit.note.path for hit in first}
    return [*first, *(hit for hit in second if hit.note.path not in paths)][: query.limit]
