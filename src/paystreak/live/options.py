"""The options of a watch that goes on: over a live source, or from one run to the next."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paystreak.errors import OptionError, flag
from paystreak.options import keywords_of, settle
from paystreak.query import Method
from paystreak.times import DAY, format_duration, parse_duration


@dataclass(frozen=True, kw_only=True)
class LiveOptions:
    """Durations are kept as the command line spells them. Python may give timedeltas."""

    checkpoint: Path | None = None
    """File to go on from, if it exists, and to keep the state in."""
    checkpoint_every: str | None = None
    """Time between checkpoints, such as 1m. By default 5s, or longer if saving is slow."""
    lateness: str | None = None
    """Hold baskets back this long, such as 5m, to put them in order of time."""
    status: str | None = None
    """Print rate, lag, window size, and late and skipped baskets this often, such as 10s."""
    kafka_config: Path | None = None
    """File of Kafka client settings, such as SASL and TLS, with one name=value a line."""
    stop_at_end: bool = False
    """Stop at the end of the Kafka topic rather than wait for more."""

    def __post_init__(self) -> None:
        for name in ("checkpoint", "kafka_config"):
            if getattr(self, name) is not None:
                settle(self, name, Path(getattr(self, name)))
        for name in ("checkpoint_every", "lateness", "status"):
            if getattr(self, name) is not None:
                settle(self, name, _duration(name, getattr(self, name)))
        if self.checkpoint_every is not None and self.checkpoint is None:
            raise OptionError("--checkpoint-every needs a --checkpoint")


def live_source(orders: Any) -> str | None:
    """The address of a Kafka topic, or "-", if that is what the orders are."""
    sources = orders if isinstance(orders, list | tuple) else [orders]
    for source in sources:
        is_topic = isinstance(source, str) and source.startswith("kafka:")
        if is_topic and len(sources) > 1:
            raise OptionError("a Kafka topic must be the only source")
        if is_topic or (len(sources) == 1 and isinstance(source, str) and source == "-"):
            return source
    return None


def goes_on(orders: Any, live: LiveOptions, method: Method) -> bool:
    """Whether a watch is live or resumable, rather than one pass over finished input."""
    source, given = live_source(orders), list(keywords_of(live))
    if source in (None, "-"):
        for name in {"kafka_config", "stop_at_end"}.intersection(given):
            raise OptionError(f"{flag(name)} is for a source such as kafka://HOST:PORT/TOPIC")
    if method.cluster is None:
        return bool(source or given)
    if given or source not in (None, "-"):
        rival = flag(given[0]) if given else "a Kafka source"
        raise OptionError(f"--cluster spreads finished input, so it cannot go with {rival}")
    return False


def _duration(name: str, value: str) -> str:
    try:
        micros = parse_duration("0s" if value in (0, "0") else value)
    except (ValueError, AttributeError):
        raise OptionError(f"{flag(name)} is a duration such as 30s or 5m, not {value!r}") from None
    if not 0 <= micros <= 36_500 * DAY or micros % 1_000_000:
        raise OptionError(f"{flag(name)} must be whole seconds, up to 100 years, not {value}")
    return format_duration(micros)
