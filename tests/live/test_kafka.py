import random
import re
import socket
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.live.kafka_settings import KafkaSettings
from paystreak.live.partitions import Partition, merge
from tests.broker import Broker
from tests.feeds import delayed, from_file, sales, told
from tests.streams import as_baskets, seeded

DAILY = {"window": "2d", "every": "12h", "top": 3}
EACH = {"window": 5, "every": 1, "top": 2}


@pytest.fixture(scope="module")
def broker():
    return Broker()


def read(topic, **options):
    return told(ps.watch(topic, stop_at_end=True, **options))


def failure_of(attempt, cause, monkeypatch):
    """What a failed connection says. The wait is cut short unless `cause` takes longer to show."""
    for seconds in (0.5, 3, 20):
        monkeypatch.setattr("paystreak.live.kafka.CONNECT_SECONDS", seconds)
        if cause in (said := attempt()):
            break
    return said


def by_store(message):
    return "xyz".index(message["store"])


def test_one_partition_answers_as_the_file_does_and_goes_on_from_its_offset(broker, tmp_path):
    messages, state = sales(random.Random(0), 60), tmp_path / "state"
    topic = broker.topic(messages[:25])
    first = read(topic, checkpoint=state, **EACH)
    assert read(topic, checkpoint=state) == []
    broker.send(topic, messages[25:])
    assert first + read(topic, checkpoint=state) == from_file(messages, **EACH)


@pytest.mark.parametrize("most_waiting", [40, 10**6])
def test_partitions_are_merged_by_time(broker, tmp_path, monkeypatch, most_waiting):
    monkeypatch.setattr("paystreak.live.kafka._MOST_WAITING", most_waiting)
    monkeypatch.setattr("paystreak.live.kafka._BATCH", 50)
    rng = random.Random(1)
    messages = sales(rng, 300, stores="xyz")
    absurd = {"time": "2099-01-01", "store": "y", "items": {"a": 1}}
    arriving = delayed(rng, messages, minutes=120)
    topic = broker.topic([*arriving[:40], absurd, *arriving[40:]], by_store)
    assert read(topic, lateness="2h", **DAILY) == from_file(messages, **DAILY)


def test_a_partition_that_is_paused_at_its_end_misses_no_message(broker, monkeypatch):
    messages, paused = sales(random.Random(2), 5), []
    topic = broker.topic(messages[:2])

    def pause_once(source):
        if paused or 0 not in source._ended:
            return set()
        paused.append(True)
        broker.send(topic, messages[2:])
        return {0}

    monkeypatch.setattr("paystreak.live.kafka.Topic._ahead", pause_once)
    with closing(ps.watch(topic, **EACH)) as reports:
        assert told(islice(reports, 4)) == from_file(messages, **EACH)[:4]


def test_the_merged_order_does_not_depend_on_how_partitions_are_fetched():
    for rng in seeded(40):
        logs = [[rng.choice([t, t, t - 3, 999]) for t in range(rng.randrange(15))] for _ in "abc"]

        def merged(most, logs=logs, rng=rng):
            parts, order = {number: Partition(0) for number in range(3)}, []
            while not all(part.idle for part in parts.values()):
                part = parts[number := rng.randrange(3)]
                times = logs[number][part.fetched :][: rng.randint(1, most)]
                offsets = np.arange(len(times)) + part.fetched
                baskets = as_baskets([{"a": 100 * number + offset} for offset in offsets])
                part.add(baskets, offsets, np.array(times, np.int64))
                part.fetched, part.idle = part.fetched + len(times), not times
                order += merge(parts, reach=50)[0].values.tolist()
            return order

        assert merged(2) == merged(99)
        assert len(merged(3)) == sum(map(len, logs))


def test_idle_partitions_do_not_stall_the_rest(broker):
    messages = sales(random.Random(2), 12, stores="xyz")
    topic = broker.topic(messages[:1], by_store)
    reports = ps.watch(topic, **EACH)
    for number, expected in enumerate(from_file(messages, **EACH)[:4], 1):
        assert told([next(reports)]) == [expected]
        broker.send(topic, [messages[number]], by_store)
    reports.close()


def test_a_bad_message_is_named_by_partition_and_offset(broker, tmp_path, caplog):
    messages, state = sales(random.Random(3), 9), tmp_path / "state"
    topic = broker.topic([*messages[:4], b"{", b"", *messages[4:]], lambda message: 2)
    for _ in range(2):
        with pytest.raises(ps.InputError, match="partition 2, offset 4: it is not JSON"):
            read(topic, checkpoint=state, **EACH)
    done = ps.Miner.load(state)._stream.log.end if state.exists() else 0
    assert (
        read(topic, checkpoint=state, skip_invalid=True, **EACH)
        == from_file(messages, **EACH)[done:]
    )
    assert "2 invalid messages skipped" in caplog.text


def test_messages_lost_to_retention_are_an_error(broker, tmp_path):
    topic, state = broker.topic([{"items": {"a": 1}}]), tmp_path / "state"
    read(topic, checkpoint=state, **EACH)
    for _ in range(12):
        broker.send(topic, [{"items": {"a": 1}, "padding": "x" * 800_000}])
    with pytest.raises(ps.InputError, match=r"partition 0: offset 1 is next, .* deleted unread"):
        read(topic, checkpoint=state)


