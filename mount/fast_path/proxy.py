"""A proxy between /dev/fuse and pyfuse3 that answers read-only OPEN and RELEASE itself.

Its reply to OPEN sets FOPEN_NOFLUSH, which pyfuse3 cannot set. That removes the FLUSH request,
one of the two that a reader of a cached file waits for. It also answers a READ from a clear view,
because pyfuse3 shows neither its flags nor its pid. All other requests and their replies pass
through a socket that replaces pyfuse3's descriptor. The message layouts are from <linux/fuse.h>.
"""

import errno
import mmap
import os
import select
import socket
from struct import Struct

import trio

from mount.errors import log_internal_error
from mount.fast_path.cached_open import FastPath
from mount.fast_path.statx import encode_statx
from mount.handlers.extended_attributes import USER_NAMESPACE
from mount.handlers.files import FileHandlers

FUSE_OPEN, FUSE_READ, FUSE_RELEASE, FUSE_INIT = 14, 15, 18, 26
# Set on a direct read. A READ without it fills the shared page cache, as for a private mmap.
FUSE_READ_LOCKOWNER = 1 << 1
FUSE_GETXATTR, FUSE_FLUSH, FUSE_STATX = 22, 25, 52
NOTIFY_INVAL_INODE, NOTIFY_INVAL_ENTRY, NOTIFY_STORE = 2, 3, 4
FUSE_EXPIRE_ONLY = 1
FOPEN_KEEP_CACHE = 1 << 1
FOPEN_NOFLUSH = 1 << 5

# The payload limit of one READ or WRITE, so that every message fits the socket's buffer.
MAX_TRANSFER_BYTES = 128 * 1024
MAX_MESSAGE_BYTES = MAX_TRANSFER_BYTES + 4096

IN_HEADER = Struct("=4xIQQI4xI4x")  # opcode, request id, inode number, uid, pid
OPEN_IN = Struct("=I")  # flags
READ_IN = Struct("=QQII")  # file handle, offset, size, flags
GETXATTR_NAME_OFFSET = IN_HEADER.size + 8
RELEASE_IN = Struct("=Q")  # file handle; FLUSH starts with it too
# Each outgoing message starts with its length, an errno or notification code, and a request id.
OUT_HEADER = Struct("=IiQ")
OPEN_OUT = Struct("=IiQ QI4x")  # file handle, flags
INVAL_INODE_OUT = Struct("=IiQ Qqq")  # inode number, offset (negative: attributes only), length
INVAL_ENTRY_OUT = Struct("=IiQ QII")  # parent inode number, name length, flags
STORE_OUT = Struct("=IiQ QQI4x")  # inode number, offset, size
INIT_LIMITS = Struct("=IIH")  # max_write, time_gran, max_pages
INIT_LIMITS_OFFSET = OUT_HEADER.size + 20


