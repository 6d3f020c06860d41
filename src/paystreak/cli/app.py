"""The list of commands, and what becomes of every way in which one can end."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter, UnknownOptionError

from paystreak.cli import notices
from paystreak.cli.flags import HelpColumns
from paystreak.keywords import unknown_option
from paystreak.model.errors import LimitError, OptionError, PaystreakError, without_passwords

_COMMANDS = {
    "demo": "See it work on a generated shop.",
    "bundles": "Find the sets that really sell together, beyond chance.",
    "rules": "Show those sets as rules: given these, then that.",
    "suggest": "Say what to offer with a basket.",
    "compare": "Say what changed between two periods or groups, and whether it is real.",
    "losses": "Set loss-making items beside what the rest of their baskets earn.",
    "explain": "Show what lies behind one set.",
    "report": "Make one HTML page for a shop's owner.",
    "mine": "Find the sets of items that earn the most.",
    "watch": "Follow those sets as a window slides over the orders.",
    "generate": "Make synthetic baskets with quantities and profits.",
    "compile": "Compile all machine code now, as when building an image.",
}
_ABOUT = """\
Which sets of products earn the most, exactly and as sales arrive.

$ paystreak bundles orders.csv
$ paystreak mine orders.csv --top 20 --min-size 2 --max-size 3 --min-count 5
$ paystreak watch orders.csv --window 28d --every 1d --changes"""


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status. Only Ctrl-C passes through."""
    try:
        with notices.showing_progress():
            _app(arguments[0] if arguments else None)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has all that it wants.
        _drop_output()
    except UnknownOptionError as error:
        flags = (name for each in error.argument_collection for name in each.names)
        typed = error.token.keyword or error.token.value
        return _fail(str(unknown_option(_keyword(typed), map(_keyword, flags))))
    except CycloptsError as error:
        return _fail(without_passwords(str(error)))
    except OptionError as error:
        notices.error(str(error))
        notices.offer(arguments, error.choices)
        return error.status
    except PaystreakError as error:
        return _fail(str(error), error.status)
    except MemoryError:
        advice = "try a smaller window or a narrower question"
        return _fail(f"out of memory: {advice}", LimitError.status)
    except OSError as error:
        _drop_output()
        cause = error.strerror or str(error)
        return _fail(f"{error.filename}: {cause}" if error.filename else cause)
    return 0


def _app(chosen: str | None) -> App:
    """Commands are imported only when run. The `chosen` one's help is its whole docstring."""
    app = App(
        name="paystreak",
        help=_ABOUT,
        help_format="plaintext",
        help_formatter=HelpColumns(),
        version=_version,
        default_parameter=Parameter(negative="", json_dict=False, json_list=False),
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(
            f"paystreak.cli.commands:{name}",
            name=name,
            help=None if name == chosen else summary,
            sort_key=place,
            validator=_spare_the_input,
        )
    app.register_install_completion_command(help="Have your shell complete commands and options.")
    return app


def _spare_the_input(output: Path | str | None = None, **given: Any) -> None:
    """Results never take the place of what they were made from."""
    if output is None or not Path(output).is_file():
        return
    tables = filter(None, map(given.get, ["profits", "products", "orders", "taxonomy"]))
    for source in (*given.get("files", ()), *given.get("sources", ()), *tables):
        if Path(source).is_file() and Path(source).samefile(output):
            raise OptionError(f"--output {output} is also an input: choose another name")


def _keyword(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0].replace("-", "_")


def _version() -> str:
    from importlib.metadata import version

    return version("paystreak")


def _fail(message: str, status: int = PaystreakError.status) -> int:
    notices.error(message)
    return status


def _drop_output() -> None:
    """Python flushes standard output at exit, and would complain again if that cannot be done."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