def test_settings_reach_the_client_and_secrets_reach_nothing_else(
    broker, tmp_path, capfd, monkeypatch
):
    topic = broker.topic([{"items": {"a": 1}}])
    file, state = tmp_path / "client.properties", tmp_path / "state"
    secret = "# ours\nsasl.username=shop\nsasl.password = hunter2\n"
    outcomes = {
        "debug=all": (0, "Question"),
        "hunter2": (2, "line 4: not a setting"),
        "security.protocol=hunter2": (2, "security.protocol"),
        "no.such=1": (2, "no.such"),
        "auto.offset.reset=latest": (2, "needs auto.offset.reset=error"),
    }

    def said_with(setting, status):
        file.write_text(secret + setting)
        flags = ["--kafka-config", str(file), "--checkpoint", str(state), "--stop-at-end"]
        assert run(["watch", topic, *flags]) == status
        said = "".join(capfd.readouterr())
        assert "hunter2" not in said
        return said

    for setting, (status, message) in outcomes.items():
        assert message in said_with(setting, status)
    login = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN"
    assert "SASL" in failure_of(lambda: said_with(login, 2), "SASL", monkeypatch)
    assert b"hunter2" not in state.read_bytes()
    assert run(["watch", topic.replace("//", "//shop:hunter2@")]) == 2
    assert "hunter2" not in "".join(capfd.readouterr())


def test_a_broker_that_does_not_answer_is_an_error(monkeypatch):
    pytest.importorskip("confluent_kafka")

    def attempt():
        with socket.socket() as deaf, pytest.raises(ps.InputError) as failure:
            deaf.bind(("127.0.0.1", 0))
            read(f"kafka://127.0.0.1:{deaf.getsockname()[1]}/sales")
        return str(failure.value)

    assert re.search(r"sales at 127.*refused", failure_of(attempt, "refused", monkeypatch))


def test_a_partition_that_appears_later_is_read_from_its_start(broker, monkeypatch):
    from paystreak.live.kafka import Topic

    topic = broker.topic(
        [{"items": {"a": 1}}, {"items": {"b": 2}}], lambda m: 3 * ("b" in m["items"])
    )
    listed, hidden = Topic._listed, {3}
    monkeypatch.setattr(Topic, "_listed", lambda *arguments: listed(*arguments) - hidden)
    monkeypatch.setattr("paystreak.live.kafka._LOOK_EVERY", 0)
    reports = ps.watch(topic, **EACH)
    assert len(next(reports).itemsets) == 1
    hidden.clear()
    assert len(next(reports).itemsets) == 2
    reports.close()


def test_an_outage_is_told_and_waited_out(tmp_path, monkeypatch):
    own, state, said = Broker(), tmp_path / "state", []

    def hear(message):
        said.append(message)
        if message.startswith("Status") and any("Still trying" in line for line in said):
            raise KeyboardInterrupt

    monkeypatch.setattr("paystreak.model.progress.warn", hear)
    topic = own.topic([{"items": {"a": 1}}])
    reports = ps.watch(topic, checkpoint=state, checkpoint_every="0s", status="0s", **EACH)
    next(reports)
    del own
    with pytest.raises(KeyboardInterrupt):
        next(reports)
    assert len(ps.Miner.load(state)) == 1


def test_tombstones_and_order_lines(broker):
    lines = [
        {"order_id": order, "item": item, "value": 2} for order, item in ("1a", "2a", "1b", "1b")
    ]
    topic = broker.topic(lines)
    broker.bury(topic, "2")
    assert read(topic, **EACH)[-1][3:6] == (1, False, [(("a", "b"), 4, 1), (("a",), 2, 1)])


def test_a_topic_that_was_made_again_is_noticed(tmp_path):
    messages, state = sales(random.Random(0), 13), tmp_path / "state"
    first, second = Broker(), Broker()  # Each calls its first topic by the same name.
    read(first.topic(messages[:5]), checkpoint=state, **EACH)
    with pytest.raises(ps.InputError, match="deleted and made again"):
        read(second.topic(messages[5:]), checkpoint=state)


def test_a_message_that_stops_the_run_is_the_next_one_read(broker, tmp_path):
    messages = sales(random.Random(4), 30, stores="xyz")
    again = messages[20] | {
        "items": {"z": 1},
        "id": "r19",
        "time": messages[19]["time"],
        "store": messages[19]["store"],
    }
    messages[19]["items"]["a"] = 1
    topic = broker.topic([*messages[:20], again, *messages[20:]], by_store)
    state = tmp_path / "state"
    with pytest.raises(ps.OptionError, match=r"partition \d, offset \d+: order 'r19'"):
        read(topic, checkpoint=state, window="all", top=3)
    assert read(topic, checkpoint=state, repeats="new")[-1][3] == 31


@pytest.mark.parametrize("code", ["REQUEST_TIMED_OUT", "GROUP_AUTHORIZATION_FAILED"])
def test_errors_on_a_fetch(broker, monkeypatch, caplog, code):
    from paystreak.live import kafka

    error = kafka.KafkaError(getattr(kafka.KafkaError, code))
    faults = [[SimpleNamespace(error=lambda: error)]]

    class Faulty(kafka.Consumer):
        def consume(self, *arguments):
            return faults.pop() if faults else super().consume(*arguments)

    monkeypatch.setattr(kafka, "Consumer", Faulty)
    topic = broker.topic([{"items": {"a": 1}}])
    if code == "REQUEST_TIMED_OUT":
        assert len(read(topic, **EACH)) == 1
        assert "Still trying" in caplog.text
    else:
        with pytest.raises(ps.InputError, match=r"group 'paystreak'.* group\.id"):
            read(topic, **EACH)


def test_no_stretch_of_a_secret_is_shown(tmp_path):
    (file := tmp_path / "client.properties").write_text(
        "sasl.oauthbearer.config=principal=me pin=4711 hunter2hunter3"
    )
    settings = KafkaSettings("kafka://localhost:1/sales", file)
    for said in ("Unrecognized config beginning at: pin=47", "bad: nter2hunt", "pin 4711 is wrong"):
        assert not re.search("47|nter|hunt", settings.redacted(said))
        assert said[:3] in settings.redacted(said)
