"""False positives of the analyses, and what sequential looks save. Seeded: `python benchmarks/simulation.py [RUNS]`."""

import sys
from collections import Counter
from random import Random

from heeded.stats.comparison import compare, wilson
from heeded.stats.exact import Count, fisher, follow, stratified

SEED, ALPHA, POWER, LOOKS, FUTILITY = 7, 0.05, 0.8, 5, 0.1
MIXED = (0.2, 0.4, 0.5, 0.7, 0.9)


def draw(random, rates, repeats):
    """A table for each task. `rates` has the true rates of both arms in each."""
    return [
        tuple(Count(sum(random.random() < rate for _ in range(repeats)), repeats) for rate in pair) for pair in rates
    ]


def default_p(tables):
    return fisher(*tables[0]) if len(tables) == 1 else stratified(tables)


def fixed(rates, repeats, runs):
    """The share of runs that find a difference."""
    random = Random(SEED)
    return sum(default_p(draw(random, rates, repeats)) <= ALPHA for _ in range(runs)) / runs


def sequential(rates, repeats, runs, futility=FUTILITY):
    """The share of runs that find a difference, and the mean trials an arm."""
    random, found, used = Random(SEED), 0, 0
    looks = [round(repeats * look / LOOKS) for look in range(LOOKS + 1)]
    for _ in range(runs):
        stages = [draw(random, rates, looks[stage + 1] - looks[stage]) for stage in range(LOOKS)]
        course = follow(stages, [look / repeats for look in looks[1:]], ALPHA, futility)
        found += course.ending in ("higher", "lower")
        used += looks[course.looks] * len(rates)
    return found / runs, used / runs


def varying(tasks, repeats, effect, runs):
    """Each run meets new tasks. The shares of runs that make each kind of claim, by its direction."""
    random, claims = Random(SEED), Counter()
    for _ in range(runs):
        effects = [max(-1, min(1, effect(random))) for _ in range(tasks)]
        tables = draw(random, [(0.5 - each / 2, 0.5 + each / 2) for each in effects], repeats)
        result = compare(dict(enumerate(tables)), ALPHA)
        general = result.general
        claims["these tasks"] += result.p <= ALPHA
        claims["disagree"] += result.tasks_disagree
        claims["mean"] += general.shown == "mean"
        if general.shown == "more_tasks":
            claims["wins more" if general.wins > general.losses else "loses more"] += 1
    return {name: claims[name] / runs for name in ("mean", "wins more", "loses more", "these tasks", "disagree")}


def none(random):
    return 0


def bell(random):
    return random.gauss(0, 0.3)


def one_in_five(random):
    """Most tasks gain a little, and one in five loses much. The mean is zero."""
    return -0.4 if random.random() < 0.2 else 0.1


def one_in_ten(random):
    return -0.9 if random.random() < 0.1 else 0.1


def few_gain_much(random):
    """The mean is positive, and most tasks lose too little for their repeats to show."""
    return 0.5 if random.random() < 0.4 else -0.02


def all_gain(random):
    return random.gauss(0.4, 0.15)


def saving(rates, start, runs):
    """Size the fixed design for 80% power, then the sequential one for at least the power that the fixed one has."""
    repeats = start
    while (reached := fixed(rates, repeats, runs)) < POWER:
        repeats += 1
    cap = repeats
    while (found := sequential(rates, cap, runs))[0] < reached:
        cap += 1 + cap // 60
    idle = sequential([(first, first) for first, _ in rates], cap, runs)[1]
    return repeats * len(rates), reached, cap * len(rates), *found, idle


def share(rate, runs):
    low, high = wilson(rate * runs, runs)
    return f"{rate:.1%} ({low:.1%} to {high:.1%})"


def main(runs):
    print(f"Seed {SEED}, {runs} runs each, alpha {ALPHA}, {LOOKS} looks, futility {FUTILITY}\n\nFalse positives")
    for name, levels, repeats in [("1 task", (0.5,), 30), ("1 task", (0.8,), 130), ("5 tasks", MIXED, 25)]:
        rates = [(level, level) for level in levels]
        print(f"  {name} x {repeats}: default {share(fixed(rates, repeats, runs), runs)}", end="; ")
        print(f"sequential {share(sequential(rates, repeats, runs, None)[0], runs)}", end="; ")
        print(f"with futility {share(sequential(rates, repeats, runs)[0], runs)}")
    print("\nClaims about tasks in general")
    for effect, tasks, repeats in [
        (none, 10, 12),
        (bell, 10, 12),
        (bell, 30, 5),
        (one_in_five, 10, 50),
        (one_in_ten, 10, 50),
        (one_in_ten, 30, 50),
        (few_gain_much, 10, 50),
        (all_gain, 10, 12),
        (all_gain, 20, 5),
    ]:
        shares = ", ".join(f"{name} {rate:.1%}" for name, rate in varying(tasks, repeats, effect, runs // 5).items())
        print(f"  {effect.__name__}, {tasks} tasks x {repeats}: {shares}", flush=True)
    print("\nTrials an arm")
    for name, rates, start in [
        ("0.80 v 0.933", [(0.8, 14 / 15)], 105),
        ("0.4 v 0.8", [(0.4, 0.8)], 22),
        ("0.5 v 0.7", [(0.5, 0.7)], 96),
        ("5 tasks, +20 points", [(level, level + 0.2) for level in (0.2, 0.3, 0.4, 0.5, 0.7)], 16),
    ]:
        n, reached, cap, found, used, idle = saving(rates, start, runs)
        print(
            f"  {name}: fixed {n} (power {reached:.3f}); sequential {used:.1f} (cap {cap}, power {found:.3f})", end=""
        )
        print(f"; saves {1 - used / n:.1%}; with no effect {idle:.1f}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
