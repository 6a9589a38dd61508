"""Where a server is, and how to reach it safely."""

import math
import numbers
import os
import re
from dataclasses import dataclass
from pathlib import Path

import grpc

from gptape._errors import Error

Tls = bool | str | os.PathLike[str] | None

_LOCAL = re.compile(r"unix:|localhost:|127\.[\d.]+:|\[::1\]:")
_OPTIONS = {
    "grpc.max_receive_message_length": -1,
    "grpc.enable_retries": 0,  # gRPC's own would skip large requests.
    "grpc.use_local_subchannel_pool": 1,  # Or a new client would inherit an older one's wait to reconnect.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # So that a call ends if the server's machine has vanished.
    "grpc.keepalive_time_ms": 30_000,
    "grpc.keepalive_timeout_ms": 30_000,
    "grpc.http2.max_pings_without_data": 0,
}


@dataclass(frozen=True)
class Endpoint:
    """All that a pickled client holds, and so nothing secret."""

    address: str
    has_tls: bool = False
    authorities: bytes | None = None
    sends_token: bool = False
    patience: float = 60
    is_private: bool = False

    def is_gone(self) -> bool:
        """A private server takes its socket with it, and has no successor."""
        return self.is_private and not os.path.exists(self.address.removeprefix("unix:"))

    def open_channel(self) -> grpc.Channel:
        options = list(_OPTIONS.items())
        if _LOCAL.match(self.address):
            options.append(("grpc.enable_http_proxy", 0))  # Or local data would go to $http_proxy.
        if self.has_tls:
            return grpc.secure_channel(self.address, grpc.ssl_channel_credentials(self.authorities), options)
        return grpc.insecure_channel(self.address, options)

    def metadata(self, token: str | None) -> tuple[tuple[str, str], ...]:
        token = os.environ.get("GPTAPE_TOKEN") or None if token is None else token
        if token is None or not self.sends_token:
            return ()
        word = re.fullmatch(r"\ufeff?\s*([!-~]+)\s*", token) if isinstance(token, str) else None
        if word is None:
            raise Error("the token must be one word of printable ASCII characters")
        return (("authorization", f"Bearer {word[1]}"),)


def choose_endpoint(address: str, token: str | None, tls: Tls, insecure: bool, patience: float) -> Endpoint:
    """The arguments are those of `connect`."""
    if not isinstance(address, str) or ":" not in address or address.startswith("cuda:"):
        raise Error(f'the address must be "HOST:PORT" or "unix:PATH", not {address!r}; a device goes in device=')
    if not isinstance(insecure, bool):
        raise Error(f"insecure must be True or False, not {insecure!r}")
    if not (isinstance(patience, numbers.Real) and 0 <= patience <= math.inf):
        raise Error(f"patience must be a number of seconds, not {patience!r}")
    if tls is None:
        # The variable is usually meant for another machine, and should not lock its user out of a local server.
        tls = not insecure and (token is not None or bool(os.environ.get("GPTAPE_TOKEN") and not _LOCAL.match(address)))
    if token is not None and tls is False and not insecure:
        raise Error("without TLS, the token would travel in clear; pass insecure=True to allow that")
    authorities = None if isinstance(tls, bool) else _read_certificates(tls)
    return Endpoint(address, tls is not False, authorities, tls is not False or insecure, patience)


def _read_certificates(path: str | os.PathLike[str]) -> bytes:
    """Takes nothing else from the file, which may also hold a private key."""
    try:
        text = Path(path).read_bytes()
    except (OSError, TypeError, ValueError) as error:
        raise Error(f"tls must be True, False or a file of certificates: {error}") from None
    certificates = re.findall(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", text, re.DOTALL)
    if not certificates:
        raise Error(f"{path} holds no PEM certificate")
    return b"\n".join([*certificates, b""])
