"""What recall leaves out by default: Obsidian's excluded files, and other projects."""

import json

import pytest

from indexer.links.exclusions import Exclusions
from tests.support.sandbox import SandboxVault
from vaultfs.core.caller import Caller
from vaultfs.protocol.operations.agents import Inject
from vaultfs.protocol.operations.daemon import Status
from vaultfs.protocol.operations.recall import Recall, Similar

SETTINGS = ".obsidian/app.json"
WALRUS_PATHS = {"Walrus.md", "Archive/Old.md", "Walrus.draft.md"}
FILES = dict.fromkeys(WALRUS_PATHS, "The walrus deployment") | {
    "shop.md": "---\nproject: shop\n---\nThe checkout uses a queue",
    "blog.md": "---\nproject: my blog\n---\nThe sitemap generator uses a cache",
    "Private/plan.md": "---\nproject: merger\n---\nThe sitemap generator of the competitor",
}


@pytest.fixture(scope="module")
def vault(sandbox):
    config = "[agents]\nhidden = 'Private'\n[search]\nembeddings = 'none'\n"
    return SandboxVault(sandbox / "vault", FILES, config=config)


def recall_paths(vault, **options):
    return {hit.path for hit in vault.call(Recall(**options)).results}


@pytest.mark.parametrize(
    ("entry", "path", "expected"),
    [
        (" archive/ ", "Archive/a.md", True),
        ("Archive/", "Work/Archive/a.md", False),
        ("Archive", "Archived.md", True),
        ("Cafe\u0301/", "Café/a.md", True),
        ("a.c", "abc.md", False),
        ("", "a.md", False),
        ("/", "a.md", False),
        ("/archive/", "Work/Archive/a.md", True),
        (r"/^Work\/.*\.PDF$/", "Work/a.pdf", True),
        (r"/[\u4e00-\u9fff]/", "归档/a.md", True),
        ("/x/", "\udcff.md", False),
        ("/(a+)+$/", "a" * 250 + ".md", False),
    ],
)
def test_entry_matches_as_in_obsidian(entry, path, expected):
    exclusions = Exclusions((entry,))
    assert (exclusions.matches(path), exclusions.unsupported) == (expected, [])


@pytest.mark.parametrize("entry", ["/(/", "/a(?!b)/", "/(a{999}){999}/", "/\udcff/"])
def test_unsupported_expression_leaves_other_entries_in_effect(entry):
    exclusions = Exclusions((entry, "/b/"))
    assert exclusions.unsupported == [entry] and exclusions.matches("b.md")


def test_excluded_files_are_omitted_unless_requested(vault):
    entries = ["Archive/", r"/\.draft\./", "/a(?!b)/", 5]
    vault.write_file(SETTINGS, "\ufeff" + json.dumps({"userIgnoreFilters": entries}))
    assert recall_paths(vault, query="walrus") == {"Walrus.md"}
    assert recall_paths(vault) & WALRUS_PATHS == {"Walrus.md"}
    assert not vault.call(Similar("Walrus.md")).results
    inject = Inject(moment="start", prompt="the walrus deployment", deadline=2**33)
    context = vault.call(inject, Caller(interface="hook"))
    assert {path for path in WALRUS_PATHS if path in context} == {"Walrus.md"}
    assert recall_paths(vault, query="walrus", all=True) == WALRUS_PATHS
    assert recall_paths(vault, query="walrus", folder="archive") == {"Archive/Old.md"}
    assert any("/a(?!b)/" in notice for notice in vault.call(Status()).notices)


@pytest.mark.parametrize("settings", ["", "[", "[]", '{"userIgnoreFilters": null}'])
def test_invalid_or_empty_settings_exclude_nothing(vault, settings):
    vault.write_file(SETTINGS, settings)
    assert recall_paths(vault, query="walrus") == WALRUS_PATHS


def test_strong_match_in_another_project_is_named(vault):
    agent = Caller(interface="mcp", project="shop")
    result = vault.call(Recall(query="sitemap generator"), agent)
    assert (result.results, result.other_projects) == ([], ["my blog"])
    assert 'proj="my blog"' in result.hint and "merger" not in result.hint
    stderr = vault.run_cli("recall", "--project", "shop", "sitemap generator").stderr
    assert '("merger", "my blog"): repeat with --project=merger' in stderr


@pytest.mark.parametrize(
    "query", ["", "checkout queue", "cache invalidation of thumbnails", 'sitemap project:"my blog"']
)
def test_weak_or_listed_match_gives_no_hint(vault, query):
    result = vault.call(Recall(query=query), Caller(interface="mcp", project="shop"))
    assert (result.other_projects, result.hint) == ([], None)
