"""The mock broker inside librdkafka, which speaks Kafka's protocol on loopback."""

from itertools import count

import pytest

from tests.feeds import encoded


class Broker:
    """Its topics have four partitions, of which each keeps about 5 MB."""

    def __init__(self):
        kafka = pytest.importorskip("confluent_kafka")
        self._producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self._producer.list_topics(timeout=10).brokers.values()
        self.address = f"kafka://{broker.host}:{broker.port}"
        self._numbers = count()

    def topic(self, messages, partition=lambda message: 0):
        """The address of a new topic with these messages."""
        address = f"{self.address}/sales{next(self._numbers)}"
        self.send(address, messages, partition)
        return address

    def send(self, address, messages, partition=lambda message: 0):
        for message in messages:
            topic = address.rpartition("/")[2]
            self._producer.produce(topic, encoded(message), partition=partition(message))
        assert self._producer.flush(30) == 0

    def bury(self, address, key):
        """Send a tombstone."""
        self._producer.produce(address.rpartition("/")[2], None, key, partition=0)
        assert self._producer.flush(30) == 0

    def received(self, address):
        """The key and the value of each message in a topic, partition by partition."""
        from confluent_kafka import Consumer, TopicPartition

        servers, topic = address.removeprefix("kafka://").split("/")
        self._producer.list_topics(topic, 10)  # The mock creates it if nothing has been sent.
        consumer = Consumer({"bootstrap.servers": servers, "group.id": "test", "log_level": 0})
        parts = [TopicPartition(topic, number, 0) for number in range(4)]
        count = sum(consumer.get_watermark_offsets(part, 10)[1] for part in parts)
        consumer.assign(parts)
        messages = consumer.consume(count, 30) if count else []
        consumer.close()
        return [(message.key(), message.value()) for message in messages]
