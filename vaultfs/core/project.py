"""Which project an agent is working in. The hook imports this: standard library only.

A repository is named after its directory when it is first seen. A registry keeps that name for its
other clones, and keeps unrelated repositories from using it.
"""

import json
import os
from _blake2 import blake2b  # hashlib would also load OpenSSL
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from vaultfs.core.errors import InvalidInput, VaultError, reject_newer_format
from vaultfs.core.files import make_private_directory, write_private_file
from vaultfs.core.paths import get_state_home
from vaultfs.core.repository import find_common_directory, find_git_directory, read_repository

_FORMAT = 1
_SUFFIX_CHARS = 6


class _Clone(NamedTuple):
    """A record of the registry. The identifiers are hashed, because a URL may be private."""

    instance: str
    origin: str
    project: str


def find_project_root(directory: str | os.PathLike[str]) -> Path:
    """The git root that holds `directory`, else the directory itself."""
    start = Path(os.path.realpath(directory))
    return next((path for path in (start, *start.parents) if os.path.lexists(path / ".git")), start)


def get_project_name(directory: str | os.PathLike[str], vault: Path | None = None) -> str | None:
    """Returns the `project` property for `directory`, and registers its repository if it is new.

    A new clone keeps its directory's name if `vault` has sessions under that name.
    """
    root = find_project_root(directory)
    if not os.path.lexists(root / ".git"):
        return root.name or None
    repository = read_repository(root)
    if repository.configured_project:
        return repository.configured_project
    if superproject := _find_superproject(root):
        return get_project_name(superproject, vault)
    if not (name := find_main_checkout(root).name):
        return None
    clone = _Clone(_hash_text(repository.instance), _hash_text(repository.origin), name)
    known = (other.project for other in _load_registry() if other[:2] == clone[:2])
    return next(known, None) or _register_clone(clone, vault)


def get_registry_directory() -> Path:
    return get_state_home() / "projects"


def list_registered_projects() -> list[str]:
    """Returns no names for a damaged registry, which `get_project_name` reports."""
    with suppress(VaultError):
        return sorted({clone.project for clone in _load_registry()})
    return []


def unregister_projects(projects: list[str]) -> None:
    with ExitStack() as stack:
        _lock_registry(stack)
        _save_registry([clone for clone in _load_registry() if clone.project not in projects])


def find_main_checkout(root: Path) -> Path:
    """The repository that `root` is a linked worktree of, else `root`."""
    common_directory = find_common_directory(root)  # shop/.git, or when bare shop/.bare or shop.git
    if common_directory == find_git_directory(root):
        return root
    if common_directory.name.startswith("."):
        return common_directory.parent
    return common_directory.with_name(common_directory.name.removesuffix(".git"))


def _find_superproject(root: Path) -> Path | None:
    """Returns the working tree of which `root` is a submodule, if any."""
    git_directory = find_git_directory(root)
    if "modules" not in git_directory.parts:
        return None
    parent = find_project_root(root.parent)
    return parent if git_directory.is_relative_to(find_git_directory(parent) / "modules") else None


def _register_clone(clone: _Clone, vault: Path | None) -> str:
    """Chooses and stores the project of `clone`, whose `project` is its directory's name."""
    with ExitStack() as stack:
        # With a read-only state directory, the project is chosen again on each call.
        with suppress(OSError):
            _lock_registry(stack)
        clones = _load_registry()
        clone = clone._replace(project=_choose_project(clone, clones, vault))
        # A former remote is dropped: it may be a template that other projects start from.
        others = [other for other in clones if other.instance != clone.instance]
        with suppress(OSError):
            _save_registry([*others, clone])
    return clone.project


def _lock_registry(stack: ExitStack) -> None:
    """Holds the lock until `stack` is closed."""
    import fcntl

    lock_fd = os.open(make_private_directory(get_registry_directory()), os.O_RDONLY)
    stack.callback(os.close, lock_fd)
    fcntl.flock(lock_fd, fcntl.LOCK_EX)


def _save_registry(clones: list[_Clone]) -> None:
    stored = {"format": _FORMAT, "clones": clones}
    write_private_file(_get_registry_path(), json.dumps(stored).encode())


def _choose_project(clone: _Clone, clones: list[_Clone], vault: Path | None) -> str:
    if same := next((other for other in clones if other.instance == clone.instance), None):
        return same.project  # it was moved, or its remote has changed
    name = clone.project
    related = [other.project for other in clones if other.origin == clone.origin]
    if name in related:
        return name
    is_taken = any(other.project.casefold() == name.casefold() for other in clones)
    has_sessions = vault is not None and os.path.isdir(vault / "sessions" / name)
    if related and (is_taken or not has_sessions):
        return related[0]
    return f"{name}-{clone.origin[:_SUFFIX_CHARS]}" if is_taken else name


def _load_registry() -> list[_Clone]:
    path = _get_registry_path()
    try:
        stored = json.loads(path.read_bytes())
        reject_newer_format(stored, _FORMAT, path)
        return [_Clone(*record) for record in stored["clones"]]
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return []
    except ValueError, LookupError, TypeError:
        raise InvalidInput(f"{path} is not a valid project registry: delete it") from None


def _get_registry_path() -> Path:
    return get_registry_directory() / "clones.json"


def _hash_text(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=8).hexdigest()
