"""A Kafka topic as the output of a watch: a message for each report, under its key."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any

from paystreak.live.kafka_settings import CONNECT_SECONDS, KafkaSettings, silent_log
from paystreak.model.errors import InputError, OptionError
from paystreak.model.extras import needing

with needing("kafka", "Kafka"):
    from confluent_kafka import KafkaError, KafkaException, Producer

_KEY = b'{"key": '


class TopicOutput(io.RawIOBase):
    """A stream that takes JSON Lines, and sends each line as a message."""

    def __init__(self, address: str, config: Path | None) -> None:
        self._settings = settings = KafkaSettings(address, config)
        self._line = bytearray()
        self._failure: Any = None
        try:
            self._producer = Producer(settings.for_producer() | {"logger": silent_log()})
        except (KafkaException, ValueError, TypeError) as error:
            raise OptionError(f"`kafka_config`: {settings.told(error.args[0])}") from None
        try:
            topics = self._producer.list_topics(settings.topic, CONNECT_SECONDS).topics
            self._failure = topics[settings.topic].error
        except KafkaException as error:
            self._failure = error.args[0]
        if self._failure is not None and self._failure.code() == KafkaError.LEADER_NOT_AVAILABLE:
            self._failure = None  # The broker is creating the topic.
        self._raise_failure()

    def write(self, data: Any) -> int:
        *ends, rest = bytes(data).split(b"\n")
        for end in ends:
            self._send(bytes(self._line + end))
            self._line.clear()
        self._line += rest
        self._producer.poll(0)
        self._raise_failure()
        return len(data)

    def settle(self) -> None:
        """Wait until the brokers have every report so far, as a checkpoint is about to assume."""
        while self._failure is None and self._producer.flush(0.2):
            pass  # Each message ends in success or failure by its own timeout.
        self._raise_failure()

    def _send(self, line: bytes) -> None:
        key = None
        if line.startswith(_KEY):
            key = json.JSONDecoder().raw_decode(line.decode(), len(_KEY))[0].encode()
        while self._failure is None:
            try:
                # With no key the client would scatter the reports, and their order would be lost.
                place = {"partition": 0} if key is None else {"key": key}
                self._producer.produce(self._settings.topic, line, on_delivery=self._hear, **place)
                return
            except BufferError:
                self._producer.poll(0.2)
            except KafkaException as error:
                self._failure = error.args[0]

    def _hear(self, error: Any, message: Any) -> None:
        self._failure = self._failure or error

    def _raise_failure(self) -> None:
        """A failure stands for good, so that no later checkpoint can pass over what was lost."""
        if self._failure is not None:
            settings = self._settings
            is_large = self._failure.code() == KafkaError.MSG_SIZE_TOO_LARGE
            advice = ". Ask for fewer sets, or raise message.max.bytes in `kafka_config`"
            raise InputError(
                f"reports cannot be sent to topic {settings.topic} at {settings.servers}:"
                f" {settings.told(self._failure)}{advice if is_large else ''}"
            )
