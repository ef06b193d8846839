import shutil
import threading

import pytest

from indexer.api import Query
from indexer.updater import IndexMetadata
from indexer.vectors.chunks import split_chunks
from indexer.vectors.index import VectorIndex
from indexer.vectors.table import hash_path
from tests.support.chroma import ChromaServer
from tests.support.indexing import WordEmbedder

FILES = {"a.md": "car", "b.md": "doctor"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = ChromaServer(tmp_path_factory.mktemp("chroma"))
    server.start()
    yield server
    server.stop()


@pytest.fixture(params=["embedded", "server"])
def create_vector_vault(request, create_vault):
    """Like `create_vault`, with vectors in embedded Chroma and in a Chroma server."""
    url = request.getfixturevalue("server").url if request.param == "server" else None
    return lambda files: create_vault(files, embedder=WordEmbedder(), chroma_url=url)


def test_vectors_follow_edits_and_deletions(create_vector_vault):
    vault = create_vector_vault(FILES)
    assert vault.find("automobile") == vault.find("automobile", mode="vector") == ["a.md"]
    assert vault.find("automobile", mode="keyword") == vault.find("xyzzy") == []
    vault.write("a.md", "doctor")
    vault.delete("b.md")
    vault.wait()
    assert (vault.find("automobile"), vault.find("physician")) == ([], ["a.md"])
    assert vault.index.check() == []


def test_only_changed_chunks_are_embedded(create_vector_vault):
    first, second = (f"## {name}\n\n{f'{name} ' * 60}\n\n" for name in ("car", "doctor"))
    vault = create_vector_vault({"a.md": f"# Title\n\n{first}{second}"})
    texts = vault.options["embedder"].texts
    texts.clear()
    vault.write("a.md", f"# Title\n\n{first}{second}more")
    vault.wait()
    assert len(texts) == 1
    vault.stop()
    (vault.root / "a.md").rename(vault.root / "b.md")
    vault.start()
    assert len(texts) == 1
    assert "doctor doctor" in vault.search("physician").hits[0].snippet


def test_text_past_1000_chunks_is_found_by_keyword_only(create_vault):
    words = ["car"] * 999 + ["doctor", "walrus"]
    text = "".join(f"## {word}\n{f'{word} ' * 40}{n}\n" for n, word in enumerate(words))
    vault = create_vault({"a.md": text}, embedder=WordEmbedder())
    assert vault.find("physician", mode="vector") == vault.find("walrus") == ["a.md"]
    assert vault.find("walrus", mode="vector") == []


def test_embedder_change_and_rebuild_embed_all_notes(create_vector_vault):
    vault, other = create_vector_vault(FILES), WordEmbedder()
    other.name = "other"
    vault.stop()
    vault.start(embedder=other)
    vault.index.rebuild()
    vault.wait()
    assert len(other.texts) == 4
    assert vault.find("automobile") == ["a.md"]


def test_filtered_search_returns_all_matching_hits(create_vector_vault):
    files = {f"many/{number}.md": "car car car" for number in range(100)}
    files |= {f"more/{number}.md": "car car tyre" for number in range(1400)}
    vault = create_vector_vault({**files, "few/a.md": "car with a boot"})
    assert vault.find("automobile", folder="few") == ["few/a.md"]
    vault.write("unwritten.md", "doctor")
    assert vault.find("physician", mode="vector")[0] == "unwritten.md"
    for directory in (None, "more"):
        paths = vault.find("automobile", folder=directory)
        assert [path[:4] for path in paths] == [directory or "many"] * 10


def test_purge_keeps_live_vectors_without_embedding(create_vector_vault):
    vault = create_vector_vault(FILES)
    vault.delete("a.md")
    vault.wait()
    assert "chroma" in vault.index.find_deleted_data([], ["a.md"])
    vault.index.purge()
    assert vault.index.find_deleted_data(["car"], ["a.md"]) == []
    assert hash_path("a.md").hex().encode() not in vault.read_state_bytes()
    vault.stop()
    vault.start()
    assert len(vault.options["embedder"].texts) == 2
    assert vault.find("physician") == ["b.md"]


def test_deleted_rows_are_compacted(create_vault, monkeypatch):
    monkeypatch.setattr("indexer.vectors.writer._MAX_DELETED_ROWS", 2)
    vault = create_vault(FILES, embedder=WordEmbedder())
    first = hash_path("a.md") + next(iter(split_chunks("a", "car")))
    assert first.hex().encode() in vault.read_state_bytes()
    for number in range(5):
        vault.write("a.md", f"car {number}")
        vault.wait()
    assert first.hex().encode() not in vault.read_state_bytes()
    assert len(vault.options["embedder"].texts) == 2 + 5
    assert (vault.find("physician"), vault.index.check()) == (["b.md"], [])


def test_search_waits_for_vector_of_new_note(create_vault, monkeypatch):
    monkeypatch.setattr("indexer.ranking.searcher._SHORT_WAIT_SECONDS", 60)
    vault = create_vault({"a.md": "car wash and wax"}, embedder=WordEmbedder())
    vault.write("b.md", "car")
    assert vault.find("automobile") == ["b.md", "a.md"]
    vault.write("sessions/log.md", "car")
    assert vault.search("automobile", type="note").degraded is None


def test_search_that_may_not_wait_ignores_pending_vectors(create_vault, monkeypatch):
    vault, waits = create_vault(FILES, embedder=WordEmbedder()), []
    monkeypatch.setattr(VectorIndex, "wait_for_small_backlog", lambda *_: waits.append(1))
    for may_wait in (False, True):
        assert vault.index.search(Query(text="automobile", mode="vector", may_wait=may_wait)).hits
        assert len(waits) == may_wait


def test_chroma_environment_variables_are_ignored(create_vault, monkeypatch):
    monkeypatch.setenv("CHROMA_API_IMPL", "their.own.API")
    monkeypatch.setenv("CHROMA_DB_IMPL", "duckdb+parquet")
    vault = create_vault({"a.md": "walrus"}, embedder=WordEmbedder())
    assert (vault.wait().degraded, vault.find("walrus", mode="vector")) == (None, ["a.md"])


def test_chroma_stores_neither_text_nor_paths(create_vault):
    vault = create_vault({"Quokka.md": "numbat"}, embedder=WordEmbedder())
    vault.stop()
    shutil.rmtree(vault.state / "whoosh")
    assert hash_path("Quokka.md").hex().encode() in vault.read_state_bytes()
    assert b"numbat" not in vault.read_state_bytes()
    assert b"Quokka" not in vault.read_state_bytes()


def make_overwriter(pattern):
    def damage(directory):
        for path in directory.rglob(pattern):
            path.write_bytes(b"\x5a" * max(path.stat().st_size, 99))

    return damage


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize(
    "damage", [shutil.rmtree, make_overwriter("*.sqlite3"), make_overwriter("*.bin")]
)
def test_corrupt_store_is_rebuilt(create_vault, running, damage):
    vault = create_vault(FILES, embedder=WordEmbedder())
    if not running:
        vault.stop()
    damage(vault.state / "chroma")
    vault.write("c.md", "car", hint=running)
    assert (vault.wait() if running else vault.start()).degraded is None
    assert sorted(vault.find("automobile")) == ["a.md", "c.md"]
    assert vault.index.check() == []


def test_rejected_note_does_not_block_other_notes(create_vault):
    class RejectingEmbedder(WordEmbedder):
        def embed(self, texts):
            if any("poison" in text for text in texts):
                raise OSError("the endpoint answered 400")
            return super().embed(texts)

    vault = create_vault({**FILES, "c.md": "poison"}, embedder=RejectingEmbedder())
    for _ in range(4):
        progress = vault.wait()
    assert (progress.pending_vectors, progress.degraded) == (1, "the endpoint answered 400")
    assert vault.find("automobile") == ["a.md"]
    results = vault.search("poison")
    assert (results.hits[0].note.path, "400" in results.degraded) == ("c.md", True)


def test_server_outage_falls_back_to_keywords_and_is_reported(create_vault, server):
    vault = create_vault(FILES, embedder=WordEmbedder(), chroma_url=server.url)
    other_vault = create_vault({"z.md": "car"}, embedder=WordEmbedder(), chroma_url=server.url)
    server.stop()
    results = vault.search("car")
    assert results.hits[0].note.path == "a.md"
    assert "Chroma server" in results.degraded
    vault.write("c.md", "car")
    vault.delete("a.md")
    vault.index.purge()
    assert "Chroma server" in vault.wait().degraded
    assert vault.index.find_deleted_data([], ["a.md"]) == ["chroma"]
    server.start()
    assert vault.wait().degraded is None
    assert vault.index.find_deleted_data([], ["a.md"]) == []
    assert (vault.find("automobile"), other_vault.find("automobile")) == (["c.md"], ["z.md"])


def test_chunks_split_at_headings_outside_code():
    code = f"```sh\n{'ls ' * 60}\n# a comment\n```"
    text = f"## One\n\n{code}\n\n## Two\n\n{'很长的句子。' * 100}"
    first, *rest = (chunk_text.text for chunk_text in split_chunks("Title", text).values())
    assert first == f"Title\nOne\n\n {'ls ' * 59}ls\n # a comment"
    assert len(rest) > 1
    assert all(
        chunk_text.startswith("Title\nTwo\n") and chunk_text.endswith("。") for chunk_text in rest
    )


def test_moved_directory_keeps_vectors(create_vault):
    vault = create_vault({f"a/{number}.md": "car" for number in range(80)}, embedder=WordEmbedder())
    vault.options["embedder"].texts.clear()
    (vault.root / "a").rename(vault.root / "z")
    vault.index.notify_changed(["a", "z"])
    assert vault.wait().pending_vectors == 0
    assert vault.options["embedder"].texts == []
    assert vault.index.check() == []


class BlockingEmbedder(WordEmbedder):
    """Blocks at the first text that contains "doctor", until `released` is set."""

    def __init__(self):
        super().__init__()
        self.blocked, self.released = threading.Event(), threading.Event()

    def embed(self, texts):
        if any("doctor" in text for text in texts):
            self.blocked.set()
            self.released.wait(100)
        return super().embed(texts)


def write_two_section_notes(vault, count):
    text = "".join(f"## {word}\n{f'{word} ' * 60}\n" for word in ("car", "doctor"))
    for number in range(count):
        vault.write(f"{number}.md", text, hint=False)
    vault.index.rescan()


def test_every_opening_is_embedded_before_other_chunks(create_vault):
    embedder = BlockingEmbedder()
    vault = create_vault(embedder=embedder)
    write_two_section_notes(vault, 80)
    assert embedder.blocked.wait(100)
    progress, results = vault.index.get_progress(), vault.search("automobile", "vector", limit=99)
    embedder.released.set()
    assert (progress.without_vectors, progress.pending_chunks) == (0, 80)
    assert (len(results.hits), results.degraded) == (80, "80 notes are only partly embedded so far")
    assert vault.wait().pending_chunks == 0
    assert len(vault.find("physician", mode="vector", limit=99)) == 80
    assert (sum("\n" in text for text in embedder.texts), vault.index.check()) == (160, [])


def test_rejected_opening_does_not_block_other_chunks(create_vault):
    class RejectingEmbedder(WordEmbedder):
        def embed(self, texts):
            if any("poison" in text for text in texts):
                raise OSError("the endpoint answered 400")
            return super().embed(texts)

    vault = create_vault({"rejected.md": "poison"}, embedder=RejectingEmbedder())
    write_two_section_notes(vault, 40)
    for _ in range(10):
        progress = vault.wait()
    assert (progress.pending_vectors, progress.without_vectors) == (1, 1)


def test_older_index_reuses_only_vectors_of_unchanged_chunks(create_vault, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("indexer.vectors.chunks.extract_prose", lambda text: text)
        vault = create_vault({"a.md": "car", "b.md": "[doctor](walrus)"}, embedder=WordEmbedder())
        vault.stop()
    metadata = IndexMetadata.load(vault.state / "index.json")
    metadata.format -= 1
    metadata.save(vault.state / "index.json")
    vault.start(embedder=(embedder := WordEmbedder()))
    assert embedder.texts == ["b\ndoctor"]
    assert (vault.find("walrus", mode="vector"), vault.index.check()) == ([], [])