class FuseProxy:
    """Takes over `session_descriptor`, pyfuse3's connection to the kernel."""

    def __init__(self, session_descriptor: int, files: FileHandlers) -> None:
        self.device = os.dup(session_descriptor)
        # The kernel can withdraw a request between a poll and the read.
        os.set_blocking(self.device, False)
        self._socket, pyfuse3_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with pyfuse3_socket:
            for endpoint in (self._socket, pyfuse3_socket):
                endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, MAX_MESSAGE_BYTES)
            os.dup2(pyfuse3_socket.fileno(), session_descriptor, inheritable=False)
        poller = select.poll()
        poller.register(self._socket, select.POLLIN)
        self._poll_replies = poller.poll
        self._files = files
        self._fast_path = FastPath(files, self._store_pages)
        self._buffer = memoryview(bytearray(MAX_MESSAGE_BYTES))
        self._buffers = [self._buffer]
        self._is_init_pending = False
        # No process waits for RELEASE, so its next request is usually queued already.
        self.expects_request = False

    def receive_request(self) -> bool:
        """Read one request from the kernel, and return whether it was forwarded to pyfuse3."""
        self.expects_request = False
        try:
            size = os.readv(self.device, self._buffers)
        except OSError as error:
            if error.errno in (errno.ENODEV, errno.ECONNABORTED):
                raise trio.ClosedResourceError from None
            if error.errno in (errno.EAGAIN, errno.ENOENT):
                return False
            raise
        try:
            if self._try_reply():
                return False
        except OSError:
            pass  # The regular handler will get the same error, and report it.
        except Exception as error:
            log_internal_error("the fast path", error)
        self._socket.send(self._buffer[:size])
        return True

    def forward_replies(self) -> None:
        """Send pyfuse3's pending replies to the kernel."""
        while self._poll_replies(0):
            reply = self._buffer[: self._socket.recv_into(self._buffer)]
            if self._is_init_pending:
                self._is_init_pending = False
                _limit_transfer_size(reply)
            self._send(reply)

    def invalidate_inode(self, number: int, attributes_only: bool) -> None:
        """Like `pyfuse3.invalidate_inode`. A thread may call only this method and the next."""
        size, offset = INVAL_INODE_OUT.size, -1 if attributes_only else 0
        self._send(INVAL_INODE_OUT.pack(size, NOTIFY_INVAL_INODE, 0, number, offset, 0))

    def invalidate_entry(self, parent_number: int, name: bytes) -> None:
        size = INVAL_ENTRY_OUT.size + len(name) + 1
        fields = parent_number, len(name), FUSE_EXPIRE_ONLY
        self._send(INVAL_ENTRY_OUT.pack(size, NOTIFY_INVAL_ENTRY, 0, *fields) + name + b"\0")

    def close(self) -> None:
        self._socket.close()
        os.close(self.device)

    def _store_pages(self, number: int, content: bytes) -> bool:
        header = STORE_OUT.pack(
            STORE_OUT.size + len(content), NOTIFY_STORE, 0, number, 0, len(content)
        )
        return self._send(header + content)

    def _send(self, message: bytes | memoryview) -> bool:
        """Return False if the kernel rejects `message`, as for an aborted request."""
        try:
            os.write(self.device, message)
        except OSError:
            return False
        return True

    def _reply_to_statx(self, request_id: int, number: int, uid: int, pid: int) -> None:
        """Also reports errors: after libfuse's ENOSYS, the kernel would never send STATX again."""
        try:
            payload, code = encode_statx(self._files, number, uid, pid), 0
        except OSError as error:
            payload, code = b"", error.errno or errno.EIO
        self._send(OUT_HEADER.pack(OUT_HEADER.size + len(payload), -code, request_id) + payload)

    def _try_reply(self) -> bool:
        request = self._buffer
        opcode, request_id, number, uid, pid = IN_HEADER.unpack_from(request)
        if opcode == FUSE_OPEN:
            (flags,) = OPEN_IN.unpack_from(request, IN_HEADER.size)
            if opened := self._fast_path.try_fast_open(number, flags, uid, pid):
                fh, keep_cache = opened
                reply_flags = FOPEN_NOFLUSH | (FOPEN_KEEP_CACHE if keep_cache else 0)
                self._send(OPEN_OUT.pack(OPEN_OUT.size, 0, request_id, fh, reply_flags))
                self._fast_path.finish_open(uid, pid)
                return True
        elif opcode == FUSE_RELEASE:
            (fh,) = RELEASE_IN.unpack_from(request, IN_HEADER.size)
            if self._fast_path.try_fast_release(fh):
                self._send(OUT_HEADER.pack(OUT_HEADER.size, 0, request_id))
                self.expects_request = True
                return True
        elif opcode == FUSE_READ:
            fh, offset, size, flags = READ_IN.unpack_from(request, IN_HEADER.size)
            is_direct = flags & FUSE_READ_LOCKOWNER
            if is_direct and (data := self._fast_path.try_clear_read(fh, offset, size, pid)):
                self._send(OUT_HEADER.pack(OUT_HEADER.size + len(data), 0, request_id) + data)
                return True
        elif opcode == FUSE_FLUSH:
            self._fast_path.record_flush(RELEASE_IN.unpack_from(request, IN_HEADER.size)[0], pid)
        elif opcode == FUSE_STATX:
            self._reply_to_statx(request_id, number, uid, pid)
            return True
        elif opcode == FUSE_GETXATTR:
            # The kernel asks for `security.capability` before a truncation or a cached write.
            if request[GETXATTR_NAME_OFFSET:][: len(USER_NAMESPACE)] != USER_NAMESPACE:
                self._send(OUT_HEADER.pack(OUT_HEADER.size, -errno.EOPNOTSUPP, request_id))
                return True
        elif opcode == FUSE_INIT:
            self._is_init_pending = True
        return False


def _limit_transfer_size(init_reply: memoryview) -> None:
    if len(init_reply) >= INIT_LIMITS_OFFSET + INIT_LIMITS.size:  # an error reply is shorter
        _, time_gran, _ = INIT_LIMITS.unpack_from(init_reply, INIT_LIMITS_OFFSET)
        limits = MAX_TRANSFER_BYTES, time_gran, MAX_TRANSFER_BYTES // mmap.PAGESIZE
        INIT_LIMITS.pack_into(init_reply, INIT_LIMITS_OFFSET, *limits)
