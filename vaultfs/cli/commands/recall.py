"""Finding notes."""

from argparse import Namespace
from collections.abc import Iterator

from vaultfs.cli.command import NOTE, arg, command, flag, resolve_argument_path
from vaultfs.cli.output import print_result, print_stderr
from vaultfs.cli.vaults import connect
from vaultfs.core.lists import split_commas
from vaultfs.protocol.operations.notes import ListTasks
from vaultfs.protocol.operations.recall import Recall, RecallResult, Similar

_LIMIT = arg("--limit", type=int, default=10, metavar="N", help="maximum results (default: 10)")
ATTRIBUTES = (
    arg("--project", help="the name of its git root, as agents give it"),
    arg("--type", help="decision, task, fact, entity, reflection, preference, ..."),
    arg("--status", help="active, blocked, done, archived, ..."),
    arg(
        "--tags",
        type=split_commas,
        action="extend",
        default=[],
        metavar="A,B",
        help="tags, without #",
    ),
    arg("--category", help="a custom label, such as database"),
    arg("--scope", type=str.lower, choices=("global", "agent", "session"), help="note visibility"),
    arg("--scope-id", metavar="ID", help="the agent or session of that scope"),
)


@command(
    arg(
        "query",
        metavar="QUERY",
        nargs="*",
        help='words, "a phrase", -excluded, operators such as tag:x; none lists notes',
    ),
    _LIMIT,
    arg(
        "--mode",
        choices=("keyword", "vector", "hybrid"),
        default="hybrid",
        help="match words, meaning, or both (default: hybrid)",
    ),
    arg("--folder", type=resolve_argument_path, help="only notes under this directory"),
    arg("--since", metavar="WHEN", help="only notes from this date, time or span (2h, 7d) on"),
    arg("--until", metavar="WHEN", help="only notes up to this date, time or span"),
    *ATTRIBUTES,
    flag("--only-project", "with --project, omit the notes that have no project"),
    flag("--all", "include superseded, archived and excluded notes, and conflict copies"),
    flag("--explain", "show the parts of each score"),
    flag("--rerank", "reorder the best hits with a cross-encoder"),
)
def run_recall(args: Namespace) -> None:
    """Find notes by their words and their meaning."""
    options = {name: getattr(args, name) for name in Recall.__struct_fields__}
    options["query"] = " ".join(args.query)
    _print_hits(args, connect(args).call(Recall(**options)))


@command(NOTE, _LIMIT)
def run_similar(args: Namespace) -> None:
    """Find related notes that are not linked with a note yet."""
    _print_hits(args, connect(args).call(Similar(args.note, args.limit)))


@command(
    arg("--project", help="only the tasks in this project's notes"),
    flag("--done", "also list completed tasks"),
    arg("--limit", type=int, default=10_000, metavar="N", help="maximum tasks (default: 10000)"),
)
def run_tasks(args: Namespace) -> None:
    """List open checkbox items and task notes."""
    result = connect(args).call(ListTasks(project=args.project, done=args.done, limit=args.limit))
    print_result(args, result, lambda _: (task.format() for task in result.tasks))
    if result.truncated and not args.json:
        print_stderr("there are more: raise --limit")


def _print_hits(args: Namespace, recalled: RecallResult) -> None:
    print_result(args, recalled, _describe)
    if not args.json:
        if not recalled.results:
            print_stderr("nothing found")
        if recalled.degraded:
            print_stderr(f"degraded: {recalled.degraded}")
        if recalled.hint:
            print_stderr(recalled.hint)


def _describe(recalled: RecallResult) -> Iterator[str]:
    for rank, result in enumerate(recalled.results, 1):
        status = "" if result.status == "active" else f" [{result.status}]"
        score = f", {result.score:.2f}" if result.score else ""  # a list by filter has none
        page = f", page {result.page}" if result.page else ""
        yield f"{rank}. {result.title}{status}  ({result.path}{page}{score})"
        if result.snippet:
            yield f"   {' '.join(result.snippet.split())}"
        if result.replaces:
            yield f"   current; replaces {result.replaces}"
        for label, notes in (("blocked by", result.blocked_by), ("refs", result.refs)):
            if notes:
                yield f"   {label}: {', '.join(note.title for note in notes)}"
        if result.reasons:
            yield "   " + "  ".join(f"{name} {part:.3f}" for name, part in result.reasons.items())
