import json
import random
from collections import defaultdict

import pytest

from paystreak.cli.app import run
from tests.broker import Broker
from tests.feeds import encoded, sales

QUESTION = ["--window", "5", "--every", "2", "--top", "2", "--by", "store"]


@pytest.fixture(scope="module")
def broker():
    return Broker()


@pytest.fixture
def orders(tmp_path):
    messages = sales(random.Random(0), 60, stores="xyz")
    (tmp_path / "orders.jsonl").write_bytes(b"\n".join(map(encoded, messages)))
    return str(tmp_path / "orders.jsonl")


def by_key(pairs):
    reports = defaultdict(list)
    for key, line in pairs:
        reports[key].append(json.loads(line))
    return reports


@pytest.mark.parametrize("style", [[], ["--changes"]])
def test_each_report_is_a_message_under_its_key(broker, orders, capsys, style):
    topic = broker.topic([])
    assert run(["watch", orders, *QUESTION, *style, "--output", topic]) == 0
    assert run(["watch", orders, *QUESTION, *style, "--format", "jsonl"]) == 0
    lines = capsys.readouterr().out.splitlines()
    expected = by_key((json.loads(line)["key"].encode(), line) for line in lines)
    assert by_key(broker.received(topic)) == expected and len(expected) == 3


def test_a_report_that_was_not_delivered_is_sent_by_the_next_run(broker, orders, tmp_path, capsys):
    from paystreak.live.publishing import TopicOutput

    topic, whole = broker.topic([]), broker.topic([])
    command = ["watch", orders, *QUESTION, "--checkpoint", str(tmp_path / "state")]
    kafka = pytest.importorskip("confluent_kafka")
    timeout, hear = kafka.KafkaError(kafka.KafkaError._MSG_TIMED_OUT), TopicOutput._hear
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TopicOutput, "_hear", lambda self, _, message: hear(self, timeout, message))
        assert run([*command, "--output", broker.topic([])]) == 2
    assert "reports cannot be sent" in capsys.readouterr().err
    for _ in range(2):
        assert run([*command, "--output", topic]) == 0
    assert run(["watch", orders, *QUESTION, "--output", whole]) == 0
    assert by_key(broker.received(topic)) == by_key(broker.received(whole)) != {}


def test_a_topic_is_only_for_a_watch_s_json(broker, orders, capsys):
    topic = broker.topic([])
    assert run(["mine", orders, "--output", topic]) == 2
    assert run(["watch", orders, *QUESTION, "--output", topic, "--format", "csv"]) == 2
    assert run(["watch", topic, *QUESTION, "--output", topic]) == 2
    assert broker.received(topic) == [] and "also the source" in capsys.readouterr().err
