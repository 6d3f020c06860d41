"""A Kafka topic as a source.

Every partition is assigned to this one consumer, at the offsets of the checkpoint. It joins no
group, so there are no rebalances, and no time limit on a search between two polls.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from paystreak.live.arrivals import PATIENCE, Arrivals, MessageParser, refusal
from paystreak.live.kafka_settings import CONNECT_SECONDS, KafkaSettings, silent_log
from paystreak.live.partitions import Partition, merge
from paystreak.model import progress
from paystreak.model.errors import InputError, OptionError
from paystreak.model.extras import needing
from paystreak.model.schedule import LiveOptions
from paystreak.model.times import NO_TIME
from paystreak.orders.envelopes import tombstone
from paystreak.stream.checkpoint import State

with needing("kafka", "Kafka"):
    from confluent_kafka import (
        OFFSET_BEGINNING,
        Consumer,
        KafkaError,
        KafkaException,
        TopicPartition,
    )

_LOOK_EVERY = 30
"""Seconds between looks for new partitions."""
_BATCH = 1 << 15
_MOST_WAITING = 1 << 18
"""Baskets that wait for a slower partition, before the faster ones are paused."""
_TRANSIENT = {
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._TIMED_OUT,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.UNKNOWN,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.FETCH_SESSION_ID_NOT_FOUND,
    KafkaError.INVALID_FETCH_SESSION_EPOCH,
    KafkaError.NOT_ENOUGH_REPLICAS,
}
"""Errors that can mend by themselves. The client reports them, waits, and fetches again."""

Sample = tuple[int, int, int]
"""A message's partition, offset and checksum, which tell a topic from a namesake."""


