"""The indexer's public interface. Importing it loads neither Whoosh, Chroma nor a model."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Concatenate, Literal, Protocol

from msgspec import Struct

from indexer.model import Filter, NoteInfo

if TYPE_CHECKING:
    from indexer.graph import NoteGraph

Mode = Literal["keyword", "vector", "hybrid"]

MAX_QUERY_CHARACTERS = 10_000
MAX_LIMIT = 1000

# Returns a note's masked bytes, given its path in the vault, or raises OSError.
FileReader = Callable[[str], bytes]
# Masks a text that was extracted from a file, given the text and the file's path.
TextMasker = Callable[[str, str], str]
# Removes forgotten passages from an extracted text, given the text and its file's mtime.
DocumentFilter = Callable[[str, float], str]


class Embedder(Protocol):
    """An alternative to the built-in embedding model. Failures raise OSError."""

    @property
    def name(self) -> str:
        """Identifies the vector space. When it changes, all vectors are rebuilt."""

    def embed(self, texts: list[str]) -> list[list[float]]: ...


class Query(Struct, frozen=True, kw_only=True):
    text: str  # if empty, lists the latest notes that match `filter`
    limit: int = 10
    mode: Mode = "hybrid"
    filter: Filter = Filter()
    rerank: bool = False
    since: float | None = None  # bounds on `NoteInfo.time`, both inclusive
    until: float | None = None
    similar_to: str | None = None  # a path; replaces `text`, and omits the notes linked with it
    is_literal: bool = False  # reads operators and time expressions as words
    may_wait: bool = True  # for pending vectors


class Hit(Struct, kw_only=True):
    note: NoteInfo
    score: float
    snippet: str
    status: str  # "superseded" where the graph says so, else the note's own
    replaces: str | None = None  # the superseded note whose wording matched, if one did
    blocked_by: tuple[NoteInfo, ...] = ()
    refs: tuple[NoteInfo, ...] = ()
    page: int | None = None  # of the snippet, in a PDF
    reasons: dict[str, float] = {}  # the components of the score, by name


class Results(Struct):
    hits: list[Hit]
    degraded: str | None = None  # message for users: why the hits may be incomplete
    # The `vector` score that unrelated notes reach for this query. None without vector search.
    vector_baseline: float | None = None
    has_other_projects: bool = False  # whether `filter.project` may have omitted any note


class Progress(Struct, kw_only=True):
    """A snapshot of the indexer's backlog and errors."""

    notes: int
    pending_keywords: int  # at least 1 until the first scan has ended
    pending_vectors: int  # in notes
    pending_chunks: int = 0  # of those notes
    without_vectors: int = 0  # those of them that cannot be found by meaning yet
    degraded: str | None = None
    is_broken: bool = False  # an operation failed; False while the model is only loading
    problems: dict[str, str] = {}  # by path
    conflicts: list[str] = []
    found_unhinted: bool = False  # set by `wait`: a scan found a change since the previous call


class Index(Protocol):
    """Thread-safe. Each method sees every change that was notified before it was called."""

    def notify_changed(self, paths: Collection[str]) -> None:
        """Queues files or directories that were written, moved or deleted. Does not block."""

    def rescan(self) -> None:
        """Compares the whole vault with the index, and returns when keywords are current."""

    def rebuild(self) -> None:
        """Discards all indexes, and starts to rebuild them."""

    def remask(self, policy_hash: str) -> None:
        """Starts to reindex all notes under a new policy, and to purge the old text.

        Returns at once. `wait` waits for the purge; no query is answered from the old text.
        """

    def withhold(self, paths: Collection[str]) -> None:
        """Treats exactly `paths` as absent, until the next call."""

    def purge(self) -> None:
        """Erases every byte of deleted or replaced text from the index's files.

        First applies the DocumentFilter again, because a forget does not edit a PDF or Office file.
        """

    def find_deleted_data(self, texts: Collection[str], paths: Collection[str]) -> list[str]:
        """Returns the names of the stores in which a deleted note matches `texts` or `paths`."""

    def wait(self, *, vectors: bool, timeout: float) -> Progress:
        """Blocks until no work is pending, the remaining work fails, or `timeout` expires."""

    def get_progress(self) -> Progress: ...

    def check(self) -> list[str]:
        """Returns a message per difference between the notes and the indexes. Repairs nothing."""

    def search(self, query: Query) -> Results: ...

    def read_document(self, path: str) -> str | None:
        """Returns the masked text of a canvas, PDF or Office file; empty if it has none.

        Waits for its extraction, and returns None if that takes too long.
        """

    def query_graph[**P, T](
        self, function: Callable[Concatenate[NoteGraph, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Calls `function` with the up-to-date link graph, while holding its lock."""
