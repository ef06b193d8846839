import pytest

from indexer.ranking.fusion import compute_vector_baseline
from indexer.vectors.table import Coverage, SimilarityScores

FILLER = " ".join(f"filler{first}{second}" for first in "bcdfg" for second in "hjkmp")


class FixedEmbedder:
    """Gives a query a cosine of 0.6 with the note named "nearest", and 0.55 with the others."""

    name = "fixed"

    def embed(self, texts):
        cosines = [
            1 if "\n" not in text else 0.6 if text.startswith("nearest") else 0.55 for text in texts
        ]
        return [[cosine, (1 - cosine**2) ** 0.5] for cosine in cosines]


def test_good_keyword_match_of_long_query_outranks_slightly_nearer_note(create_vault):
    files = {f"{number}.md": "some other text" for number in range(20)}
    files |= {"nearest.md": "some other text", "match.md": "kafka broker rebalance timeout"}
    vault = create_vault(files, embedder=FixedEmbedder())
    assert vault.find(f"{FILLER} kafka broker rebalance timeout")[:2] == ["match.md", "nearest.md"]
    assert vault.find(f"{FILLER} timeout")[0] == "nearest.md"


@pytest.mark.parametrize(("note_count", "expected"), [(29, 0), (30, 0.71), (60, 0.71)])
def test_vector_baseline_is_the_score_of_the_thirtieth_note(note_count, expected):
    cosines = {f"{rank}.md": 1 - rank / 100 for rank in reversed(range(note_count))}
    similarity = SimilarityScores(cosines, coverage=Coverage.FULL)
    assert compute_vector_baseline(similarity) == pytest.approx(1.35 * expected)
    assert compute_vector_baseline(SimilarityScores()) is None
