"""PDFs, canvases and Office files through the daemon."""

import json

import pytest

from tests.support.documents import make_docx, make_pdf
from tests.support.secrets import make_fake_token
from vaultfs.core.errors import NotFound
from vaultfs.protocol.operations.forget import ConfirmForget
from vaultfs.protocol.operations.links import Expand
from vaultfs.protocol.operations.notes import Update
from vaultfs.protocol.operations.panel import ReadSurroundings

TOKEN = make_fake_token()
PDF = make_pdf("Introduction", f"The walrus budget uses {TOKEN}", "Appendix")
CANVAS = {
    "nodes": [
        {"id": "a", "type": "text", "text": "Brainstorm on narwhals\n[[Idea]] [[Absent]]"},
        {"id": "b", "type": "file", "file": "Card.md"},
    ],
    "edges": [{"id": "e", "fromNode": "a", "toNode": "b", "label": "inspires"}],
}
FILES = {
    "Report.pdf": PDF,
    "Report.md": "---\nsupersedes: '[[Old.pdf]]'\n---\nA note",
    "Old.pdf": make_pdf("Outdated"),
    "Broken.pdf": b"%PDF-1.4\n\0\0\0",
    "Letter.docx": make_docx("Dear pelican"),
    "Board.canvas": json.dumps(CANVAS),
    "Idea.md": "x",
    "Card.md": "y",
}


@pytest.fixture(scope="module")
def vault(shared_vault):
    for path, content in FILES.items():
        shared_vault.write_file(path, content)
    shared_vault.wait()
    return shared_vault


def recall(vault, text):
    return vault.run_json("recall", text, "--mode", "keyword")["results"]


def test_pdf_is_searched_and_shown_masked_with_pages(vault):
    (hit,) = recall(vault, "walrus")
    assert (hit["path"], hit["page"], "REDACTED" in hit["snippet"]) == ("Report.pdf", 2, True)
    shown = vault.run_cli("show", "Report.pdf").stdout
    assert ("## Page 2\n\nThe walrus budget" in shown, TOKEN in shown) == (True, False)
    assert recall(vault, TOKEN) == []
    assert vault.run_json("show", "Report")["path"] == "Report.md"


def test_office_file_is_searched(vault):
    assert [hit["path"] for hit in recall(vault, "pelican")] == ["Letter.docx"]


def test_canvas_text_and_links_count(vault):
    assert [hit["path"] for hit in recall(vault, "narwhal inspires")] == ["Board.canvas"]
    for note in ("Idea", "Card"):
        assert vault.run_json("links", note)["incoming"][0]["path"] == "Board.canvas"
    gaps = vault.run_json("links", "--unresolved", "--orphans")
    assert ([link["target"] for link in gaps["unresolved"]], "Card.md" in gaps["orphans"]) == (
        ["Absent"],
        False,
    )


def test_status_names_failure(vault):
    assert "Broken.pdf: extracting the text failed" in vault.run_cli("status").stdout


def test_documents_are_never_edited(vault):
    checksum = vault.run_json("show", "Report.pdf")["checksum"]
    with pytest.raises(NotFound, match="attachment"):
        vault.call(Update(note="Report.pdf", checksum=checksum, body="x"))
    assert not vault.call(ReadSurroundings("Report.pdf")).is_writable
    assert vault.call(Expand("Report.pdf")).notes[0].path == "Report.pdf"
    assert vault.run_json("check", "--fix")["differences"] == []
    assert (vault.root / "Old.pdf").read_bytes() == FILES["Old.pdf"]


def test_forget_removes_a_passage_from_the_index_and_keeps_the_document(vault):
    vault.write_file("Dossier.pdf", make_pdf("Project Zanzibar is confidential", "An okapi"))
    vault.wait()
    preview = vault.run_json("forget", "--text", "Zanzibar")
    assert preview["notes"] == preview["others"] == []
    assert [item["path"] for item in preview["left"]] == ["Dossier.pdf"]
    assert vault.call(ConfirmForget(preview["plan"])).traces == ["Dossier.pdf"]
    assert (vault.root / "Dossier.pdf").exists()
    for command in ("status", "reindex"):
        vault.run_cli(command, check=False)  # `reindex` fails without the model
        vault.wait()
        assert "Zanzibar" not in vault.run_cli("show", "Dossier.pdf").stdout
        assert recall(vault, "Zanzibar confidential") == []
        assert [hit["page"] for hit in recall(vault, "okapi")] == [2]

    preview = vault.run_json("forget", "--note", "Dossier.pdf")
    assert [(item["path"], item["action"]) for item in preview["others"]] == [
        ("Dossier.pdf", "erase")
    ]
    assert vault.run_json("forget", "--confirm", preview["plan"])["traces"] == []
    assert recall(vault, "okapi") == []
