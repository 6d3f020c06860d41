"""The command: in this process, in its own, and on a terminal."""

import os
import pty
import re
import shlex
import subprocess
import sys
import termios
from contextlib import suppress
from typing import NamedTuple

from paystreak.cli.app import run

COMMAND = [sys.executable, "-m", "paystreak"]

ORDERS = """\
basket,sku,description,value,time,store
1,T,Tea,3.00,2024-03-01 09:00,north
1,C,Cake,4.50,2024-03-01 09:00,north
2,T,Tea,3.00,2024-03-02 09:00,south
3,J,[red]Jam,20.00,2024-03-03 09:00,north
"""


class Result(NamedTuple):
    status: int
    out: str
    err: str


def call(capsys, line):
    return Result(run(shlex.split(line)), *capsys.readouterr())


def start(line, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *shlex.split(line)], **pipes | options)


def finish(process, given=None):
    out, err = process.communicate(given, timeout=300)
    return Result(process.returncode, out, err)


def on_terminal(line, columns=100, interrupt=None):
    """The exit status, and all that was shown, without the codes for colours and the cursor.

    `interrupt` is a word to wait for, and the signal to send then.
    """
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, columns))
    environment = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
    process = start(line, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while more := terminal.read(1 << 16):
            shown += more
            if interrupt and interrupt[0].encode() in shown:
                process.send_signal(interrupt[1])
                interrupt = None
    return process.wait(), re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", shown.decode())
