"""Tokens, the password, login links and logins of `serve`. Only hashes are stored."""

import fcntl
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Literal
from unicodedata import normalize

import msgspec
from msgspec import Struct
from nacl.exceptions import InvalidkeyError
from nacl.pwhash import argon2id

from vaultfs.core.caller import PANEL_CLIENT, Caller, Interface
from vaultfs.core.errors import Conflict, InvalidInput, NotFound, VaultError, reject_newer_format
from vaultfs.core.files import make_private_directory, write_private_file
from vaultfs.core.paths import VaultPaths

FORMAT = 1
LINK_SECONDS = 15 * 60
LOGIN_SECONDS = 7 * 24 * 3600
_PASSWORD_LENGTHS = range(8, 257)
_MAX_LOGINS = 50  # for each token, and for the password and links together


class AccessToken(Struct, frozen=True, kw_only=True):
    """The name, role and scope of a bearer token, without its secret."""

    name: str
    role: Literal["admin", "viewer"]
    agent: str | None = None
    created: float = 0

    def create_caller(self, interface: Interface, project: str | None = None) -> Caller:
        return Caller(
            interface=interface, role=self.role, client=self.name, agent=self.agent, project=project
        )


# The permissions of a login that was made with the password or a link.
ADMIN_TOKEN = AccessToken(name=PANEL_CLIENT, role="admin")


class _Login(Struct):
    expires: float
    token: str | None  # the hash of the token that it was made with; revoking that ends it


class _CredentialsFile(Struct):
    """The contents of `access.json`."""

    format: int = FORMAT
    password: str | None = None
    tokens: dict[str, AccessToken] = {}  # this and the next two are keyed by the secret's hash
    logins: dict[str, _Login] = {}
    links: dict[str, float] = {}  # expiry times


class Credentials:
    """Reads its file on every call, so a revocation applies to the next request."""

    def __init__(self, home: VaultPaths) -> None:
        self.file = home.access_file

    def add_token(self, name: str, role: Literal["admin", "viewer"], agent: str | None) -> str:
        """Returns the new token's secret, which cannot be retrieved later."""
        if not re.fullmatch(r"\w[\w .-]{0,63}", name):
            raise InvalidInput("a token name must be 1 to 64 letters, digits, spaces, . _ or -")
        secret = f"vfs_{secrets.token_hex(24)}"
        with self._edit_file() as stored:
            if _find_token_hash(stored, name):
                raise Conflict(f"token {name!r} already exists: revoke it, or use another name")
            token = AccessToken(name=name, role=role, agent=agent, created=time.time())
            stored.tokens[_hash_secret(secret)] = token
        return secret

    def list_tokens(self) -> list[AccessToken]:
        return list(self._read_file().tokens.values())

    def revoke_token(self, name: str) -> AccessToken:
        with self._edit_file() as stored:
            if not (digest := _find_token_hash(stored, name)):
                # `name` is not quoted, since the user may have passed the secret by mistake.
                raise NotFound("no token has that name: see `vaultfs token list`")
            stored.logins = {
                key: login for key, login in stored.logins.items() if login.token != digest
            }
            return stored.tokens.pop(digest)

    def find_token(self, secret: str) -> AccessToken | None:
        return self._read_file().tokens.get(_hash_secret(secret))

    def set_password(self, password: str | None) -> None:
        """Sets or removes the password, and ends every login that was not made with a token."""
        if password is not None and len(password) not in _PASSWORD_LENGTHS:
            raise InvalidInput("the password must have 8 to 256 characters")
        password_hash = argon2id.str(_encode_nfc(password)).decode() if password else None
        with self._edit_file() as stored:
            stored.password = password_hash
            stored.logins = {key: login for key, login in stored.logins.items() if login.token}

    def add_link(self) -> str:
        """Returns the code of a new one-time login link."""
        code = secrets.token_urlsafe(24)
        with self._edit_file() as stored:
            stored.links[_hash_secret(code)] = time.time() + LINK_SECONDS
        return code

    def log_in_by_link(self, code: str) -> str | None:
        """Returns the new login's secret, or None if `code` is unknown, used or expired."""
        with self._edit_file() as stored:
            return _add_login(stored, None) if stored.links.pop(_hash_secret(code), None) else None

    def log_in(self, password_or_token: str) -> str | None:
        """Returns the new login's secret, or None if `password_or_token` is wrong."""
        snapshot, digest = self._read_file(), _hash_secret(password_or_token.strip())
        token = digest if digest in snapshot.tokens else None
        if not token and not _is_password(snapshot.password, password_or_token):
            return None
        with self._edit_file() as stored:
            # The password may have been changed while it was being checked.
            is_valid = token or stored.password == snapshot.password
            return _add_login(stored, token) if is_valid else None

    def find_login(self, secret: str) -> AccessToken | None:
        stored = self._read_file()
        login = stored.logins.get(_hash_secret(secret))
        if not login or login.expires <= time.time():
            return None
        return stored.tokens.get(login.token) if login.token else ADMIN_TOKEN

    def log_out(self, secret: str) -> None:
        with self._edit_file() as stored:
            stored.logins.pop(_hash_secret(secret), None)

    def _read_file(self) -> _CredentialsFile:
        try:
            document = msgspec.json.decode(self.file.read_bytes())
            reject_newer_format(document, FORMAT, self.file)
            return msgspec.convert(document, _CredentialsFile)
        except FileNotFoundError:
            return _CredentialsFile()
        except ValueError:
            raise VaultError(f"{self.file} is damaged: delete it, and add new tokens") from None

    @contextmanager
    def _edit_file(self) -> Iterator[_CredentialsFile]:
        """Yields the unexpired credentials under an exclusive lock, then saves them."""
        lock_fd = os.open(make_private_directory(self.file.parent), os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(lock_fd, fcntl.LOCK_EX)
            stored, now = self._read_file(), time.time()
            stored.links = {key: expires for key, expires in stored.links.items() if expires > now}
            stored.logins = {
                key: login for key, login in stored.logins.items() if login.expires > now
            }
            yield stored
            write_private_file(self.file, msgspec.json.encode(stored))
        finally:
            os.close(lock_fd)


def _add_login(stored: _CredentialsFile, token: str | None) -> str:
    secret = secrets.token_urlsafe(32)
    stored.logins[_hash_secret(secret)] = _Login(time.time() + LOGIN_SECONDS, token)
    hashes = [key for key, login in stored.logins.items() if login.token == token]
    for oldest in hashes[:-_MAX_LOGINS]:
        del stored.logins[oldest]
    return secret


def _find_token_hash(stored: _CredentialsFile, name: str) -> str | None:
    hashes = {token.name.casefold(): key for key, token in stored.tokens.items()}
    return hashes.get(name.casefold())


def _is_password(digest: str | None, password: str) -> bool:
    try:
        return digest is not None and argon2id.verify(digest.encode(), _encode_nfc(password))
    except InvalidkeyError:
        return False


def _encode_nfc(text: str) -> bytes:
    return normalize("NFC", text).encode(errors="replace")


def _hash_secret(secret: str) -> str:
    """Hashes a long random secret, for which a fast hash is sufficient."""
    return sha256(_encode_nfc(secret)).hexdigest()
