"""Decides which hits are relevant enough to mention without being asked."""

from indexer.api import Hit, Results

PROVISIONAL_STATUSES = frozenset({"review", "candidate", "draft", "withheld"})
# A note with every query term scores about 1. Semantic similarity adds up to 1.
_MIN_KEYWORD_SCORE = 0.45
_SHORT_QUERY_BYTES, _LONG_QUERY_BYTES = 40, 90
# The hybrid threshold rises with the query's length: a long text has a higher cosine with every
# note, and the fusion scales up its keyword scores.
_SHORT_QUERY_SCORE, _LONG_QUERY_SCORE = 0.55, 0.7
# In a large vault, some note has all words of a short prompt such as "run it again". So the note's
# vector score must also be high, or exceed that of unrelated notes by a margin.
_HIGH_VECTOR_SCORE = 0.675
_SHORT_QUERY_MARGIN = 0.19


def select_strong_matches(results: Results, query_text: str) -> list[Hit]:
    hits = [hit for hit in results.hits if hit.status not in PROVISIONAL_STATUSES]
    if results.vector_baseline is None:
        return [hit for hit in hits if hit.score >= _MIN_KEYWORD_SCORE]
    excess_bytes = max(len(query_text.encode()) - _SHORT_QUERY_BYTES, 0)
    length_fraction = min(excess_bytes / (_LONG_QUERY_BYTES - _SHORT_QUERY_BYTES), 1)
    min_score = _SHORT_QUERY_SCORE + length_fraction * (_LONG_QUERY_SCORE - _SHORT_QUERY_SCORE)
    margin = (1 - length_fraction) * _SHORT_QUERY_MARGIN
    min_vector_score = min(results.vector_baseline + margin, _HIGH_VECTOR_SCORE)
    return [
        hit
        for hit in hits
        if hit.score >= min_score
        and ("title" in hit.reasons or hit.reasons.get("vector", 0) >= min_vector_score)
    ]
