"""Makes a site: `keys.json` for the laptop, `host/` for the host, and a folder for each node."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from notwho.common.errors import NotwhoError
from notwho.common.files import read_text, write_atomic
from notwho.model import site as sites
from notwho.model.file import load_model
from notwho.model.program import compile_program
from notwho.model.schema import Model
from notwho.model.senders.table import sender_of
from notwho.node.configuration import CONFIG_FILE
from notwho.node.replay import REPLAY_FILE
from notwho.node.roles.codes import PROGRAM_FILE

from .firmware import firmware_files
from .keyring import KEYS_FILE, Keyring, load_keyring, new_keyring, save_keyring
from .links import Links
from .node_config import node_configs

MODELS_KEPT = 4  # the host serves nodes that still run one of these
_OWN_ENTRIES = {"main.py", "notwho", "__pycache__", CONFIG_FILE, PROGRAM_FILE, REPLAY_FILE}
# What a system leaves in a folder that looks empty, and the draft of an interrupted first run.
_LITTER = (".DS_Store", "desktop.ini", "Thumbs.db", "lost+found", f".{KEYS_FILE}.")


def provision(
    model: Model,
    site: Path,
    links: Links | None = None,
    audit: Path | None = None,
    renew: Sequence[str] = (),
    name: str | None = None,
) -> dict[str, dict[str, Any]]:
    """Write or update a site, keeping its keys but for those of the nodes in `renew`.

    Without `links` the site's earlier settings hold. Gives the config of each node folder.
    """
    keyring, before = open_site(site)
    names = [node.name for node in model.nodes]
    for renewed in renew:
        if renewed not in names:
            raise NotwhoError(f"the model has no node {renewed}. Name one of {', '.join(names)}.")
        keyring = keyring.forgetting(renewed)
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= 64):
        raise NotwhoError("--name: a site's name has 1 to 64 printable characters.")
    links = links or stored_links(site, model)
    keyring = keyring.covering(model).model_copy(update={"links": links})
    configs = node_configs(model, keyring)
    identity = model.identity.hex()
    report = _read_audit(audit, identity) if audit else None

    older = [other for other in before.models if other != identity] if before else []
    models = (identity, *older)[:MODELS_KEPT]
    name = name or (before.name if before else site.resolve().name) or "site"
    site.mkdir(mode=0o700, parents=True, exist_ok=True)
    save_keyring(site, keyring)  # first, so that no key is ever in use and unrecorded
    for folder in (site / "host", site / "nodes"):
        folder.mkdir(mode=0o700, exist_ok=True)
    firmware = firmware_files(sender_of(model).packages)
    for node, config in configs.items():
        files = firmware | {CONFIG_FILE: json.dumps(config, ensure_ascii=False).encode()}
        if config["precodes"]:
            files[PROGRAM_FILE] = compile_program(model, node)
        _write_folder(site / "nodes" / node, files)
    if report:
        write_atomic(sites.audit_path(site / "host", identity), report)
    sites.save_site(site / "host", host_site(model, keyring, name, models), model)
    return configs


def open_site(site: Path) -> tuple[Keyring, sites.Site | None]:
    """The keys, with what was revoked at the host; and the host's part, if there is one yet."""
    if (site / sites.SITE_FILE).exists():
        raise NotwhoError(f"{site}: is a site's host folder. Name the folder above it.")
    if site.exists() and not site.is_dir():
        raise NotwhoError(f"{site}: is a file. Name a new folder, or an existing site.")
    if not (site / "host" / sites.SITE_FILE).exists():
        if (site / KEYS_FILE).exists():
            return load_keyring(site), None
        if own := sorted(path.name for path in site.glob("*") if not path.name.startswith(_LITTER)):
            raise NotwhoError(
                f"{site.resolve()}: is not a site, and holds {own[0]}. "
                f"Name a new or empty folder, such as -o {site / 'site'}."
            )
        return new_keyring(), None
    keyring, before = load_keyring(site), sites.load_site(site / "host")
    if before.id != keyring.site_id:
        raise NotwhoError(f"{site}: host/ and {KEYS_FILE} are of two sites. Restore one of them.")
    revoked = {node.link_id for node in before.nodes if node.revoked}
    for name in {keys.name for keys in keyring.nodes if keys.link_id in revoked}:
        keyring = keyring.revoking(name)
    return keyring, before


def stored_links(site: Path, model: Model) -> Links:
    """The settings of the last provisioning, for those nodes that the model still has."""
    links = open_site(site)[0].links
    nodes = {node.name: links.nodes[node.name] for node in model.nodes if node.name in links.nodes}
    return links.model_copy(update={"nodes": nodes})


def host_site(model: Model, keyring: Keyring, name: str, models: tuple[str, ...]) -> sites.Site:
    """What the host may know: the keys of its own links, and orders that it cannot read."""
    keys = keyring.in_use(model)
    nodes = [
        sites.SiteNode(
            name=own.name,
            link_id=own.link_id,
            key=None if own.parent or own.revoked else own.key,
            one_way=keyring.links.of(own.name).one_way,
            revoked=own.revoked,
        )
        for own in (keys[node.name] for node in model.nodes)
    ]
    by_id = {own.link_id: own for own in keys.values()}
    orders = []
    for order in keyring.orders:
        if via := by_id.get(order.addressee):
            while via.parent:
                via = keys[via.parent]
            if not via.revoked:
                orders.append(sites.Order(via=via.name, sealed=order.sealed))
    return sites.Site(
        id=keyring.site_id, name=name, models=models, nodes=tuple(nodes), orders=tuple(orders)
    )


def node_of(folder: Path) -> tuple[Model, str]:
    """The model that a node's folder was made from, and the node's name."""
    remedy = "Name a folder SITE/nodes/NAME that `notwho provision` wrote."
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        identity, name = bytes.fromhex(config["model"]).hex(), config["node"]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        raise NotwhoError(f"{folder}: has no readable {CONFIG_FILE}. {remedy}") from None
    path = sites.model_path(folder.resolve().parent.parent / "host", identity)
    if not path.is_file():
        raise NotwhoError(f"{folder}: its model is not at {path}. {remedy}")
    model = load_model(path)
    if name not in [node.name for node in model.nodes]:
        raise NotwhoError(f"{folder}: its model has no node {name!r}. {remedy}")
    return model, name


def _read_audit(path: Path, identity: str) -> bytes:
    text = read_text(path)
    try:
        report = json.loads(text)
    except (ValueError, RecursionError):
        report = None
    if not isinstance(report, dict) or not {"public", "private"} <= set(report):
        raise NotwhoError(f"{path}: is no audit. Save the output of `notwho audit --json` in it.")
    if report.get("model") not in (None, identity):
        raise NotwhoError(f"{path}: is the audit of another model. Audit this one.")
    return text.encode()


def _write_folder(folder: Path, files: dict[str, bytes]) -> None:
    """Replace a node's folder as a whole. Files that the user added, such as a driver, stay."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".draft") as scratch:
        draft = Path(scratch) / "new"
        draft.mkdir(mode=0o700)
        if folder.is_dir():
            shutil.copytree(
                folder,
                draft,
                ignore=lambda place, _: _OWN_ENTRIES if Path(place) == folder else (),
                dirs_exist_ok=True,
            )
            draft.chmod(0o700)
        for name, content in files.items():
            path = draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.write_bytes(content)
        if folder.is_dir():
            folder.rename(Path(scratch) / "old")
        draft.rename(folder)
