"""Record the fingerprints of a release's notebooks, so that later releases can upgrade them.

python -m tools.record_release VERSION GIT_REVISION
"""

import argparse
import json
import subprocess
from dataclasses import asdict
from pathlib import PurePosixPath

from d2lnotes.jupyter.chapters import EDITION_DIRECTORIES
from d2lnotes.jupyter.upgrade.fingerprints import (
    RELEASES_DIRECTORY,
    Fingerprint,
    compute_fingerprint,
    parse_cells,
)


def read_fingerprints(version: str, revision: str) -> list[Fingerprint]:
    """Compute the fingerprint of every built notebook of `version` at the git `revision`."""
    fingerprints = []
    for language, edition_directory in EDITION_DIRECTORIES.items():
        directory = PurePosixPath("notebooks", edition_directory)
        command = ["git", "ls-tree", "--name-only", revision, f"{directory}/"]
        for path in map(PurePosixPath, subprocess.check_output(command, text=True).splitlines()):
            if path.suffix == ".ipynb":
                content = subprocess.check_output(["git", "show", f"{revision}:{path}"])
                cells = parse_cells(content)
                fingerprints.append(compute_fingerprint(cells, version, language, path.stem))
    return fingerprints


def main() -> None:
    parser = argparse.ArgumentParser(description="Record a release's notebook fingerprints.")
    parser.add_argument("version", help="such as 0.1.0")
    parser.add_argument("revision", help="the git revision that was released")
    arguments = parser.parse_args()
    fingerprints = read_fingerprints(arguments.version, arguments.revision)
    json_rows = ",\n".join(json.dumps(asdict(fingerprint)) for fingerprint in fingerprints)
    output_path = RELEASES_DIRECTORY / f"{arguments.version}.json"
    output_path.write_text(f"[\n{json_rows}\n]\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
