"""The components that the directory and attribute handlers share."""

from dataclasses import dataclass

from mount.external_changes import ExternalChangeHandler
from mount.generated_tree import GeneratedTree
from mount.handlers.access import AccessControl
from mount.handlers.files import FileHandlers
from mount.inodes import InodeTable
from mount.kernel_cache import KernelCache


@dataclass
class HandlerBase:
    inodes: InodeTable
    generated: GeneratedTree
    cache: KernelCache
    external_changes: ExternalChangeHandler
    access_control: AccessControl
    files: FileHandlers
