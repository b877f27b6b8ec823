"""What a site's folder holds, once it has been read."""

from dataclasses import dataclass
from pathlib import Path

from notwho.common.errors import NotwhoError
from notwho.model.site import Site

from ..events import Json
from .fusion import Fuser


@dataclass(frozen=True, slots=True)
class Contents:
    folder: Path
    site: Site
    fusers: list[Fuser]  # the current model first
    audit: Json | None
    audit_note: str
    wearer: int = 0  # its number in a fleet
    fault: NotwhoError | None = None  # the enrolled classes are left out, for this reason
