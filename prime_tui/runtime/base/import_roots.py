"""Making the project's imports resolve inside a copy of it, such as a child's worktree."""

import os
import re
from pathlib import Path


def import_roots(copy: str, project: str, python: str | None, python_path: str) -> list[str]:
    """The copy's twins of the places that the project's own code is imported from.

    An editable install points at the original checkout, so a child would otherwise test its parent's files.
    """
    places = [*filter(None, python_path.split(os.pathsep))]
    sites = list(Path(python).parent.parent.glob("lib/python*/site-packages")) if python else []
    for site in sites:
        for listing in site.glob("*.pth"):
            places += listing.read_text(errors="replace").splitlines()
        for finder in (*site.glob("__editable__*.py"), *site.glob("_editable_impl_*.py")):
            places += map(os.path.dirname, re.findall(r"""['"](/[^'"]+)['"]""", finder.read_text(errors="replace")))
    own = (Path(place).resolve() for place in places if place.startswith("/"))
    twins = (Path(copy, place.relative_to(project)) for place in own if place.is_relative_to(project))
    return list(dict.fromkeys(str(twin) for twin in twins if twin.is_dir()))
