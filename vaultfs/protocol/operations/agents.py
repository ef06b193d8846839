"""Operations of the hooks and of `consolidate`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vaultfs.protocol.operations import Operation

Name = Annotated[str, Meta(min_length=1, max_length=300)]
Timestamp = Annotated[float, Meta(ge=0, le=2**33)]  # since the epoch


class Inject(Operation[str], kw_only=True):
    """Returns the context that has not yet been injected into the caller's session, or ""."""

    access = "read"
    moment: Literal["start", "resume", "prompt", "tool", "compaction"]
    prompt: str = ""
    deadline: float  # the hook's timeout; later context is not recorded as injected


class RawTurn(Struct, array_like=True, frozen=True):
    """A turn as its host recorded it: not yet redacted or cut."""

    role: Literal["user", "assistant", "tool"]
    text: str  # for a tool, the call
    time: Timestamp
    output: str = ""


class Conversation(Struct, kw_only=True):
    host: Name
    session: Name
    project: str | None
    turns: list[RawTurn]


class TranscriptOffset(Operation[int]):
    """How many bytes of a session's transcript have been captured."""

    access = "read"
    session: Name
    transcript: int  # its inode number


class Capture(Operation[None], kw_only=True):
    """Queues the turns in bytes `start` to `end` of a transcript. `wait` waits for them."""

    access = "write"
    conversation: Conversation
    transcript: int = 0
    start: int = 0
    end: int = 0
    live: RawTurn | None = None  # the turn of the hook event, which the transcript may not hold yet
    since: float = 0  # earlier turns are private, or belong to the session that this one forked
    final: bool = False


class Consolidated(Struct):
    path: str | None  # None if there was nothing to keep
    added: int
    forgotten: int


class Consolidate(Operation[Consolidated]):
    """Adds the turns of a whole transcript that its note lacks."""

    access = "write"
    conversation: Conversation
