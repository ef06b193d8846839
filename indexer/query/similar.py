"""Builds the query that finds the notes similar to a given one."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from indexer.catalog import Catalog
from indexer.keyword.query import has_content_words, parse_phrase
from indexer.keyword.scoring import get_clause_postings
from indexer.keyword.terms import is_unspaced, split_words
from indexer.links.names import is_under
from indexer.record import NoteRecord

_MAX_CHARACTERS = 20_000
_MAX_CANDIDATE_WORDS = 300
_MAX_WORDS = 32
# A word in more notes than both of these comes from a template, or is too common to help.
_MAX_NOTE_FRACTION, _MAX_NOTE_COUNT = 0.25, 5
# No other note has such a word, so it helps only the vector search.
_UNIQUE_WORD_WEIGHT = 0.4


def summarize_note(catalog: Catalog, record: NoteRecord, hidden: tuple[str, ...] = ()) -> str:
    """Returns the words of a note with the highest TF-IDF, in the order that it has them."""
    text = f"{record.info.title}\n{(catalog.read_text(record) or '')[:_MAX_CHARACTERS]}"
    counts = Counter(filter(has_content_words, _iter_words(text.lower())))
    weights = {}
    with catalog.lock:
        index = catalog.keywords.index
        alive = np.frombuffer(bytearray(index.alive), np.bool_)
        if hidden:
            alive[[i for path, i in index.doc_ids.items() if is_under(path, hidden)]] = False
        note_count = int(alive.sum())
        for word, count in counts.most_common(_MAX_CANDIDATE_WORDS):
            if clause := parse_phrase(word):
                frequency = int(alive[get_clause_postings(index, clause).by_note[0]].sum())
                if 0 < frequency <= max(_MAX_NOTE_FRACTION * note_count, _MAX_NOTE_COUNT):
                    weight = (1 + math.log(count)) * math.log(1 + note_count / frequency)
                    weights[word] = weight * (_UNIQUE_WORD_WEIGHT if frequency == 1 else 1)
    best = set(sorted(weights, key=weights.__getitem__, reverse=True)[:_MAX_WORDS])
    return " ".join(word for word in counts if word in best) or record.info.title


def _iter_words(text: str) -> Iterator[str]:
    """Yields words without numbers, and pairs of adjacent characters for unspaced scripts."""
    for word, following in pairwise((*split_words(text), "")):
        if not is_unspaced(word):
            yield from [word] if any(map(str.isalpha, word)) else ()
        elif is_unspaced(following):
            yield word + following
