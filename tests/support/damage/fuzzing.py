"""The fuzzer's cases. Each is named by its specimen and its round, which are all that decide its damage."""

import functools
import random
import shutil

from support.damage import specimens
from support.damage.mutations import mutated


def save_damaged(specimen, folder, number):
    """Save a specimen with the damage of this round. Round 0 has none."""
    shutil.rmtree(folder, ignore_errors=True)
    generator = random.Random(f"{specimen.name} {number}")
    return specimen.save(
        folder, mutated(specimen.content, generator, specimen.structured) if number else None
    )


def cases(folder, rounds, *groups):
    def prepare(specimen, number):
        return functools.partial(specimen.read, save_damaged(specimen, folder / "case", number))

    for specimen in (specimen for group in groups for specimen in getattr(specimens, group)()):
        for number in range(int(rounds) + 1):
            yield f"{specimen.name} {number}", functools.partial(prepare, specimen, number)
