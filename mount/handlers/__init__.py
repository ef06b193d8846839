"""The FUSE request handlers: one class each for files, directories and two kinds of attribute.

A handler reports failure by raising `OSError`. Among its parameters, `number` is an inode number,
`fh` is a handle number, and `ctx` identifies the calling process.
"""

# mypy: disable-error-code="method-assign"

import errno
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import pyfuse3

from mount.errors import log_internal_error
from mount.handlers.attributes import AttributeHandlers
from mount.handlers.directories import DirectoryHandlers
from mount.handlers.extended_attributes import ExtendedAttributeHandlers
from mount.handlers.files import FileHandlers
from mount.handlers.restrictions import RequestGuard

type RequestHandler[R] = Callable[..., Coroutine[Any, Any, R]]


def _wrap_handler[R](handler: RequestHandler[R], guard: RequestGuard) -> RequestHandler[R]:
    """Apply `guard`, and convert every exception to `FUSEError`: any other would stop pyfuse3."""
    inodes = guard.inodes

    async def call_handler(*args: object) -> R:
        try:
            if inodes.restrictions:
                guard.check_request(inodes.restrictions, handler.__name__, args)
            return await handler(*args)
        except OSError as error:
            raise pyfuse3.FUSEError(error.errno or errno.EIO) from None
        except Exception as error:
            log_internal_error(handler.__name__, error)
            raise pyfuse3.FUSEError(errno.EIO) from None

    return call_handler


def build_operations(
    files: FileHandlers,
    directories: DirectoryHandlers,
    attributes: AttributeHandlers,
    extended_attributes: ExtendedAttributeHandlers,
) -> pyfuse3.Operations:
    """Return pyfuse3's dispatch table. A request that is not listed fails with ENOSYS."""
    wrap = partial(_wrap_handler, guard=RequestGuard(files.inodes, files.generated))
    operations = pyfuse3.Operations()
    operations.supports_dot_lookup = False  # only an NFS export needs it

    operations.open = wrap(files.open)
    operations.create = wrap(files.create)
    operations.read = wrap(files.read)
    operations.write = wrap(files.write)
    operations.flush = wrap(files.flush)
    operations.fsync = wrap(files.fsync)
    operations.release = wrap(files.release)

    operations.lookup = wrap(directories.lookup)
    operations.forget = directories.forget  # FORGET has no reply that could carry an error
    operations.opendir = wrap(directories.opendir)
    operations.readdir = wrap(directories.readdir)
    operations.fsyncdir = wrap(directories.fsyncdir)
    operations.releasedir = wrap(directories.releasedir)
    operations.mknod = wrap(directories.mknod)
    operations.mkdir = wrap(directories.mkdir)
    operations.symlink = wrap(directories.symlink)
    operations.link = wrap(directories.link)
    operations.unlink = operations.rmdir = wrap(directories.remove)
    operations.rename = wrap(directories.rename)

    operations.getattr = wrap(attributes.getattr)
    operations.setattr = wrap(attributes.setattr)
    operations.readlink = wrap(attributes.readlink)
    operations.access = wrap(attributes.access)
    operations.statfs = wrap(attributes.statfs)

    operations.listxattr = wrap(extended_attributes.listxattr)
    operations.getxattr = wrap(extended_attributes.getxattr)
    operations.setxattr = wrap(extended_attributes.setxattr)
    operations.removexattr = wrap(extended_attributes.removexattr)
    return operations
