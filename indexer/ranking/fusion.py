"""Combines keyword scores with cosines, and drops notes below the relevance thresholds."""

from dataclasses import dataclass

from indexer.api import Mode
from indexer.keyword.scoring import KeywordScores
from indexer.vectors.table import Coverage, SimilarityScores

_VECTOR_WEIGHT = 1.35
_STRONG_KEYWORD_SCORE = 0.7  # keyword score at which most of the query's weight has matched
# Lowers the minimum cosine for a note in another script, which keywords rarely find.
_CROSS_SCRIPT_MARGIN = 0.08
# The weight of a question of about five content words. Chinese has more clauses per word.
_QUESTION_WEIGHT, _UNSPACED_QUESTION_WEIGHT = 15, 45
_MIN_KEYWORD_SCORE = 0.12  # below this, a keyword match alone does not make a candidate
_BASELINE_RANK = 30  # few queries have this many related notes


@dataclass(slots=True)
class ScoredNote:
    """A note's relevance, by component."""

    path: str
    keyword: float
    vector: float = 0.0
    rerank: float = 0.0
    title: float = 0.0

    @property
    def relevance(self) -> float:
        return self.keyword + self.vector + self.rerank + self.title


def fuse_scores(
    mode: Mode, scores: KeywordScores, keyword: dict[str, float], similarity: SimilarityScores
) -> list[ScoredNote]:
    """Returns the candidates, unordered. `keyword` has the best keyword scores by path."""
    if similarity.coverage is Coverage.NONE:
        return [ScoredNote(path, score) for path, score in keyword.items()]
    cosines = similarity.cosines
    related = {
        path
        for path, cosine in cosines.items()
        if cosine
        >= similarity.min_cosine
        - _CROSS_SCRIPT_MARGIN * (scores.is_unspaced(path) != similarity.is_unspaced)
    }
    if mode == "vector":
        return [ScoredNote(path, 0, cosines[path]) for path in related]
    scale = _compute_scale(scores.total_weight, max(keyword.values(), default=0), similarity)
    matched = {
        path
        for path, score in keyword.items()
        if scale * score >= _MIN_KEYWORD_SCORE or path not in cosines
    }
    # A note that is not embedded yet gets the best cosine, so that it is not penalized.
    default_cosine = max(cosines.values(), default=0)
    return [
        ScoredNote(
            path,
            _damp_score(scale * (keyword.get(path) or scores.estimate_score(path))),
            _VECTOR_WEIGHT * max(cosines.get(path, default_cosine), 0),
        )
        for path in matched | related
    ]


def compute_vector_baseline(similarity: SimilarityScores) -> float | None:
    """Returns the vector score of the note at `_BASELINE_RANK`, or 0 if there are fewer notes."""
    if similarity.coverage is Coverage.NONE:
        return None
    cosines = sorted(similarity.cosines.values(), reverse=True)
    return _VECTOR_WEIGHT * cosines[_BASELINE_RANK - 1] if len(cosines) >= _BASELINE_RANK else 0


def _compute_scale(query_weight: float, best_score: float, similarity: SimilarityScores) -> float:
    """Returns the factor that raises the keyword scores of a long query.

    No note contains most words of a long query, so its scores are low even for a good match. They
    are raised at most until the best one is strong, so that the cosines still count.
    """
    usual_weight = _UNSPACED_QUESTION_WEIGHT if similarity.is_unspaced else _QUESTION_WEIGHT
    max_scale = _STRONG_KEYWORD_SCORE / best_score if best_score else 1
    return max(min(query_weight / usual_weight, max_scale), 1)


def _damp_score(score: float) -> float:
    """Reduces weak scores, so that one incidental word cannot outrank a cross-language match."""
    return (
        score * score / (2 * _STRONG_KEYWORD_SCORE)
        if score < _STRONG_KEYWORD_SCORE
        else score - _STRONG_KEYWORD_SCORE / 2
    )
