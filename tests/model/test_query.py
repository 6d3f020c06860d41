import re

import pytest

import paystreak as ps
from paystreak.cli.respelling import with_flags
from paystreak.model.query import Query


@pytest.mark.parametrize(
    ("options", "question"),
    [
        ({}, "--top 20 --min-size 2 --max-size 3 --min-count 5"),
        ({"max_size": 1}, "--top 20 --min-size 1 --max-size 1 --min-count 5"),
        ({"min_size": 4, "min_count": 1}, "--top 20 --min-size 4 --max-size 4 --min-count 1"),
        ({"top": 3, "closed": True}, "--top 3 --closed"),
        ({"min_share": 2e-05, "include": "it's"}, '--min-share 0.00002 --include "it\'s"'),
    ],
)
def test_only_the_starter_question_is_filled_in(options, question):
    assert with_flags(str(Query(**options))) == question


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_utility": 0}, "`min_utility` must be above 0"),
        ({"min_utility": "lots"}, "`min_utility`: 'lots' is not a number"),
        ({"min_share": 2}, "`min_share` is a fraction"),
        ({"min_share": 0.1, "min_utility": 5}, "not both"),
        ({"top": 2.5}, "`top` must be a whole number"),
        ({"min_size": 3, "max_size": 2}, "`min_size=3` is above `max_size=2`"),
        ({"include": ["a"], "exclude": "a"}, "both `include` and `exclude`"),
        ({"min_utilty": 5}, "did you mean `min_utility`?"),
        ({"algorithm": "efim"}, "`algorithm` is one of"),
        ({"window": "28 dogs"}, "`window`: '28 dogs' is not a duration"),
        ({"window": 0}, "`window` must be a whole number"),
        ({"window": 10, "weights": [1, 2, 3]}, "does not cut into 3 equal panes"),
        ({"window": 10, "weights": "1,0"}, "`weights` must be above 0"),
        ({"window": 10, "weights": [1e30, 1.0]}, "`weights` are numbers up to a billion"),
        ({"window": 10, "weights": True}, "`weights`: True is not a number"),
        ({"weights": [1, 2]}, "needs a `window`"),
        ({"max_presence": 0.5}, "`max_presence` needs a window in panes"),
        ({"min_customers": 2}, "`customer`"),
        ({"from_": "2024-02-01", "until": "2024-01-01"}, "is not before"),
        ({"until": "yesterday"}, "`until`: 'yesterday' is not a time"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(ps.OptionError, match=re.escape(message)):
        ps.mine([{"a": 1}], **options)


def test_one_weight_may_be_a_bare_number():
    assert ps.mine([{"a": 1}], top=1, window=1, weights=5) == [(("a",), 5, 1)]
