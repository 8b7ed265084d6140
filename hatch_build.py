"""Names the bundled distributions in qcore's metadata: by folder, or with QCORE_RELEASE=1 by version."""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class BundleHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        def bundled(folders: list[str]) -> list[str]:
            release = os.environ.get("QCORE_RELEASE") == "1"
            paths = (Path(self.root, folder) for folder in folders)
            return [f"qcore-{p.name}{'==' + metadata['version'] if release else ' @ ' + p.as_uri()}" for p in paths]

        extras = {name: bundled(folders) for name, folders in self.config["extras"].items()}
        metadata["dependencies"] = [*self.config["libraries"], *bundled(self.config["bundled"])]
        everything = {requirement for extra in extras.values() for requirement in extra}
        metadata["optional-dependencies"] = extras | {"all": [*sorted(everything), *self.config["all-needs"]]}
