"""Times vaultfs beside its peers. docs/benchmarks.md describes the method."""

import argparse
import os
import signal
import sys
import time
import traceback
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness.corpus import Corpus
from tests.benchmarks.harness.workspace import Workspace
from tests.benchmarks.report import chart, tables
from tests.benchmarks.report.results import NO_SIZE, Results
from tests.support.sandbox import CHECKOUT, SHARED_DATA

# Each has `measure(workspace, size)` and its default `SIZES`, or `measure(workspace)`.
# One with a cache of its own also has `prepare(workspace)`.
SECTIONS = {
    name: import_module(f"tests.benchmarks.sections.{name}")
    for name in (
        *("mount", "load", "audit", "search", "qmd", "basic_memory", "footprint", "writes"),
        *("agents", "forget", "history", "sync", "detector", "graph", "interfaces", "quality"),
        *("stalls", "embedding", "long_notes"),
    )
}
_MIN_NOTES = 100


def main():
    options = _build_parser().parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        sys.exit(f"no such section: {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it unmounts
    cache = options.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    workspace = Workspace(cache, Corpus(options.text))
    results = Results(options.results or cache / f"results-{workspace.corpus.digest}.json")
    if options.prepare:
        return _prepare(workspace, options.sizes or SECTIONS["search"].SIZES)
    failed, start_time = [], time.monotonic()
    for name in options.sections or SECTIONS:
        if not options.report:
            failed += _measure(name, options, workspace, results)
        print(f"## {name}\n\n{tables.render_block(name, results)}\n", flush=True)
    print(f"## targets\n\n{tables.render_block('targets', results)}")
    print(f"\n## durations\n\n{tables.render_durations(results)}")
    _print_progress(f"total: {time.monotonic() - start_time:.0f} s")
    if options.write:
        page = CHECKOUT / "docs" / "benchmarks.md"
        page.write_text(tables.fill_in(page.read_text(), results))
        (page.parent / "images" / "benchmarks.svg").write_text(chart.draw(results))
    return f"failed: {', '.join(failed)}" if failed else 0


def _measure(name, options, workspace, results):
    """Yields the label of each run that raises, and continues with the next."""
    section = SECTIONS[name]
    if not _has_data(section):
        _print_progress(f"{name}: skipped, since ../shared/data is not beside the checkout")
        return
    for size in options.sizes or section.SIZES if hasattr(section, "SIZES") else [NO_SIZE]:
        label, start_time = f"{name} on {size:,} notes" if size else name, time.monotonic()
        try:
            with _enforce_timeout(options.timeout):
                rows = section.measure(workspace, size) if size else section.measure(workspace)
        except Exception, SystemExit:
            traceback.print_exc()
            _print_progress(f"{label}: failed after {time.monotonic() - start_time:.0f} s")
            yield label
        else:
            results.add(name, size, rows, elapsed := time.monotonic() - start_time)
            _print_progress(f"{label}: {elapsed:.0f} s")


def _has_data(section):
    return SHARED_DATA.exists() or not getattr(section, "NEEDS_PUBLIC_DATA", False)


@contextmanager
def _enforce_timeout(seconds):
    """Raises in the main thread after `seconds`, unless that is 0."""

    def raise_timeout(*_):
        # Not TimeoutError, which is an OSError and would be handled as a socket's.
        raise SystemExit(f"timed out after {seconds} s")

    signal.signal(signal.SIGALRM, raise_timeout)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


def _prepare(workspace, sizes):
    for size in sizes:
        workspace.get_plain_directory(size)
        with workspace.open_vault(size):
            _print_progress(f"{size:,} notes are indexed")
    for name, section in SECTIONS.items():
        if hasattr(section, "prepare") and _has_data(section):
            section.prepare(workspace)
            _print_progress(f"{name} is prepared")


def _print_progress(text):
    print(text, file=sys.stderr)


def _parse_sizes(text):
    sizes = [int(size) for size in text.split(",")]
    if min(sizes) < _MIN_NOTES:
        raise argparse.ArgumentTypeError(f"a size is at least {_MIN_NOTES}, as in 300,10000")
    return sizes


def _build_parser():
    summaries = (f"  {name:14}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="\n".join(["sections:", *summaries]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "vaultfs-bench")
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="by default, all")
    add(
        "--sizes",
        type=_parse_sizes,
        metavar="N,N",
        help="how many notes; each section has a default",
    )
    add(
        "--timeout",
        type=int,
        default=0,
        metavar="SECONDS",
        help="abort a section at one size after this time, and continue with the next",
    )
    add("--text", type=Path, metavar="DIR", help="cut the notes from the Markdown in it")
    add("--cache", type=Path, metavar="DIR", default=cache, help="default: %(default)s")
    add("--results", type=Path, metavar="FILE", help="by default, a JSON file in the cache")
    add("--prepare", action="store_true", help="only fill the caches")
    add("--report", action="store_true", help="only print the results so far")
    add("--write", action="store_true", help="put the results into docs/benchmarks.md")
    return parser


if __name__ == "__main__":
    sys.exit(main())
