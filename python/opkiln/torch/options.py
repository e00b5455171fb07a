"""The `options` of torch.compile, and the environment variables behind them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opkiln.client import Client
from opkiln.settings import number_setting

_NAMES = ("server", "timeout", "retry", "record", "strict", "eager_random", "report")
_DEFAULT_RETRY = 30


@dataclass(frozen=True)
class Options:
    client: Client
    retry_seconds: float
    strict: bool
    eager_random: bool
    prints_report: bool

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Options":
        if unknown := sorted(given.keys() - _NAMES):
            raise ValueError(f"opkiln has no option {unknown[0]!r}; it has {', '.join(_NAMES)}")
        return Options(
            Client(given.get("server"), timeout=given.get("timeout"), record=given.get("record")),
            retry_seconds=number_setting(given.get("retry"), "OPKILN_RETRY", _DEFAULT_RETRY),
            strict=_flag(given.get("strict"), "OPKILN_STRICT"),
            eager_random=_flag(given.get("eager_random"), "OPKILN_EAGER_RANDOM"),
            prints_report=_flag(given.get("report"), "OPKILN_REPORT"),
        )


def _flag(given: object, variable: str) -> bool:
    text = str(os.environ.get(variable, "") if given is None else given).strip().lower()
    if text not in ("1", "true", "0", "false", ""):
        raise ValueError(f"{variable} must be 1 or 0, not {text!r}")
    return text in ("1", "true")
