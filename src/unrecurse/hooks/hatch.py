"""A build hook for hatchling, which converts the files of a wheel and leaves the source alone."""

import os
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl


@hookimpl
def hatch_register_build_hook() -> type["ConvertHook"]:
    return ConvertHook


class ConvertHook(BuildHookInterface[Any]):
    PLUGIN_NAME = "unrecurse"

    _scratch: tempfile.TemporaryDirectory[str] | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # An sdist and an editable install are the source itself.
        if self.target_name != "wheel" or version == "editable":
            return
        # Hatchling loads this file for every build, also for projects that do not use the hook.
        from unrecurse.hooks.wheel import converted_files

        included = self.build_config.builder.recurse_selected_project_files()
        names = {Path(os.path.relpath(file.path)): file.relative_path for file in included}
        self._scratch = tempfile.TemporaryDirectory(prefix="unrecurse-")
        for index, (path, data) in enumerate(converted_files(list(names), self.config).items()):
            copy = Path(self._scratch.name, f"{index}.py")
            copy.write_bytes(data)
            copy.chmod(path.stat().st_mode if path in names else 0o644)
            name = names.get(path) or os.path.relpath(path, self.root)
            build_data["force_include"][str(copy)] = name

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._scratch:
            self._scratch.cleanup()
