import json
import random
import signal
from subprocess import PIPE

import pytest

import paystreak as ps
from tests.feeds import from_file, lines_of, piped, sales, start, text_of, told

EACH = {"window": 5, "every": 1, "top": 2}
BAD = [b"{oops", b'{"items": {"a": "x"}}', b"[1]", b"\xff", b'{"items": {"a": 1}, "time": "no"}']


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_lines_are_answered_as_they_arrive_and_a_signal_saves(tmp_path, number):
    state = tmp_path / "state"
    flags = "--window", 9, "--every", 1, "--top", 1, "--format", "jsonl", "--checkpoint", state
    with start("watch", "-", *flags, "--checkpoint-every", "1h", stdin=PIPE, stdout=PIPE) as watch:
        for count in (1, 2, 3):
            watch.stdin.write(b'{"items": {"tea": 2.5}}\n')
            watch.stdin.flush()
            assert json.loads(watch.stdout.readline())["itemsets"][0]["utility"] == 2.5 * count
        assert not state.exists()
        watch.send_signal(number)
        assert watch.wait(120) == 130
    assert len(ps.Miner.load(state)) == 3


def test_a_bad_message_stops_the_run_with_its_line_and_can_then_be_skipped(tmp_path, caplog):
    for seed, bad in enumerate(BAD):
        rng, state = random.Random(seed), tmp_path / f"state{seed}"
        messages = sales(rng, 12)
        spoilt = [*messages[:7], b"", bad, *messages[7:]]
        with pytest.raises(ps.InputError, match=r"standard input, line 9: .* `skip_invalid`"):
            piped(spoilt, rng, checkpoint=state, **EACH)
        caplog.clear()
        after = piped(spoilt, rng, checkpoint=state, skip_invalid=True, **EACH)
        assert after == from_file(messages, **EACH)[7:]
        assert "Skipped standard input, line 9: " in caplog.text
        assert "1 invalid message skipped" in caplog.text


def test_a_message_past_a_limit_and_a_bad_first_line_can_be_skipped():
    messages = sales(random.Random(0), 6)
    giant = {"items": {str(item): 1 for item in range(20_001)}}
    spoilt = [b"hello", *messages[:3], giant, *messages[3:]]
    assert piped(spoilt, skip_invalid=True, **EACH) == from_file(messages, **EACH)
    with pytest.raises(ps.InputError, match="line 4: 20,001 distinct items"):
        piped(spoilt[1:], **EACH)


def test_spmf_lines_are_followed_too(tmp_path):
    lines = [b"@ITEM=1=tea", b"# sales", *(b"1 %d:9:4 %d:%d" % (n + 2, n, n) for n in range(9))]
    (file := tmp_path / "sales.txt").write_bytes(text_of(lines))
    for options in EACH, {"window": "3s", "every": "1s", "top": 2}:
        assert piped(lines, random.Random(0), **options) == told(ps.watch(file, **options))
    assert len(piped(lines, interrupt=True, **EACH)) == 9
    with pytest.raises(ps.InputError, match=r"line 12: '1 2:3:4': there are not as many"):
        piped([*lines, b"1 2:3:4"], **EACH)


def test_a_table_is_read_to_its_end():
    lines = lines_of(sales(random.Random(0), 40)).sample(fraction=1, shuffle=True, seed=1)
    for text in lines.write_csv(), lines.write_ndjson():
        assert piped(text.encode(), random.Random(0), **EACH) == told(ps.watch(lines, **EACH))


def test_the_last_line_needs_no_end_and_the_first_may_have_a_mark():
    messages = sales(random.Random(0), 5)
    text = b"\xef\xbb\xbf" + text_of(messages).replace(b"\n", b"\r\n").strip()
    assert piped(text, **EACH) == from_file(messages, **EACH)


def test_a_period_selects_from_a_stream():
    messages = sales(random.Random(0), 60)
    options = {"from_": "2024-03-04T12:00", "until": "2024-03-05"} | EACH
    assert piped(messages, **options) == from_file(messages, **options) != []


def test_the_status_has_rate_lag_window_late_and_skipped(caplog):
    times = ["04T10:00", "04T12:00", "04T11:00", "01T00:00"]
    messages = [{"time": f"2024-03-{time}", "items": {"a": 1}} for time in times]
    piped([*messages, b"?"], window="1d", top=1, status="1h", skip_invalid=True)
    [line] = [line for line in caplog.messages if line.startswith("Status: rate=")]
    assert line.count("/s lag=0 window=3 held=0 late=2 too_late=1 skipped=1 ")


@pytest.mark.parametrize(
    "options",
    [{"lateness": "soon"}, {"stop_at_end": True}, {"checkpoint_every": "1s"}, {"item": "sku"}],
)
def test_an_option_that_cannot_be_honoured_is_refused(options):
    with pytest.raises(ps.OptionError, match=next(iter(options))):
        piped([{"items": {"a": 1}}], **options)
