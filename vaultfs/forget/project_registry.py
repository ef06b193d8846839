"""Removes the names of forgotten projects from the registry of repositories."""

from collections.abc import Set

from vaultfs.core.project import list_registered_projects, unregister_projects
from vaultfs.core.services import ForgetParticipant, ForgottenContent
from vaultfs.forget.plan import PlanParticipant
from vaultfs.protocol.operations.forget import PlannedRecord


class ProjectRegistryEraser(PlanParticipant, ForgetParticipant):
    def preview_forget(
        self, forgotten: ForgottenContent, erased_paths: Set[str]
    ) -> list[PlannedRecord]:
        return [PlannedRecord("project name", name, name) for name in _select_projects(forgotten)]

    def forget(self, forgotten: ForgottenContent) -> None:
        if projects := _select_projects(forgotten):
            unregister_projects(projects)


def _select_projects(forgotten: ForgottenContent) -> list[str]:
    names = list_registered_projects()
    return [n for n in names if forgotten.contains_project(n) or forgotten.matches_text(n)]
