"""The places from which kernels come."""

import os
from dataclasses import dataclass, fields
from pathlib import Path

FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Credentials:
    """Each is a file's path. One that is absent stands for the variable beside it."""

    tls_ca: FilePath | None = None  # OPKILN_TLS_CA. It or a certificate turns TLS on.
    tls_cert: FilePath | None = None  # OPKILN_TLS_CERT
    tls_key: FilePath | None = None  # OPKILN_TLS_KEY
    token_file: FilePath | None = None  # OPKILN_TOKEN_FILE

    def with_environment(self) -> "Credentials":
        names = (field.name for field in fields(self))
        return Credentials(
            *(path_setting(getattr(self, name), f"OPKILN_{name.upper()}") for name in names)
        )


@dataclass(frozen=True)
class SharedServer:
    address: str
    credentials: Credentials

    def __str__(self) -> str:
        return self.address


@dataclass(frozen=True)
class PerUserServer:
    home: Path
    program: str | None

    def __str__(self) -> str:
        return f"the per-user server (see {self.home / 'server.log'})"


Server = SharedServer | PerUserServer
Origin = Server | Path  # A path is a bundle's.


def path_setting(given: FilePath | None, variable: str) -> Path | None:
    """Absolute, since the job may change its working directory."""
    path = given or os.environ.get(variable, "").strip()
    return Path(path).absolute() if path else None
