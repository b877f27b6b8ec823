"""The host's part of a site: `site.json`, and the models and audits that it names.

`site.json` is replaced in one step, after the files that it names are in place, so a running host
need only watch that file. It holds the keys of the senders' links and no others.
"""

import json
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from notwho.common.errors import NotwhoError, first_problem
from notwho.common.files import read_versioned, write_atomic

from .file import load_model, save_model
from .schema import Model

VERSION = 1
SITE_FILE = "site.json"
MAX_BYTES = 16 << 20
_FORMAT = "notwho-site"

Identity = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
LinkId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{10}$")]
Key = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Record(BaseModel):
    """Bytes are stored as hexadecimal text. Errors never quote a value, which may be a key."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class SiteNode(Record):
    name: str
    link_id: LinkId  # of its link to its parent; it also names the node in health records
    key: Key | None = Field(None, repr=False)  # only if it sends to the host, and is not revoked
    one_way: bool = False
    revoked: bool = False


class Order(Record):
    """An ORDER payload for the host to send, unread, to the sender `via`."""

    via: str
    sealed: Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{2})+$")]


class Site(Record):
    id: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
    name: str = Field(min_length=1)
    models: tuple[Identity, ...] = Field(min_length=1)  # the current one first, then older ones
    nodes: tuple[SiteNode, ...]
    orders: tuple[Order, ...] = ()


RecordType = TypeVar("RecordType", bound=Record)


def read_record(path: Path, kind: type[RecordType], format_name: str, remedy: str) -> RecordType:
    """Read one of a site's versioned JSON files."""
    document = read_versioned(path, format_name, VERSION, MAX_BYTES, remedy)
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise NotwhoError(f"{path}: {first_problem(error)}. {remedy}") from None


def write_record(path: Path, record: Record, format_name: str) -> None:
    document: dict[str, Any] = {"format": format_name, "version": VERSION}
    document |= record.model_dump(mode="json", exclude_defaults=True)
    write_atomic(path, json.dumps(document, indent=1).encode() + b"\n", private=True)


def host_folder(path: Path) -> Path:
    """`SITE/host`, given that or `SITE`."""
    return path / "host" if (path / "host" / SITE_FILE).is_file() else path


def load_site(folder: Path) -> Site:
    remedy = "Name the SITE/host folder that `notwho provision` wrote, or copy it again."
    return read_record(folder / SITE_FILE, Site, _FORMAT, remedy)


def model_path(folder: Path, identity: str) -> Path:
    return folder / "models" / f"{identity}.notwho"


def audit_path(folder: Path, identity: str) -> Path:
    """The output of `notwho audit --json` for that model, if it was given to `provision`."""
    return folder / "audits" / f"{identity}.json"


def load_models(folder: Path, site: Site) -> dict[bytes, Model]:
    """The site's models by identity, the current one first."""
    models = {}
    for identity in site.models:
        path = model_path(folder, identity)
        model = models[bytes.fromhex(identity)] = load_model(path)
        if model.identity.hex() != identity:
            raise NotwhoError(f"{path}: holds another model. Run `notwho provision` again.")
    return models


def save_site(folder: Path, site: Site, new_model: Model | None = None) -> None:
    if new_model is not None:
        save_model(new_model, model_path(folder, new_model.identity.hex()))
    write_record(folder / SITE_FILE, site, _FORMAT)
