"""The tables of a vault's config, with their defaults and validation."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from vaultfs.core.kinds import DEFAULT_TRUSTED_KINDS, KINDS, Kind


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config. A misspelt key is an error, so that no setting is silently lost."""


class RedactionSettings(Table, frozen=True):
    kinds: tuple[Kind, ...] = KINDS
    folders: dict[str, tuple[Kind, ...]] = field(default_factory=dict)  # `kinds`, by directory
    exempt: tuple[str, ...] = ()
    keywords: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    detect_names: bool = False  # by a model, in captured conversations and `scan`
    # The kinds that an executable, given by name or absolute path, reads in clear on the mount.
    trusted_programs: dict[str, tuple[Kind, ...]] = field(
        default_factory=lambda: {"obsidian": DEFAULT_TRUSTED_KINDS}
    )

    def __post_init__(self) -> None:
        for directory in (*self.folders, *self.exempt):
            if not directory.strip().strip("./"):
                raise ValueError("a directory name is empty; for the whole vault, set `kinds`")
            if "\\" in directory or directory.startswith("~/"):
                raise ValueError("a directory must be relative to the vault, with / as separator")
        for program in self.trusted_programs:
            if not program.rpartition("/")[2] or ("/" in program and program[0] != "/"):
                raise ValueError(f"trusted program {program!r} must be a name or an absolute path")


class SearchSettings(Table, frozen=True):
    # "provider" takes vectors from the endpoint in [model].
    embeddings: Literal["local", "provider", "none"] = "local"
    chroma_url: str | None = None


_URL = re.compile(r"https?://[^\s/?#@]+(?:/[^\s?#]*)?", re.IGNORECASE)


class ModelSettings(Table, frozen=True):
    # "openai" is any OpenAI-compatible endpoint. Without a provider, no model is called.
    provider: Literal["ollama", "openai", "deepseek"] | None = None
    url: str | None = None  # by default the provider's own
    name: str | None = None  # the model that learns
    embedding_name: str | None = None  # the model for `search.embeddings = "provider"`
    api_key_env: Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")] | None = None
    api_key: str | None = None
    context_tokens: Annotated[int, Meta(ge=2048, le=2_000_000)] = 8192
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 180  # seconds, for one reply

    def __post_init__(self) -> None:
        if self.url is not None and not _URL.fullmatch(self.url):
            raise ValueError("`url` must be http(s)://HOST[/PATH], with no password and no query")

    @property
    def can_learn(self) -> bool:
        return bool(self.provider and self.name)


class AgentSettings(Table, frozen=True):
    # The size of one injection. Above 10,000, Claude Code and Codex write it to a file instead.
    context_bytes: Annotated[int, Meta(ge=1000, le=9500)] = 6000
    hidden: tuple[str, ...] = ()  # directories or files, as is `read_only`
    read_only: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for path in (*self.hidden, *self.read_only):
            split_vault_path(path)


def split_vault_path(path: str) -> list[str]:
    """Returns the components of `path`. Rejects a spelling that would silently match nothing."""
    path = path.strip()
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not parts:
        raise ValueError("a path is empty, or names the whole vault")
    if "*" in path:
        raise ValueError(f"{path!r} is a pattern: name the directory, which covers its subtree")
    is_absolute = path.startswith("~/") or (path.startswith("/") and len(parts) > 1)
    if is_absolute or "\\" in path or ".." in parts:
        raise ValueError(f"{path!r} must be relative to the vault, with / as separator and no ..")
    return parts


class AuditSettings(Table, frozen=True):
    keep_mib: Annotated[int, Meta(ge=1)] = 256  # above this size, the oldest records are deleted
    journald: bool = True  # if journald is running
    auditd: bool = False  # needs CAP_AUDIT_WRITE, which system mode has


class HistorySettings(Table, frozen=True):
    keep_days: Annotated[int, Meta(ge=1)] = 365  # after a version was replaced
    keep_mib: Annotated[int, Meta(ge=1)] = 1024  # of old versions, compressed
    attachment_mib: Annotated[int, Meta(ge=0, le=64)] = 25  # the largest binary file that is kept


class SyncSettings(Table, frozen=True):
    interval: Annotated[float, Meta(ge=0.1, le=86_400)] = 30  # seconds between fetches
    quiet: Annotated[float, Meta(ge=0.1, le=86_400)] = 5  # seconds without a save before a commit
    plugin_settings: bool = False  # they often hold API keys, and are not redacted
