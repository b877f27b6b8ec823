"""Shutting out a lost node: at the host, and by sealed orders to its head and its neighbours."""

import json
from pathlib import Path

from notwho.common.errors import NotwhoError
from notwho.common.files import write_atomic
from notwho.model import site as sites
from notwho.model.file import load_model
from notwho.model.schema import Model
from notwho.node.configuration import CONFIG_FILE
from notwho.node.wire.orders import seal_revocation

from .keyring import KEYS_FILE, SealedOrder, save_keyring
from .node_config import node_configs
from .provision import host_site, open_site


def revoke(site: Path, name: str) -> list[str]:
    """Revoke a node of `SITE` or `SITE/host`. Gives what the user should know, a line each."""
    host = sites.host_folder(site)
    before = sites.load_site(host)
    names = [node.name for node in before.nodes]
    if name not in names:
        raise NotwhoError(f"{host}: has no node {name}. Name one of {', '.join(names)}.")
    model = load_model(sites.model_path(host, before.models[0]))
    laptop = host.resolve().parent
    if (laptop / KEYS_FILE).exists() and host.resolve().name == "host":
        return _revoke_with_keys(laptop, before, model, name)
    if head := model.node(name).sends_to:
        raise NotwhoError(
            f"{host}: only an order from the laptop can make {head} drop {name}. "
            f"Run this on the site folder that has {KEYS_FILE}."
        )
    gone = {"key": None, "revoked": True}
    nodes = [node.model_copy(update=gone) if node.name == name else node for node in before.nodes]
    sites.save_site(host, before.model_copy(update={"nodes": tuple(nodes)}))
    return [
        f"The host no longer accepts {name}.",
        "Revoke it on the laptop too, or the next copy of the site will let it back in.",
    ]


def _revoke_with_keys(site: Path, before: sites.Site, model: Model, name: str) -> list[str]:
    keyring = open_site(site)[0].covering(model).revoking(name)
    keys = keyring.in_use(model)
    head = model.node(name).sends_to
    told = [n for n in (head, *model.neighbours(name)) if n and not keys[n].revoked]
    orders = [
        SealedOrder(
            addressee=keys[other].link_id,
            sealed=seal_revocation(
                bytes.fromhex(keys[other].order_key),
                bytes.fromhex(keys[other].link_id),
                bytes.fromhex(keys[name].link_id),
            ).hex(),
            revokes=keys[name].link_id,
        )
        for other in told
    ]
    earlier = [order for order in keyring.orders if order.revokes != keys[name].link_id]
    keyring = keyring.model_copy(update={"orders": (*earlier, *orders)})
    configs = node_configs(model, keyring)
    save_keyring(site, keyring)
    sites.save_site(site / "host", host_site(model, keyring, before.name, before.models))
    for other in told:  # so that flashing them again, after an erase, does not undo the order
        path = site / "nodes" / other / CONFIG_FILE
        if path.exists():
            write_atomic(
                path, json.dumps(configs[other], ensure_ascii=False).encode(), private=True
            )

    lines = [] if head else [f"The host no longer accepts {name}."]
    if told:
        lines.append(f"The host relays an order to {', '.join(told)} to drop {name}.")
    sender = model.node(name)
    while sender.sends_to:
        sender = model.node(sender.sends_to)
    if head and keyring.links.of(sender.name).one_way:
        lines = [f"No order can pass the one-way link of {sender.name}: flash {head} again."]
    if members := [member.name for member in model.members(name)]:
        lines.append(f"It holds the keys of {', '.join(members)}: renew it, and flash them too.")
    lines.append(f"If the host is another computer, copy {site / 'host' / sites.SITE_FILE} to it.")
    return lines
