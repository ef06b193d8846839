import pytest

from indexer.api import Hit, Results
from indexer.model import NoteInfo
from vaultfs.search.strength import select_strong_matches


@pytest.mark.parametrize(
    ("reasons", "baseline", "query_bytes", "expected"),
    [
        pytest.param({"vector": 0.6}, 0, 30, True, id="short query"),
        pytest.param({"vector": 0.6}, 0, 200, False, id="long query needs more"),
        pytest.param({"vector": 0.75}, 0, 500, True, id="long query"),
        pytest.param({"keyword": 0.5}, None, 200, True, id="no vector search"),
        pytest.param({"keyword": 0.4}, None, 20, False, id="weak without vector search"),
        pytest.param({"keyword": 1, "vector": 0.45}, 0.4, 20, False, id="common words"),
        pytest.param({"keyword": 1}, 0, 20, False, id="negative cosine"),
        pytest.param({"keyword": 1, "vector": 0.45}, 0.2, 20, True, id="above the baseline"),
        pytest.param({"keyword": 1, "vector": 0.9}, 0.85, 20, True, id="many related notes"),
        pytest.param({"title": 1.35, "vector": 0.3}, 0.3, 20, True, id="exact title"),
    ],
)
def test_strong_match_thresholds(reasons, baseline, query_bytes, expected):
    note = NoteInfo("a.md", "a", "a")
    hit = Hit(note=note, score=sum(reasons.values()), snippet="", status="active", reasons=reasons)
    results = Results([hit], vector_baseline=baseline)
    assert select_strong_matches(results, "a" * query_bytes) == [hit] * expected
