"""Decodes a request, passes it through the middleware to its handler, and encodes the reply."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from vaultfs.audit.recorder import AuditRecorder
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, VaultError, from_os_error
from vaultfs.core.services import ServiceGroup
from vaultfs.daemon.authorization import Authorizer, PeerCredentials
from vaultfs.daemon.config_reloader import ConfigReloader
from vaultfs.daemon.large_messages import encode_json, parse_json
from vaultfs.daemon.path_monitor import PathMonitor
from vaultfs.daemon.shutdown import Shutdown
from vaultfs.daemon.upgrade import RESTART_ADVICE, UpgradeDetector
from vaultfs.protocol import transport
from vaultfs.protocol.handlers import Route, find_routes
from vaultfs.protocol.operations import Operation
from vaultfs.protocol.operations.daemon import Status, Stop
from vaultfs.protocol.operations.forget import ConfirmForget
from vaultfs.store.vault import Vault

log = logging.getLogger(__name__)

_MAX_INLINE_JSON_BYTES = 4 << 20


class _Envelope(msgspec.Struct):
    """A request on the wire. Every release must understand `op` and `pass`, for `stop`."""

    op: str
    caller: Caller
    args: dict[str, Any] = {}
    auth_token: str = msgspec.field(default="", name="pass")
    version: str = ""


class _Request(NamedTuple):
    caller: Caller
    operation: Operation[Any]
    auth_token: str


type _NextHandler = Callable[[_Request], Awaitable[object]]


def build_routes(
    vault: Vault, modules: Iterable[ModuleType], services: ServiceGroup
) -> dict[str, Route]:
    """The `@handles` functions of `modules` and methods of `services`, by operation name."""
    routes = [route for module in modules for route in find_routes(module, vault)]
    routes += (route for member in services.members for route in find_routes(type(member), member))
    return {route.operation.name(): route for route in routes}


class Dispatcher:
    def __init__(
        self,
        vault: Vault,
        routes: dict[str, Route],
        services: ServiceGroup,
        authorizer: Authorizer,
        recorder: AuditRecorder,
        path_monitor: PathMonitor,
        reloader: ConfigReloader,
        upgrade: UpgradeDetector,
        shutdown: Shutdown,
    ) -> None:
        self.routes = routes
        self._vault = vault
        self._services = services
        self._authorizer = authorizer
        self._recorder = recorder
        self._path_monitor = path_monitor
        self._reloader = reloader
        self._upgrade = upgrade
        self._shutdown = shutdown
        middleware = (  # outermost first
            self._record_outcome,
            self._authorize,
            self._reload_files,
            self._restrict_agent,
            self._flush_after_write,
            self._wait_for_read_barrier,
        )
        self._pipeline: _NextHandler = self._call_handler
        for layer in reversed(middleware):
            self._pipeline = partial(layer, self._pipeline)

    async def handle_line(self, line: bytes, peer: PeerCredentials) -> bytes:
        try:
            envelope = _decode(await self._parse_large_json(line), _Envelope)
        except VaultError as error:
            return self._encode_error(error)
        if self._stop_if_obsolete(envelope):
            return transport.STOPPING
        self._shutdown.active_request_count += 1
        try:
            return await self._handle_envelope(envelope, peer)
        finally:
            self._shutdown.active_request_count -= 1

    async def _parse_large_json(self, line: bytes) -> bytes | dict[str, Any]:
        """Returns a small or invalid `line` unchanged. The `json` module holds the GIL."""
        if len(line) > _MAX_INLINE_JSON_BYTES:
            with suppress(OSError):
                return await self._vault.store.workers.run(parse_json, line) or line
        return line

    async def _encode_reply(self, result: object, notice: dict[str, str]) -> bytes:
        reply, fields = {"result": result, **notice}, result if isinstance(result, dict) else {}
        if sum(len(v) for v in fields.values() if isinstance(v, str)) > _MAX_INLINE_JSON_BYTES:
            with suppress(OSError):
                return await self._vault.store.workers.run(encode_json, reply)
        return transport.encode(reply)

    def _stop_if_obsolete(self, envelope: _Envelope) -> bool:
        """Returns whether this daemon is stopping, so that the client should start another."""
        # A confined client, which has no token, could not start another daemon.
        if envelope.op == Stop.name() or not self._authorizer.is_valid_token(envelope.auth_token):
            return False
        if self._shutdown.requested.is_set():
            return True
        is_outdated = self._upgrade.detect_upgrade(envelope.version)
        is_obsolete = is_outdated or self._path_monitor.has_vault_id_changed()
        return is_obsolete and self._shutdown.stop_if_idle()

    async def _handle_envelope(self, envelope: _Envelope, peer: PeerCredentials) -> bytes:
        caller = msgspec.structs.replace(
            envelope.caller, uid=peer.uid, pid=peer.pid, restrictions=None
        )
        notice = {"notice": RESTART_ADVICE} if self._upgrade.is_outdated else {}
        try:
            if envelope.op not in self.routes:
                raise InvalidInput(f"the daemon has no operation {envelope.op!r}")
            operation = _decode(envelope.args, self.routes[envelope.op].operation)
        except VaultError as error:
            return self._encode_error(
                InvalidInput(f"{error}; {RESTART_ADVICE}") if notice else error
            )
        try:
            result = await self._pipeline(_Request(caller, operation, envelope.auth_token))
        except VaultError as error:
            return self._encode_error(error)
        return await self._encode_reply(result, notice)

    async def _record_outcome(self, call_next: _NextHandler, request: _Request) -> object:
        """Writes the audit record, and converts any exception to a VaultError."""
        try:
            result = msgspec.to_builtins(await call_next(request))
        except Exception as error:
            failure = self._convert_error(error)
            self._recorder.record_operation(request.caller, request.operation, None, failure.code)
            raise failure from None
        self._recorder.record_operation(request.caller, request.operation, result, None)
        return result

    async def _authorize(self, call_next: _NextHandler, request: _Request) -> object:
        caller, operation, auth_token = request
        operation = self._authorizer.authorize(caller, auth_token, operation)
        return await call_next(_Request(caller, operation, auth_token))

    async def _reload_files(self, call_next: _NextHandler, request: _Request) -> object:
        if not isinstance(request.operation, Stop):  # `stop` must work on a broken vault
            self._path_monitor.reopen_directories()
            await self._reloader.reload_if_changed()
        return await call_next(request)

    async def _restrict_agent(self, call_next: _NextHandler, request: _Request) -> object:
        caller, operation, auth_token = request
        restrictions = self._vault.agent_restrictions
        caller = self._authorizer.apply_restrictions(caller, auth_token, operation, restrictions)
        return await call_next(_Request(caller, operation, auth_token))

    async def _flush_after_write(self, call_next: _NextHandler, request: _Request) -> object:
        try:
            return await call_next(request)
        finally:
            if request.operation.access != "read":
                await self._services.flush_changes()

    async def _wait_for_read_barrier(self, call_next: _NextHandler, request: _Request) -> object:
        if not isinstance(request.operation, ConfirmForget | Status | Stop):  # these quote no note
            await self._vault.read_barrier.wait_until_released()
        return await call_next(request)

    async def _call_handler(self, request: _Request) -> object:
        route = self.routes[request.operation.name()]
        return await route.handle(request.caller, request.operation)

    def _convert_error(self, error: Exception) -> VaultError:
        if isinstance(error, VaultError):
            return error
        if isinstance(error, OSError):
            return from_os_error(error)
        log.error("a request failed", exc_info=error)
        if self._upgrade.is_outdated:
            return VaultError(f"internal error; {RESTART_ADVICE}")
        return VaultError(f"internal error: see {self._vault.home.state / 'daemon.log'}")

    def _encode_error(self, error: VaultError) -> bytes:
        """The message is redacted, because it may quote an argument."""
        return transport.encode_error(type(error)(self._vault.store.redactor.mask_text(str(error))))


def _decode[T](source: bytes | dict[str, Any], result_type: type[T]) -> T:
    try:
        value = json.loads(source) if isinstance(source, bytes) else source
        return msgspec.convert(value, result_type)
    except (ValueError, RecursionError) as error:
        message, _, field = str(error).partition(" - at `$.")
        raise InvalidInput(f"{field.rstrip('`')}: {message}" if field else message) from None
