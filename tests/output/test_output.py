import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from paystreak import OptionError
from paystreak.output.destination import output_file
from tests.output.samples import answer_of, written

ANSWER = answer_of([(["2", "4"], 30, 1)])


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.csv", "csv"), ("a.JSONL", "jsonl"), ("a.parquet", "parquet"), ("a.txt", "spmf")],
)
def test_the_ending_picks_the_format(tmp_path, name, format):
    ANSWER.write(tmp_path / name)
    assert (tmp_path / name).read_bytes() == written(ANSWER, format)
    assert len(list(tmp_path.iterdir())) == 1


def test_an_unknown_ending_needs_a_format(tmp_path):
    with pytest.raises(OptionError, match="names no format"):
        ANSWER.write(tmp_path / "a.docx")
    with pytest.raises(OptionError, match="`format` is one of"):
        ANSWER.write(tmp_path / "a.csv", "xml")
    ANSWER.write(str(tmp_path / "a.out"), "spmf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["2 4 #UTIL: 30\n"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), output_file(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    private, link = tmp_path / "private.spmf", tmp_path / "link.spmf"
    private.touch(0o600)
    link.symlink_to(private)
    ANSWER.write(link)
    assert link.is_symlink()
    assert private.read_text() == "2 4 #UTIL: 30\n"
    assert private.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("format", ["spmf", "parquet"])
def test_a_pipe_is_written_in_place(tmp_path, format):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_bytes)
        ANSWER.write(pipe, format)
    assert received.result() == written(ANSWER, format)
    assert pipe.is_fifo()
