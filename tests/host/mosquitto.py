"""A real broker on loopback, with passwords and TLS, and a subscriber to it."""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import paho.mqtt.client as paho
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.host.kit import LOOPBACK
from tests.support.waiting import wait_until

USER, PASSWORD = "hub", "p@ss word"


def write_certificate(path):
    """Self-signed for 127.0.0.1, with its key beside it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test broker")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(LOOPBACK[0]))])
    day, pem = timedelta(1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    path.write_bytes(certificate.public_bytes(pem))
    path.with_suffix(".key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


def _program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    return path or pytest.skip(f"needs {name}")


class Mosquitto:
    """It keeps nothing over a restart."""

    def __init__(self, folder, port):
        self.port = port
        self.url = f"mqtts://{USER}@127.0.0.1:{self.port}"
        self.certificate = write_certificate(folder / "broker.pem")
        passwords = folder / "passwords"
        subprocess.run(
            [_program("mosquitto_passwd"), "-c", "-b", passwords, USER, PASSWORD], check=True
        )
        self.config = folder / "mosquitto.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\nlistener {self.port} 127.0.0.1\nlog_dest none\n"
            f"allow_anonymous false\npassword_file {passwords}\n"
            f"certfile {self.certificate}\nkeyfile {self.certificate.with_suffix('.key')}\n"
        )
        self.subscribers = []

    def start(self):
        self.process = subprocess.Popen([_program("mosquitto"), "-c", self.config])

        def listening():
            assert self.process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listening)

    def stop(self):
        while self.subscribers:
            client = self.subscribers.pop().client
            client.disconnect()
            client.loop_stop()
        self.process.kill()
        self.process.wait()


class Subscriber:
    def __init__(self, broker):
        self.messages = []
        subscribed = []
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.username_pw_set(USER, PASSWORD)
        client.tls_set(str(broker.certificate))
        client.on_message = lambda _, __, m: self.messages.append((m.topic, m.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", broker.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        broker.subscribers.append(self)
        wait_until(lambda: subscribed)

    def on(self, topic):
        return [payload for heard, payload in self.messages if heard == topic]

    def last(self, topic):
        return dict(self.messages).get(topic)
