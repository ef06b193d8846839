"""The MCP server, and its stdio transport.

It uses the SDK's low-level server, whose own error messages never quote an argument.
"""

import gc
import json
import logging
import os
import re
import select
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ListToolsResult,
    TextContent,
)

from vaultfs import __version__
from vaultfs.core.caller import Caller
from vaultfs.core.errors import VaultError, from_os_error
from vaultfs.mcp.tool import McpSession
from vaultfs.mcp.tools import INSTRUCTIONS, TOOLS

McpContext = ServerRequestContext[Any]
_READ_BYTES = 1 << 16
_DISCOVER_REQUEST = re.compile(r'"method": *"server/discover"')
_INITIALIZE_REQUEST = re.compile(rb'"method": *"initialize"')


def build_server(get_session: Callable[[McpContext], McpSession]) -> Server[Any]:
    async def list_tools(context: McpContext, _: object) -> ListToolsResult:
        caller = get_session(context).client.caller
        definitions = [
            tool.definition for tool in TOOLS.values() if caller.has_access(tool.operation.access)
        ]
        return ListToolsResult.model_validate({"tools": definitions})

    async def call_tool(context: McpContext, call: CallToolRequestParams) -> CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(INVALID_PARAMS, f"unknown tool; there are {', '.join(TOOLS)}")
        tool, session = TOOLS[call.name], get_session(context)
        try:
            return _build_result(await to_thread.run_sync(tool.call, session, call.arguments or {}))
        except VaultError as error:
            return _build_error_result(error)
        except OSError as error:
            return _build_error_result(from_os_error(error))

    server = Server(
        "vaultfs",
        version=__version__,
        instructions=INSTRUCTIONS,
        get_tool_input_schema=lambda name: TOOLS[name].input_schema if name in TOOLS else None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # removes the SDK's OpenTelemetry middleware
    return server


def _build_result(result: object) -> CallToolResult:
    encoded = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
    content = _build_text_content(encoded)
    structured = result if content.text == encoded else json.loads(content.text)
    return CallToolResult(content=[content], structured_content=structured)


def _build_error_result(error: VaultError) -> CallToolResult:
    return CallToolResult(content=[_build_text_content(f"{error.code}: {error}")], is_error=True)


def _build_text_content(text: str) -> TextContent:
    # A lone surrogate, from a file name that is not UTF-8, would crash the SDK's writer.
    return TextContent(type="text", text=text.encode(errors="replace").decode())


class _PolledInput(anyio.AsyncFile[str]):
    """Reads on the event loop, which is faster than the SDK's two thread switches per request."""

    def __init__(self) -> None:
        super().__init__(sys.stdin)
        self._buffer = bytearray()

    async def readline(self) -> str:
        descriptor, searched = self.wrapped.fileno(), 0
        while not (end := self._buffer.find(b"\n", searched) + 1):
            searched = end = len(self._buffer)
            # A regular file is always ready, and the event loop cannot wait for one.
            if not select.select([descriptor], [], [], 0)[0]:
                await anyio.wait_readable(descriptor)
            if not (data := os.read(descriptor, _READ_BYTES)):
                break
            self._buffer += data
        line = self._buffer[:end].decode(errors="replace")
        del self._buffer[:end]
        # If the server starts slowly, a client times out its `server/discover` probe and sends
        # `initialize`. The SDK would select the probe's protocol version and reject the handshake.
        if _DISCOVER_REQUEST.search(line) and _INITIALIZE_REQUEST.search(self._buffer):
            return await self.readline()
        return line


class _BlockingOutput(anyio.AsyncFile[str]):
    """Writes on the event loop, which is faster than the SDK's two thread switches per reply."""

    async def write(self, b: str) -> int:
        return self.wrapped.write(b)

    async def flush(self) -> None:
        self.wrapped.flush()


def serve_stdio(root: Path, caller: Caller) -> None:
    """Serves the client that started this process, until standard input closes."""
    logging.disable()  # hosts keep a server's stderr, and the SDK logs what it is sent
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # otherwise Ctrl+C waits for a line of input
    gc.freeze()  # so that no collection during a request scans the imported modules
    anyio.run(_run_stdio_server, McpSession(root, caller))


async def _run_stdio_server(session: McpSession) -> None:
    server = build_server(lambda _: session)
    with open(os.dup(1), "w", encoding="utf-8") as output:
        os.dup2(2, 1)  # as the SDK does, so that stray output can't corrupt the protocol
        async with stdio_server(_PolledInput(), _BlockingOutput(output)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
