"""Runs a query: retrieves candidates from both indexes, ranks them and adds snippets."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from indexer.api import Hit, Query, Results
from indexer.background import BackgroundScheduler
from indexer.catalog import Catalog
from indexer.embedding.reranker import Reranker
from indexer.keyword.query import ParsedQuery, parse_query
from indexer.keyword.scoring import KeywordScores
from indexer.keyword.terms import is_unspaced
from indexer.ranking import hits as ranking
from indexer.ranking.filter_cache import FilterCache
from indexer.ranking.fusion import ScoredNote, compute_vector_baseline, fuse_scores
from indexer.ranking.snippets import SnippetTerms, extract_snippet, get_snippet_terms
from indexer.ranking.titles import find_exact_titles, promote_titles
from indexer.vectors.chunks import get_chunk_start
from indexer.vectors.index import VectorIndex
from indexer.vectors.table import Coverage, SimilarityScores

_EXTRA_DEPTH = 40  # candidates from each index, beyond the query's limit
_DEPTH_MULTIPLIER = 8
_LONG_WAIT_SECONDS = 10.0  # wait for pending vectors if every hit is weak
_SHORT_WAIT_SECONDS = 0.5  # wait for a new note's vector, absent a strong keyword hit
_WEAK_SCORE, _STRONG_SCORE = 0.25, 0.35
_RERANK_COUNT = 10
_RERANK_WEIGHT = 0.6
_PASSAGE_BYTES = 700


@dataclass
class _QueryContext:
    """The intermediate results of one query."""

    scores: KeywordScores
    snippet_terms: SnippetTerms
    similarity: SimilarityScores = field(default_factory=SimilarityScores)
    candidates: list[ScoredNote] = field(default_factory=list)  # best first
    # Notes that changed or were deleted without a hint.
    stale_paths: list[str] = field(default_factory=list)


class Searcher:
    """Answers queries. `refresh` reindexes the notes that a query finds to be stale."""

    def __init__(
        self,
        catalog: Catalog,
        vectors: VectorIndex,
        scheduler: BackgroundScheduler,
        refresh: Callable[[Collection[str]], None],
    ) -> None:
        self._catalog = catalog
        self._vectors = vectors
        self._scheduler = scheduler
        self._refresh = refresh
        self._filter_cache = FilterCache()
        self._reranker = Reranker()

    def search(self, query: Query) -> Results:
        parsed = parse_query(query.text, translate=query.mode == "hybrid")
        if not query.may_wait:
            return self._search(query, parsed)[0]
        if query.mode == "vector" and parsed.clauses:
            self._vectors.wait_for_small_backlog(_LONG_WAIT_SECONDS)
        results, coverage = self._search(query, parsed)
        if query.mode == "hybrid" and parsed.clauses and coverage is not Coverage.FULL:
            timeout = self._get_wait_timeout(results)
            if timeout and self._vectors.wait_for_small_backlog(timeout):
                return self._search(query, parsed)[0]
        return results

    def _get_wait_timeout(self, results: Results) -> float:
        """Returns how many seconds to wait for the vectors that `results` were computed without."""
        if all(hit.score < _WEAK_SCORE for hit in results.hits):
            return _LONG_WAIT_SECONDS
        is_confident = any(hit.reasons.get("keyword", 0) >= _STRONG_SCORE for hit in results.hits)
        return (
            _SHORT_WAIT_SECONDS
            if self._vectors.is_ready and self._vectors.pending_count and not is_confident
            else 0
        )

    def _search(
        self, query: Query, parsed: ParsedQuery, attempts: int = 2
    ) -> tuple[Results, Coverage]:
        with self._scheduler.prioritize_query():
            depth = query.limit + _EXTRA_DEPTH
            while True:
                context = self._retrieve(query, parsed, depth)
                warning = self._rerank(parsed.semantic_text, context) if query.rerank else None
                hits = self._select_hits(query, parsed, context)
                # Superseded and archived notes may have used up the candidates; if so, go deeper.
                if len(hits) == query.limit or len(context.candidates) < depth:
                    break
                depth *= _DEPTH_MULTIPLIER
            for hit in hits:
                is_semantic = hit.reasons.get("vector", 0) > 4 * hit.reasons.get("keyword", 0)
                hit.snippet = self._read_passage(hit.note.path, context, is_semantic)
        if context.stale_paths and attempts > 1:
            self._refresh(context.stale_paths)
            return self._search(query, parsed, attempts - 1)
        similarity = context.similarity
        results = Results(hits, similarity.warning or warning, compute_vector_baseline(similarity))
        results.has_other_projects = self._filter_cache.has_other_projects(query.filter.project)
        return results, similarity.coverage

    def _retrieve(self, query: Query, parsed: ParsedQuery, depth: int) -> _QueryContext:
        with self._catalog.lock:
            index = self._catalog.keywords.index
            allowed = self._filter_cache.compute_mask(index, query.filter)
            scores = KeywordScores(index, parsed, allowed, self._catalog.read_text)
            keyword = scores.score_top_notes(depth)
            titled = find_exact_titles(self._catalog.graph, parsed.semantic_text, scores, keyword)
        context = _QueryContext(scores, get_snippet_terms(scores.matches))
        if query.mode != "keyword" and parsed.clauses:
            context.similarity = similarity = self._vectors.search(
                parsed.semantic_text, scores, keyword, depth
            )
            if query.mode == "vector" and similarity.coverage is Coverage.NONE:
                similarity.warning = similarity.warning or "vector search is turned off"
        context.candidates = fuse_scores(query.mode, scores, keyword, context.similarity)
        if query.mode != "vector":
            promote_titles(context.candidates, titled)
        context.candidates.sort(key=_get_sort_key)
        return context

    def _select_hits(self, query: Query, parsed: ParsedQuery, context: _QueryContext) -> list[Hit]:
        words = {clause.text.lower() for clause in parsed.clauses}
        with self._catalog.lock:
            if not parsed.semantic_text:
                return ranking.list_recent_hits(
                    self._catalog.graph, query, context.scores.is_excluded
                )
            return ranking.select_hits(
                self._catalog, query, context.candidates, words, context.scores.is_excluded
            )

    def _rerank(self, question: str, context: _QueryContext) -> str | None:
        """Reranks the best candidates in place. Returns the reason if it cannot."""
        if any(map(is_unspaced, question)):
            return "not reranked: the reranking model supports only English"
        best = context.candidates[:_RERANK_COUNT]
        passages = [
            self._read_passage(note.path, context, note.vector > 4 * note.keyword, _PASSAGE_BYTES)
            for note in best
        ]
        try:
            scores = self._reranker.score_passages(question, passages) if best else []
        except OSError as error:
            return f"not reranked: {error}"
        for candidate, passage, score in zip(best, passages, scores, strict=True):
            is_unsupported = any(map(is_unspaced, passage))
            candidate.rerank = _RERANK_WEIGHT * (max(scores) if is_unsupported else score)
        context.candidates.sort(key=_get_sort_key)
        return None

    def _read_passage(
        self, path: str, context: _QueryContext, is_semantic: bool, size: int = 260
    ) -> str:
        with self._catalog.lock:
            record = self._catalog.keywords.index.get_record(path)
        if not record or (text := self._catalog.read_text(record)) is None:
            context.stale_paths.append(path)
            return ""
        if (
            is_semantic
            and len(text) > size
            and (chunk_id := context.similarity.find_nearest_chunk(path))
        ):
            return extract_snippet(text, [], size, get_chunk_start(record, chunk_id))
        return extract_snippet(text, context.snippet_terms, size)


def _get_sort_key(candidate: ScoredNote) -> tuple[float, str]:
    return -candidate.relevance, candidate.path