class Topic:
    """A `Source` that reads every partition of a topic, and merges them by time."""

    def __init__(self, address: str, parser: MessageParser, live: LiveOptions, reach: int) -> None:
        self._settings = KafkaSettings(address, live.kafka_config)
        self._parser, self._stop_at_end, self._reach = parser, live.stop_at_end, reach
        self._topic = self._settings.topic
        self.name = f"topic {self._topic}"
        self._partitions: dict[int, Partition] = {}
        self._paused: set[int] = set()
        self._ended: set[int] = set()
        """The partitions whose end has been reached at some time in this run."""
        self._troubles: dict[int, str] = {}
        """The errors heard since messages last came, by their codes."""
        self._fault: str | None = None
        """The place and cause of a bad message that may not be skipped."""
        self._checked: list[Sample] = []
        """The samples to look for at the next check."""
        self._newest: dict[int, Sample] = {}
        """A sample of the last message fetched from each partition."""

    def arrivals(self, position: State | None) -> Generator[Arrivals]:
        hooks = {"logger": silent_log(), "error_cb": self._hear}
        self._new_consumer = partial(Consumer, self._settings.for_client() | hooks)
        try:
            self._consumer = self._new_consumer()
        except (KafkaException, ValueError, TypeError) as error:
            raise OptionError(f"`kafka_config`: {self._told(error)}") from None
        try:
            yield from self._read(position or {})
        except KafkaException as error:
            raise self._failure(error) from None
        finally:
            self._consumer.close()

    def lag(self) -> int:
        return sum(
            max(0, self._consumer.get_watermark_offsets(self._at(number), cached=True)[1] - offset)
            for number, offset in self._offsets()
        )

    def _read(self, position: State) -> Iterator[Arrivals]:
        numbers = self._listed(CONNECT_SECONDS)
        self._checked = list(map(tuple, position.get("samples", ())))
        self._newest = {sample[0]: sample for sample in self._checked}
        self._assign(numbers, dict(position.get("offsets", ())))
        self._check_samples(CONNECT_SECONDS)
        looked, parts = monotonic(), self._partitions.values()
        while True:
            self._fetch()
            # A busy topic is never at its end in all partitions at once.
            is_over = self._stop_at_end and len(self._ended) == len(parts) and not self._fault
            if is_over:
                for part in parts:
                    part.idle = True
            waiting = {number: part.offsets for number, part in self._partitions.items()}
            baskets, owners = merge(self._partitions, self._reach)
            skipped = [fault for part in parts for fault in part.passed_faults()]
            position = {"offsets": self._offsets(), "samples": self._samples()}
            before = partial(self._before, position, waiting, owners)
            yield Arrivals(baskets, owners, skipped, position, before)
            if self._fault is not None:
                raise refusal(self._fault)
            if is_over:
                return
            self._pause_only(self._ahead())
            if monotonic() > looked + _LOOK_EVERY:
                self._look_for_partitions()
                looked = monotonic()

    def _before(
        self, position: State, waiting: dict[int, np.ndarray], owners: np.ndarray, index: int
    ) -> tuple[State, str]:
        """`Arrivals.before`, for baskets from these partitions, whose offsets were `waiting`."""
        offsets = dict(position["offsets"])
        for number in set(owners[index:].tolist()):
            offsets[number] = waiting[number].item(np.count_nonzero(owners[:index] == number))
        place = f"{self.name}, partition {owners[index]}, offset {offsets[owners.item(index)]}"
        return position | {"offsets": list(offsets.items())}, place

    def _samples(self) -> list[Sample]:
        return sorted({*self._checked, *self._newest.values()})

    def _check_samples(self, seconds: float) -> None:
        """Fetch again some messages that were read. Other ones in their places mean a new topic."""
        samples = set(self._checked)
        while samples:
            due = {sample[0]: sample for sample in samples}  # One of each partition at a time.
            samples -= set(due.values())
            self._refuse_other_messages(due, seconds)
        self._checked = list(self._newest.values())

    def _refuse_other_messages(self, samples: dict[Any, Sample], seconds: float) -> None:
        consumer, until = self._new_consumer(), monotonic() + seconds
        try:
            consumer.assign([self._at(number, offset) for number, offset, _ in samples.values()])
            while samples and monotonic() < until:
                if (message := consumer.poll(PATIENCE)) is None:
                    continue
                # After an error, or at another offset, the sample has gone and shows nothing.
                if (sample := samples.pop(message.partition(), None)) is not None:
                    consumer.pause([self._at(sample[0])])
                    is_in_its_place = not message.error() and message.offset() == sample[1]
                    if is_in_its_place and _sample(message) != sample:
                        raise InputError(
                            f"{self.name}, partition {sample[0]}: the message at offset"
                            f" {sample[1]} is not the one that was read there, so the topic has"
                            " been deleted and made again. Start again with a new checkpoint."
                        )
        finally:
            consumer.close()

    def _listed(self, seconds: float) -> set[int]:
        topic = self._consumer.list_topics(self._topic, timeout=seconds).topics[self._topic]
        if topic.error is not None:
            raise KafkaException(topic.error)
        return set(topic.partitions)

    def _assign(self, numbers: set[int], offsets: dict[int, int]) -> None:
        for number in offsets.keys() - numbers:
            raise InputError(f"{self.name} has no partition {number}, which the checkpoint has")
        starts = {number: offsets.get(number, OFFSET_BEGINNING) for number in sorted(numbers)}
        self._partitions |= {number: Partition(start) for number, start in starts.items()}
        self._consumer.incremental_assign([self._at(*start) for start in starts.items()])

    def _look_for_partitions(self) -> None:
        try:
            new = self._listed(1) - self._partitions.keys()
        except KafkaException as error:  # Brokers come back, and there will be another look.
            self._hear(error.args[0])
            return
        self._check_samples(1)
        if new:
            self._assign(new, {})

    def _fetch(self) -> None:
        fetched: dict[int, list[Any]] = defaultdict(list)
        ended: dict[int, int] = {}
        batch: list[Any] = self._consumer.consume(_BATCH, PATIENCE)
        for message in batch:
            if (error := message.error()) is None:
                fetched[message.partition()].append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                ended[message.partition()] = message.offset()
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise self._lost(message.partition())
            elif error.code() in _TRANSIENT or error.retriable():
                self._hear(error)
            else:
                raise KafkaException(error)
        for number, messages in fetched.items():
            self._keep(number, messages)
        for number, offset in ended.items():
            part = self._partitions[number]
            part.idle = offset >= part.fetched and (self._fault is None or number not in fetched)
            # The markers of transactions take offsets too, and an empty partition has none yet.
            if part.idle or part.fetched < 0:
                part.fetched = offset
        self._ended |= ended.keys()
        if fetched:
            self._troubles.clear()

    def _keep(self, number: int, messages: list[Any]) -> None:
        """Parse what was fetched from one partition, and queue its baskets for the merge."""
        part = self._partitions[number]
        # Should the client hand over a message again after a pause, it must not count twice.
        if messages[0].offset() < part.fetched:
            messages = [message for message in messages if message.offset() >= part.fetched]
        if not messages:
            return
        offsets = np.array([message.offset() for message in messages], np.int64)
        values = [message.value() or _stand_in(message) for message in messages]
        baskets, faults, times = self._parser.parse(values)
        self._newest[number] = _sample(messages[-1])
        part.idle, part.fetched = False, int(offsets[-1]) + 1
        for index, cause in faults:
            fault = f"{self.name}, partition {number}, offset {offsets[index]}: {cause}"
            if self._parser.skipping:
                part.faults.append((int(offsets[index]), fault))
            else:
                self._fault, part.fetched = fault, int(offsets[index])
        good = np.delete(np.arange(len(messages)), [index for index, _ in faults])[: len(baskets)]
        times = times.copy()
        untimed = np.flatnonzero((times == NO_TIME) & ~baskets.removals())
        if len(self._partitions) > 1 and len(untimed):
            stamps = [messages[index].timestamp()[1] for index in good[untimed].tolist()]
            times[untimed] = np.array(stamps) * 1000
        part.add(baskets, offsets[good], times)

    def _ahead(self) -> set[int]:
        """The partitions with so many baskets waiting for the others that they should pause."""
        most = max(_MOST_WAITING // len(self._partitions), 2)
        return {
            number
            for number, part in self._partitions.items()
            if len(part.offsets) > (most // 2 if number in self._paused else most)
        }

    def _pause_only(self, numbers: set[int]) -> None:
        """Stop fetching these partitions, and go on with the others at our own next offsets.

        The client's `pause` will not do. It counts the end of a partition as a message read, and
        so `resume` would pass over the next real one.
        """
        if stopped := numbers - self._paused:
            self._consumer.incremental_unassign(list(map(self._at, stopped)))
        if resumed := self._paused - numbers:
            self._consumer.incremental_assign(
                [self._at(number, self._partitions[number].fetched) for number in resumed]
            )
        self._paused = numbers

    def _offsets(self) -> list[tuple[int, int]]:
        places = ((number, part.position) for number, part in self._partitions.items())
        return [(number, offset) for number, offset in places if offset >= 0]

    def _at(self, number: int, offset: int = OFFSET_BEGINNING) -> Any:
        return TopicPartition(self._topic, number, offset)

    def _hear(self, error: Any) -> None:
        """The client mends most errors by itself. Each kind is told once while it lasts."""
        if error.fatal() or error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise KafkaException(error)
        if error.code() not in self._troubles:
            self._troubles[error.code()] = self._settings.redacted(error.str())
            if self._partitions:
                progress.warn(f"Kafka: {self._troubles[error.code()]}. Still trying.")

    def _told(self, error: Exception) -> str:
        return self._settings.told(error.args[0])

    def _failure(self, error: Exception) -> InputError:
        code = error.args[0].code() if isinstance(error.args[0], KafkaError) else None
        if code == KafkaError.GROUP_AUTHORIZATION_FAILED:
            return InputError(
                f"{self.name}: the broker refuses the group {self._settings.group!r}, which the"
                " client looks up though it never joins it. Allow it Describe on that group, or"
                " name another as group.id in `kafka_config`."
            )
        if not self._partitions:
            self._consumer.poll(0)  # The reason why no broker answered waits in the callbacks.
        cause = next(iter(self._troubles.values()), None)
        where = f"{self.name} at {self._settings.servers}"
        return InputError(f"{where}: {self._told(error)}" + (f" ({cause})" if cause else ""))

    def _lost(self, number: int) -> InputError:
        low, high = self._consumer.get_watermark_offsets(self._at(number), CONNECT_SECONDS)
        return InputError(
            f"{self.name}, partition {number}: offset {self._partitions[number].fetched} is next,"
            f" but the broker has only {low} to {high}. Messages were deleted unread,"
            " or this is another topic of the same name. Start again with a new checkpoint."
        )


def _stand_in(message: Any) -> bytes:
    """What to parse for a message with no value. A null value with a key is a tombstone."""
    return tombstone(message.key()) if message.value() is None and message.key() else b""


def _sample(message: Any) -> Sample:
    content = repr((message.key(), message.value(), message.timestamp()[1])).encode()
    return message.partition(), message.offset(), zlib.crc32(content)
