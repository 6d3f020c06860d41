"""What Paystreak raises. Each message names the cause and can be shown to a user as it is."""


class PaystreakError(Exception):
    """The base of all our errors. `status` is the command's exit status."""

    status = 2


class OptionError(PaystreakError, ValueError):
    """An option is missing, out of range or at odds with another."""


class InputError(PaystreakError, ValueError):
    """The data cannot be read as baskets."""


class LimitError(PaystreakError):
    """A limit was reached. Limits raise; they never shorten an answer."""

    status = 3


def flag(keyword: str) -> str:
    """The command-line spelling of a Python keyword, which is how messages name options."""
    return "--" + keyword.replace("_", "-")
