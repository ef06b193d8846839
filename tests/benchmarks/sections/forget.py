"""A forget in a mounted vault, beside a first keyword index and a bulk load of its vectors."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from indexer.vectors.chroma import Chroma
from tests.benchmarks.harness.corpus import write_notes
from tests.benchmarks.harness.timing import Samples
from tests.support.forgetting import preview, recall_paths, serve_synthetic_vectors
from tests.support.mounting import mount_vault
from tests.support.sandbox import wait_until
from vaultfs.protocol.operations.forget import ConfirmForget

SIZES = (10_000,)
_WORD = "quetzalcoatlus"
_NOTES_PER_TARGET = 100


def measure(workspace, size):
    samples = Samples()
    with serve_synthetic_vectors() as config, workspace.create_vault(size) as vault:
        write_notes(vault.root, _make_targets(workspace.load_notes(size)))
        vault.configure('[search]\nembeddings = "none"\n')
        samples.time("first keyword index", "time", vault.wait)
        vault.configure(config)
        vault.wait_until_idle()
        with mount_vault(vault):
            _time_forget(samples, vault)
        vault.stop()
        assert not vault.find_traces(_WORD)
        _time_bulk_load(samples, vault.home.state / "index/chroma", vault.root.with_name("bulk"))
    return samples.compute_medians()


def _make_targets(notes):
    """A note with the word in its title is erased. The others lose one passage."""
    targets = list(notes.items())[::_NOTES_PER_TARGET]
    return {
        path: f"{text}\nAbout the {_WORD}.\n" if index % 2 else text.replace("# ", f"# {_WORD} ", 1)
        for index, (path, text) in enumerate(targets)
    }


def _time_forget(samples, vault):
    assert recall_paths(vault, _WORD)
    previewed = samples.time("preview", "time", preview, vault, text=_WORD)
    target = vault.root / next(note.path for note in previewed.notes if note.action == "erase")
    start_time = time.perf_counter()

    def record_elapsed(row):
        samples.add(row, "time", time.perf_counter() - start_time)

    with ThreadPoolExecutor() as executor:
        confirmation = executor.submit(vault.call, ConfirmForget(previewed.plan))
        wait_until(lambda: not target.exists() or confirmation.done(), timeout=600)
        record_elapsed("from confirming to off the disk")
        assert recall_paths(vault, _WORD) == []
        record_elapsed("from confirming to out of recall")
        assert confirmation.result().traces == []
        record_elapsed("confirm, with purge and search")


def _time_bulk_load(samples, source_directory, output_directory):
    """Writes the vault's stored vectors into an empty Chroma."""
    import chromadb

    settings = chromadb.Settings(anonymized_telemetry=False)
    with closing(chromadb.PersistentClient(source_directory, settings)) as client:
        space = client.get_collection("chunks").metadata["space"]
    with closing(Chroma(source_directory, None, space)) as source:
        rows_by_key = source.open(lambda: None)
    rows = {key + id: row for key in rows_by_key for id, row in rows_by_key[key].items()}
    assert rows, "the vault has no vectors"
    with closing(Chroma(output_directory, None, space)) as output:
        output.open(lambda: None)
        samples.time("bulk load", "time", output.add, rows)
