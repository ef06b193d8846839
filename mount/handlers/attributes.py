"""Reads and sets metadata: attributes, symlink targets and file system statistics."""

import errno
import os
import stat

from pyfuse3 import EntryAttributes, RequestContext, SetattrFields, StatvfsData

from mount.errors import make_os_error
from mount.handlers.base import HandlerBase
from mount.inodes import FIRST_GENERATED_INODE, Inode

STATFS_FIELDS = (
    *("f_bsize", "f_frsize", "f_blocks", "f_bfree", "f_bavail"),
    *("f_files", "f_ffree", "f_favail", "f_namemax"),
)


class AttributeHandlers(HandlerBase):
    async def getattr(self, number: int, ctx: RequestContext) -> EntryAttributes:
        self.access_control.check_caller(ctx)
        if number >= FIRST_GENERATED_INODE:
            return self.generated.get_attributes(number)
        return self.inodes.get_attributes(self.inodes.get(number))

    async def setattr(
        self,
        number: int,
        requested: EntryAttributes,
        fields: SetattrFields,
        fh: int | None,
        ctx: RequestContext,
    ) -> EntryAttributes:
        self.access_control.check_caller(ctx)
        inode = self.inodes.get(number)
        if self.access_control.is_replay(ctx):
            self.inodes.refresh(inode)
            inode.needs_replay = False
            inode.invalidate_content()
            self.cache.invalidate_parent_attributes(inode)
            return self.inodes.get_attributes(inode)

        if fields.update_size:
            await self.files.truncate(inode, requested.st_size, fh, ctx)
        if not inode.deleted:
            self.external_changes.detect_change(inode)
            if fields.update_uid or fields.update_gid:
                self._chown(inode, requested, fields)
            if fields.update_mode:
                self.inodes.backend.chmod(inode.path, stat.S_IMODE(requested.st_mode))
            if (fields.update_atime or fields.update_mtime) and not fields.update_size:
                self._set_times(inode, requested, fields)
            self.inodes.refresh(inode)
        return self.inodes.get_attributes(inode)

    async def readlink(self, number: int, ctx: RequestContext) -> bytes:
        self.access_control.check_caller(ctx)
        if number >= FIRST_GENERATED_INODE:
            return os.fsencode(await self.generated.readlink(number))
        inode = self.inodes.get(number)
        if inode.deleted:
            raise make_os_error(errno.ESTALE)
        return os.fsencode(self.inodes.backend.readlink(inode.path))

    async def access(self, number: int, mode: int, ctx: RequestContext) -> bool:
        self.access_control.check_caller(ctx)
        if number >= FIRST_GENERATED_INODE:
            return not mode & ~(self.generated.get_attributes(number).st_mode >> 6)
        self.access_control.check_permission(self.inodes.get(number), mode, ctx)
        return True

    async def statfs(self, ctx: RequestContext) -> StatvfsData:
        self.access_control.check_caller(ctx)
        statistics, reply = self.inodes.backend.statfs(), StatvfsData()
        for field in STATFS_FIELDS:
            setattr(reply, field, getattr(statistics, field))
        return reply

    def _chown(self, inode: Inode, requested: EntryAttributes, fields: SetattrFields) -> None:
        current = inode.attributes
        uid = requested.st_uid if fields.update_uid else current.st_uid
        gid = requested.st_gid if fields.update_gid else current.st_gid
        if (uid, gid) == (current.st_uid, current.st_gid):
            return
        if self.inodes.owner is not None:
            raise make_os_error(errno.EPERM)
        self.inodes.backend.chown(inode.path, uid, gid)

    def _set_times(self, inode: Inode, requested: EntryAttributes, fields: SetattrFields) -> None:
        current = self.inodes.get_attributes(inode)
        atime_ns = requested.st_atime_ns if fields.update_atime else current.st_atime_ns
        mtime_ns = requested.st_mtime_ns if fields.update_mtime else current.st_mtime_ns
        if inode.buffer is not None:
            inode.buffer.set_times(atime_ns, mtime_ns)
        else:
            self.inodes.backend.utime(inode.path, atime_ns, mtime_ns)
