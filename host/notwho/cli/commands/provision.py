import getpass
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from notwho.common.errors import NotwhoError

PASSWORD_VARIABLE = "NOTWHO_WIFI_PASSWORD"


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    model: Annotated[Path, typer.Argument(help="A model from `notwho train`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A site, or a new or empty folder.")
    ],
    host: Annotated[str | None, _option("ADDR:PORT", "The host's UDP address.")] = None,
    link: Annotated[
        list[str] | None, _option("NODE=KIND", "To its parent: console, uart, udp or espnow.")
    ] = None,
    listen: Annotated[
        list[str] | None, _option("NODE=ADDR:PORT", "A head's or a neighbour's UDP address.")
    ] = None,
    one_way: Annotated[list[str] | None, _option("NODE", "Its link has no way back.")] = None,
    wifi: Annotated[
        str | None, _option("SSID", f"The password is asked for, or read from {PASSWORD_VARIABLE}.")
    ] = None,
    wifi_password_file: Annotated[Path | None, _option("FILE", "Holds the password.")] = None,
    links: Annotated[Path | None, _option("FILE", "All link settings, as TOML.")] = None,
    name: Annotated[str | None, _option("TEXT", "The site's name; else its folder's.")] = None,
    audit: Annotated[Path | None, _option("FILE", "`audit --json`, for the dashboard.")] = None,
    renew: Annotated[list[str] | None, _option("NODE", "Give it new keys.")] = None,
) -> None:
    """Make keys, and write a folder for the host and for each node. A site keeps its settings."""
    from notwho.boards.provisioning.links import check_links
    from notwho.boards.provisioning.provision import provision, stored_links
    from notwho.cli.output import print_table
    from notwho.common.files import read_toml
    from notwho.model.file import load_model

    loaded = load_model(model)
    stored = stored_links(output, loaded)
    settings = read_toml(links, "See docs/firmware.md.") if links else stored.model_dump()
    network = {"ssid": wifi} if wifi is not None else settings.pop("wifi", None)
    settings.pop("wifi", None)
    settings = check_links(settings, str(links or output)).model_dump()
    if host is not None:
        settings["host"] = host
    for key, pairs in (("link", link), ("listen", listen)):
        for pair in pairs or ():
            named, equals, value = pair.partition("=")
            if not equals:
                raise NotwhoError(f"--{key} {pair}: names no node. Write --{key} NODE={pair}.")
            settings["nodes"].setdefault(named, {})[key] = value
    for named in one_way or ():
        settings["nodes"].setdefault(named, {})["one_way"] = True
    if wifi_password_file and not network:
        raise NotwhoError("--wifi-password-file needs a network. Give --wifi SSID.")
    if isinstance(network, dict) and (wifi_password_file or "password" not in network):
        network["password"] = _password(wifi_password_file)
    chosen = check_links(settings | {"wifi": network}, str(links or "link settings"))

    configs = provision(loaded, output, chosen, audit, renew or (), name)
    rows: list[tuple[object, ...]] = []
    for node in loaded.nodes:
        if config := configs.get(node.name):
            route = " ".join(filter(None, (config["parent"]["link"], config["parent"]["address"])))
            rows.append((node.name, node.sends_to or "host", route, output / "nodes" / node.name))
        else:
            rows.append((node.name, node.sends_to or "host", "revoked", f"--renew {node.name}"))
    print_table(("Node", "Sends to", "Link", "Flash"), rows)
    if renew:
        print("Flash each renewed node, and its head, its members and its neighbours.")
    print(f"The host needs {output / 'host'} and nothing else. Keep the rest from it.")


def _password(file: Path | None) -> str:
    from notwho.common.files import read_text

    if file:
        return read_text(file).rstrip("\n")
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if not sys.stdin.isatty():
        raise NotwhoError(
            f"the Wi-Fi password is needed. Set {PASSWORD_VARIABLE}, or give --wifi-password-file."
        )
    return getpass.getpass("Wi-Fi password: ")
