"""A hash of the source's content: editing a file changes it, and touching or moving the source does not."""

from udgcli.common.files import hash_file, hash_json
from udgcli.datasets.mnist import find_idx_files
from udgcli.settings import Settings
from udgcli.settings.loading import project_path


def source_fingerprint(settings: Settings) -> str | None:
    if settings.digits == "embedded" or not settings.source:
        return None
    return hash_json([hash_file(path) for path in find_idx_files(project_path(settings.source))])
