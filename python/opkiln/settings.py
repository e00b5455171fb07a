"""Where a client looks for kernels, from its arguments and the environment."""

import math
import os
import sys
from dataclasses import dataclass, fields
from pathlib import Path

FilePath = str | os.PathLike[str]

DEFAULT_RETRY = 30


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
class Settings:
    """The C++ client's options, with nothing left for it to take from the environment."""

    address: str  # Empty for the per-user server.
    home: Path
    credentials: Credentials
    bundle: Path | None
    local_cache_mib: float
    job: str  # Empty if no summaries are sent.

    @property
    def server_name(self) -> str:
        return self.address or f"the per-user server (see {self.home / 'server.log'})"


def home_path() -> Path:
    """The per-user folder, on node-local disk."""
    return Path(os.environ.get("OPKILN_HOME") or f"/var/tmp/opkiln-{os.geteuid()}").absolute()


def job_name() -> str:
    """As `opkiln jobs` shows it."""
    given = (os.environ.get(name, "").strip() for name in ("OPKILN_JOB", "SLURM_JOB_NAME"))
    script = Path(sys.argv[0] if sys.argv else "")
    # `python -m package` runs its __main__.py, and `python -c` has no script.
    own = script.parent.name if script.name == "__main__.py" else script.name
    return next(filter(None, given), own if own and not own.startswith("-") else "python")


def path_setting(given: FilePath | None, variable: str) -> Path | None:
    """Absolute, since the job may change its working directory."""
    path = given or os.environ.get(variable, "").strip()
    return Path(path).absolute() if path else None


def number_setting(given: float | None, variable: str, default: float) -> float:
    """The argument if there is one, or else the environment's value, or else the default."""
    text = (os.environ.get(variable) or default) if given is None else given
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e6:
        raise ValueError(f"{variable} must be a number from 0 to 1000000, not {text!r}")
    return number


def flag_setting(given: object, variable: str, default: bool = False) -> bool:
    text = str(os.environ.get(variable, "") if given is None else given).strip().lower()
    if text not in ("1", "true", "0", "false", ""):
        raise ValueError(f"{variable} must be 1 or 0, not {text!r}")
    return text in ("1", "true") if text else default
