"""What the demo finds in its shop: four questions, each with the command that asks it."""

import shlex
import sys
from pathlib import Path
from typing import Any

from rich.console import Console

from paystreak.api import bundles, losses, mine
from paystreak.cli.notices import SURPLUS_IN_WORDS
from paystreak.cli.respelling import with_flags
from paystreak.keywords import Options
from paystreak.live.watch import Watch
from paystreak.model.baskets import Baskets
from paystreak.model.errors import spelt
from paystreak.output.writers import writer_for


def tell_story(shop: Baskets, saved: Path | None) -> None:
    # All is worked out first, so that a first run does its compiling before the story starts.
    leaders: dict[str, Any] = {"top": 5}
    weekly: dict[str, Any] = {"window": "7d", "every": "7d", "min_utility": 450, "min_size": 3}
    rare: dict[str, Any] = {"top": 3, "min_size": 2, "min_count": 5, "max_support": 0.005}
    best, rarest = bundles(shop, **leaders), mine(shop, **rare)
    weeks = list(Watch(shop, Options.of(weekly)).reports())
    loser = losses(shop)[0]

    page = _Narrator(str(saved or "shop.csv"))
    first, last = shop.time(0), shop.time(len(shop) - 1)
    page.say(
        f"A generated grocer: {len(shop):,} baskets from {first:%Y-%m-%d} to {last:%Y-%m-%d}."
        " Its lines are valued at profit."
    )
    with writer_for("table", sys.stdout.buffer) as table:
        page.ask("Which products really sell together?", "bundles", leaders)
        table.write(best.blocks())
        print(f"\n{SURPLUS_IN_WORDS}")
        page.ask("What changes from week to week?", "watch", weekly | {"changes": True})
        page.say("A barbecue promotion lifts its sets over the threshold, and then ends.")
        for reports in weeks:
            table.write(reports.blocks(changes=True))
        page.ask("Does the loss leader pay its way?", "losses", {})
        partners = " and ".join(partner.item for partner in loser.partners[:2])
        page.say(
            f"{loser.item} loses {-loser.loss:,} in {loser.count:,} baskets. The rest of those"
            f" baskets earns {loser.rest:,}, led by {partners}, for a net of {loser.net:,}."
            " That is co-purchase, not proof of cause."
        )
        page.ask("What is rare, but rich?", "mine", rare)
        table.write(rarest.blocks())
    if saved is None:
        page.say("\nTo run these commands yourself: paystreak demo --output shop.csv")


class _Narrator:
    def __init__(self, file: str) -> None:
        self._console, self._file = Console(highlight=False, markup=False, emoji=False), file

    def say(self, words: str) -> None:
        self._console.print(words, width=min(self._console.width, 100))

    def ask(self, question: str, command: str, options: dict[str, Any]) -> None:
        flags = f" {with_flags(spelt(options))}" if options else ""
        self._console.print(f"\n{question}", style="bold yellow")
        self._console.print(
            f"$ paystreak {command} {shlex.quote(self._file)}{flags}", style="dim", soft_wrap=True
        )
