"""The library's messages name options as keywords. The command says them as flags."""

import ast
import re
import shlex


def flag(keyword: str) -> str:
    """The command-line spelling of a keyword."""
    return "--" + keyword.rstrip("_").replace("_", "-")


_TEXT = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_SETTING = rf"([a-z_]++)(?:=(\[(?:{_TEXT}|, )*\]|{_TEXT}|[\w.-]+))?"
# Text in quotes is the user's own, so it is matched first and left alone.
_MENTION = re.compile(rf"(?<!\w)(?:{_TEXT})|`(?P<settings>(?:{_SETTING}(?:, )?)+)`")


def with_flags(message: str) -> str:
    """A message for the command line: `min_size=3` becomes --min-size 3."""

    def as_flags(mention: re.Match[str]) -> str:
        words = []
        for name, literal in re.findall(_SETTING, mention["settings"] or ""):
            if literal in ("", "True"):
                words.append(flag(name))
                continue
            value = ast.literal_eval(literal) if literal[0] in "['\"" else literal
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name), each]
        return " ".join(map(_for_the_shell, words)) or mention[0]

    return _MENTION.sub(as_flags, message)


def _for_the_shell(word: str) -> str:
    """SQL's own quotes are easier to read within double ones, where nothing else is special."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`!\\]', word) else shlex.quote(word)
