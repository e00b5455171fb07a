"""The `options` of torch.compile, and the environment variables behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from opkiln.client import Client
from opkiln.settings import DEFAULT_RETRY, flag_setting, number_setting

_NAMES = ("server", "timeout", "retry", "record", "strict", "eager_random", "report")


@dataclass(frozen=True)
class Options:
    given: dict[str, Any]  # Those that have a meaning here, for a prepared model to keep.
    client: Client
    retry_seconds: float
    strict: bool
    eager_random: bool
    prints_report: bool
    caches_traces: bool

    @staticmethod
    def of(all_given: Mapping[str, Any]) -> "Options":
        """Inductor's options are accepted too, so that a job need change only its back end."""
        given = {name: value for name, value in all_given.items() if name in _NAMES}
        inductor = _inductor_options(all_given)
        if inductor.get("fallback_random", torch._inductor.config.fallback_random):
            given.setdefault("eager_random", True)
        return Options(
            given,
            Client(given.get("server"), timeout=given.get("timeout"), record=given.get("record")),
            retry_seconds=number_setting(given.get("retry"), "OPKILN_RETRY", DEFAULT_RETRY),
            strict=flag_setting(given.get("strict"), "OPKILN_STRICT"),
            eager_random=flag_setting(given.get("eager_random"), "OPKILN_EAGER_RANDOM"),
            prints_report=flag_setting(given.get("report"), "OPKILN_REPORT"),
            caches_traces=inductor.get("fx_graph_cache", torch._inductor.config.fx_graph_cache)
            and not inductor.get("force_disable_caches"),
        )


def _inductor_options(given: Mapping[str, Any]) -> dict[str, Any]:
    others = {name.replace("-", "_"): given[name] for name in given if name not in _NAMES}
    if others and (unknown := sorted(others.keys() - torch._inductor.list_options())):
        raise ValueError(
            f"opkiln has no option {unknown[0]!r}; it has {', '.join(_NAMES)}, "
            "and accepts Inductor's"
        )
    return others
