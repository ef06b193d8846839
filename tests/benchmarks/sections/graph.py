"""The parser, the link graph and the generated pages, in one process."""

from indexer.graph import NoteGraph
from indexer.model import Filter
from indexer.note.parse import parse_note
from tests.benchmarks.harness.timing import Samples
from vaultfs.pages.render import PAGES, render

SIZES = (10_000,)
_SAVES = 200


def measure(workspace, size):
    samples, graph, corpus = Samples(), NoteGraph(), workspace.corpus

    def time_row(row, action, *arguments):
        return samples.time(row, "time", action, *arguments)

    def save(info):
        graph.put(info)
        graph.get_superseded()
        graph.list_incoming(info.path)

    notes = workspace.load_notes(size).items()
    infos = [time_row("parse a note", parse_note, path, text.encode()).info for path, text in notes]
    time_row("load all notes", lambda: list(map(graph.put, infos)))
    time_row("first question about supersession", graph.get_superseded)
    time_row("first question about blockers", graph.list_blockers, infos[0].path)
    time_row("first question about backlinks", graph.list_incoming, infos[0].path)
    for number in range(_SAVES):
        info = parse_note(corpus.make_path(number), corpus.make_note(size + number).encode()).info
        time_row("save, then supersession and backlinks", save, info)
    time_row("filter all notes", graph.select, Filter(project="project-1"))
    time_row("render the generated pages", render, graph, PAGES.values())
    return samples.compute_medians()
