"""Applies `PathRestrictions` to a request before its handler runs."""

import errno
import os
from dataclasses import dataclass
from typing import Any

from pyfuse3 import ROOT_INODE, RequestContext

from mount.backend import PathRestrictions
from mount.errors import make_os_error
from mount.generated_tree import GeneratedTree
from mount.handlers.files import WRITE_FLAGS
from mount.inodes import FIRST_GENERATED_INODE, InodeTable, join_path


@dataclass
class RequestGuard:
    inodes: InodeTable
    generated: GeneratedTree

    def check_request(self, rules: PathRestrictions, handler: str, args: tuple[Any, ...]) -> None:
        # A request without a context uses a handle, which was checked when it was opened.
        if isinstance(ctx := args[-1], RequestContext):
            code = self._find_errno(rules, handler, args[:-1])
            if code and rules.applies_to(ctx.pid):  # this reads /proc, so it comes last
                raise make_os_error(code)

    def _find_errno(self, rules: PathRestrictions, handler: str, args: tuple[Any, ...]) -> int:
        """Return the error for a restricted process, or 0. An unlisted handler is denied."""
        match handler, args:
            case "statfs", _:
                return 0
            case (("getattr" | "readlink" | "opendir" | "listxattr" | "getxattr"), (number, *_)):
                return self._check_inode(rules, number)
            case "open", (number, flags):
                return self._check_inode(rules, number, is_write=bool(flags & WRITE_FLAGS))
            case "access", (number, mode):
                return self._check_inode(rules, number, is_write=bool(mode & os.W_OK))
            case (("setattr" | "setxattr" | "removexattr"), (number, *_)):
                return self._check_inode(rules, number, is_write=True)
            case "lookup", (parent, name):
                return self._check_lookup(rules, parent, os.fsdecode(name))
            case (("create" | "mknod" | "mkdir" | "remove" | "symlink"), (parent, name, *_)):
                return self._check_entry(
                    rules,
                    parent,
                    name,
                    is_directory=handler == "mkdir",
                    is_link=handler == "symlink",
                )
            case "rename", (parent, name, new_parent, new_name, _):
                source = self.inodes.by_number.get(parent)
                moved = source and self.inodes.get_children(source).get(os.fsdecode(name))
                options = {"is_directory": bool(moved and moved.is_directory), "is_link": True}
                return self._check_entry(rules, parent, name, **options) or self._check_entry(
                    rules, new_parent, new_name, **options
                )
        return errno.EPERM

    def _check_inode(self, rules: PathRestrictions, number: int, *, is_write: bool = False) -> int:
        if number >= FIRST_GENERATED_INODE:
            return errno.ENOENT if rules.hidden and not self.generated.is_restricted(number) else 0
        inode = self.inodes.get(number)
        if rules.is_hidden(inode.path, inode.is_directory):
            return errno.ENOENT
        return errno.EACCES if is_write and rules.is_protected(inode.path) else 0

    def _check_lookup(self, rules: PathRestrictions, parent_number: int, name: str) -> int:
        if parent_number >= FIRST_GENERATED_INODE:
            return self._check_inode(rules, parent_number)
        if parent_number == ROOT_INODE and name == self.generated.name:
            return 0
        parent = self.inodes.get(parent_number)
        child = self.inodes.get_children(parent).get(name)
        is_directory = child is not None and child.is_directory
        return errno.ENOENT if rules.is_hidden(join_path(parent.path, name), is_directory) else 0

    def _check_entry(
        self,
        rules: PathRestrictions,
        parent_number: int,
        name: bytes,
        *,
        is_directory: bool,
        is_link: bool,
    ) -> int:
        """`is_link` is set for a rename or a symlink, which also affects the paths below `name`."""
        if self._check_lookup(rules, parent_number, os.fsdecode(name)):
            return errno.EACCES
        path = join_path(self.inodes.get(parent_number).path, os.fsdecode(name))
        is_denied = rules.is_protected(path) or rules.is_hidden(path, is_directory)
        return errno.EACCES if is_denied or (is_link and rules.contains_protected(path)) else 0
