"""The arithmetic, held to scipy, statsmodels and brute force."""

from itertools import product

import numpy
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from heeded.stats import power
from heeded.stats.across_tasks import chi_square_tail, highest_share, in_general, sign_test
from heeded.stats.agreement import agreement
from heeded.stats.comparison import compare, newcombe, reaches, wilson
from heeded.stats.exact import Count, fisher, follow, holm, stratified


def counts(most):
    return st.integers(1, most).flatmap(lambda n: st.builds(Count, st.integers(0, n), st.just(n)))


alphas = st.sampled_from([0.001, 0.01, 0.05, 0.1])


@given(counts(2000) | counts(12), counts(2000) | counts(12))
def test_fisher(first, second):
    table = [[side.passes, side.trials - side.passes] for side in (first, second)]
    assert fisher(first, second) == approx(stats.fisher_exact(table).pvalue, rel=1e-6, abs=1e-250)


@given(counts(500), counts(500), alphas)
def test_intervals(first, second, alpha):
    assert wilson(*first, 1 - alpha) == approx(proportion_confint(*first, alpha, "wilson"), abs=1e-9)
    expected = confint_proportions_2indep(*second, *first, method="newcomb", compare="diff", alpha=alpha)
    assert newcombe(first, second, 1 - alpha) == approx(expected, abs=1e-9)
    result = compare({"": (first, second)}, alpha)
    if (result.p <= alpha) != (expected[0] <= 0 <= expected[1]):
        assert result.interval == approx(expected, abs=1e-9)


@given(st.lists(st.tuples(counts(15), counts(15)), min_size=1, max_size=12), alphas)
@example([(Count(0, 4), Count(3, 4))], 0.05)
@example([(Count(0, 50), Count(6, 50)), (Count(44, 50), Count(50, 50))], 0.05)
def test_an_interval_holds_zero_exactly_if_its_test_is_not_significant(tables, alpha):
    result = compare({str(number): table for number, table in enumerate(tables)}, alpha)
    for found in filter(None, [result, result.general]):
        low, high = found.interval
        assert (low <= 0 <= high, low <= found.difference <= high) == (found.p > alpha, True)


@given(st.floats(0, 500), st.integers(1, 300))
def test_chi_square(value, freedom):
    assert chi_square_tail(value, freedom) == approx(stats.chi2.sf(value, freedom), abs=1e-9)


@given(st.lists(st.tuples(counts(15), counts(15)), min_size=1, max_size=6))
def test_stratified(tables):
    chances = numpy.ones(1)
    for a, b in tables:
        each = stats.hypergeom.pmf(range(b.trials + 1), a.trials + b.trials, a.passes + b.passes, b.trials)
        chances = numpy.convolve(chances, each)
    seen = sum(b.passes for _, b in tables)
    assert stratified(tables) == approx(min(1, 2 * min(chances[: seen + 1].sum(), chances[seen:].sum())))


@given(counts(300), alphas)
def test_sign_test_and_the_share_that_could_be_missed(count, alpha):
    expected = stats.binomtest(*count)
    assert sign_test(count.passes, count.trials - count.passes) == approx(expected.pvalue)
    assert highest_share(*count, alpha) == approx(expected.proportion_ci(1 - alpha).high, abs=1e-8)


@pytest.mark.parametrize(
    ("rare", "common", "share"), [(-0.9, 0.1, 0.1), (-1, 0.25, 0.2), (-1, 1, 0.5), (0.9, -0.1, 0.1)]
)
@pytest.mark.parametrize("tasks", [6, 10, 30, 60])
def test_a_mean_of_zero_is_rarely_rejected_however_lopsided_the_tasks(rare, common, share, tasks):
    def table(gap):
        return Count(round(100 - 100 * gap), 200), Count(round(100 + 100 * gap), 200)

    wrong = 0
    for drawn in range(tasks + 1):
        strata = [table(rare)] * drawn + [table(common)] * (tasks - drawn)
        low, high = in_general(strata, 0.0, rare * drawn + common * (tasks - drawn), 0.05).interval
        wrong += 0 if low <= 0 <= high else stats.binom.pmf(drawn, tasks, share)
    assert wrong <= 0.05


@settings(max_examples=25)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm(ps):
    assert holm(ps) == approx(multipletests(ps, method="holm")[1])


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abc"), st.sampled_from([1, 2.5, 20])), min_size=1))
def test_kappa(ratings):
    result = agreement(ratings)
    table = numpy.array([[sum(w for x, y, w in ratings if (x, y) == (a, b)) for b in "abc"] for a in "abc"], float)
    kappa = (result.weighted or result).kappa
    if len({label for rating in ratings for label in rating[:2]}) == 1:
        assert kappa is None
    else:
        with numpy.errstate(all="ignore"):
            assert kappa == approx(cohens_kappa(table, return_results=False), abs=1e-9)


@settings(max_examples=40)
@given(st.integers(0, 20), st.integers(0, 20), st.integers(1, 25), alphas)
def test_power_is_the_chance_of_every_significant_table(first, second, n, alpha):
    before, after = (stats.binom.pmf(range(n + 1), n, rate / 20) for rate in (first, second))
    cells = product(range(n + 1), repeat=2)
    expected = sum(before[a] * after[b] for a, b in cells if fisher(Count(a, n), Count(b, n)) <= alpha * (1 + 1e-9))
    assert power.power(first / 20, second / 20, n, alpha) == approx(expected, abs=1e-9)


@pytest.mark.parametrize(("n", "expected"), [(15, 0.0655), (110, 0.7997), (111, 0.8040), (112, 0.8016), (120, 0.8335)])
def test_published_power(n, expected):
    assert power.power(0.8, 14 / 15, n) == approx(expected, abs=5e-5)


@pytest.mark.parametrize(("first", "second"), [(0, 1), (0.4, 0.8), (0.5, 0.75), (0.3, 0.7), (0.9, 0.6), (0, 0.1)])
@pytest.mark.parametrize("target", [0.5, 0.8, 0.9])
def test_trials_needed_is_the_first_n_that_is_enough(first, second, target):
    expected = next(n for n in range(1, 200) if power.power(first, second, n) >= target)
    assert power.trials_needed(first, second, 0.05, target) == expected


@pytest.mark.parametrize(("first", "second"), [(0.5, 0.563), (0.9, 0.936), (0.01, 0.028)])
def test_the_approximation_takes_over_smoothly(first, second):
    exact, after = (power.power(first, second, power.EXACT_UP_TO + step) for step in (0, 1))
    assert after == approx(exact, abs=0.02)


def test_smallest_effect():
    rise = power.smallest_effect(27, 0.4)
    assert power.power(0.4, 0.4 + rise, 27) >= 0.8 > power.power(0.4, 0.399 + rise, 27)
    assert power.smallest_effect(3, 0) is None
    assert power.smallest_effect(100, 1) is None


def test_an_uneven_mix_of_tasks_does_not_reverse_the_difference():
    result = compare({"easy": (Count(81, 90), Count(10, 10)), "hard": (Count(1, 10), Count(18, 90))})
    assert result.second.rate < result.first.rate
    assert result.difference == approx(0.1)
    assert result.interval[0] < 0.1 < result.interval[1]


def alike(tasks, first, second, trials):
    return {f"t{number}": (Count(first, trials), Count(second, trials)) for number in range(tasks)}


def test_tasks_that_agree_exactly_do_not_give_a_certain_general_claim():
    result = compare(alike(6, 2, 2, 3) | {"d": (Count(1, 3), Count(0, 0))})
    assert (result.general.interval[0] < -0.4, result.general.interval[1] > 0.4, result.unpaired) == (
        True,
        True,
        ("d",),
    )


@pytest.mark.parametrize(
    ("tables", "shown"),
    [
        (alike(6, 25, 26, 50), None),
        (alike(5, 0, 9, 9), None),
        (alike(6, 0, 9, 9), "more_tasks"),
        (alike(7, 0, 9, 9), "mean"),
        (alike(10, 25, 30, 50), "more_tasks"),
        (alike(12, 30, 5, 50), "mean"),
        (alike(12, 25, 27, 50) | {"a": (Count(50, 50), Count(0, 50)), "b": (Count(50, 50), Count(0, 50))}, None),
    ],
)
def test_a_general_claim_is_no_stronger_than_the_sample(tables, shown):
    assert compare(tables).general.shown == shown


def test_tasks_are_said_to_disagree_only_beyond_chance():
    assert compare(alike(3, 5, 15, 20) | {"a": (Count(18, 20), Count(3, 20))}).tasks_disagree
    assert not compare(alike(3, 5, 15, 20) | {"a": (Count(8, 20), Count(13, 20))}).tasks_disagree


def test_a_lead_is_met_on_the_dot():
    assert reaches(0.95 - 0.8, 0.15)
    assert not reaches(14 / 15 - 0.8, 0.15)


@pytest.mark.parametrize("rates", [(0.5, 0.5, 0.5), (0.2, 0.2, 0.2), (0.9, 0.5, 0.3)])
def test_sequential_looks_keep_alpha_exactly_even_when_rates_drift(rates):
    wrong = 0
    chances = [stats.binom.pmf(range(5), 4, rate) for rate in rates]
    for course in product(product(range(5), repeat=2), repeat=3):
        stages = [[(Count(a, 4), Count(b, 4))] for a, b in course]
        if follow(stages, [1 / 3, 2 / 3, 1], 0.1).ending in ("higher", "lower"):
            wrong += numpy.prod([each[a] * each[b] for each, (a, b) in zip(chances, course, strict=True)])
    assert 0.01 < wrong <= 0.1


@given(st.lists(st.tuples(counts(12), counts(12)), min_size=1, max_size=4))
def test_one_look_is_the_stratified_test(tables):
    assert (follow([tables], [1], 0.05, 0.1).ending != "undecided") == (stratified(tables) <= 0.05 + 1e-12)


def test_sequential_endings():
    even, ahead = [(Count(3, 6), Count(3, 6))], [(Count(0, 6), Count(6, 6))]
    shares = [0.25, 0.5, 0.75, 1]
    assert follow([ahead], shares, 0.05, 0.1) == ("higher", 1)
    assert follow([[ahead[0][::-1]]], shares, 0.05, 0.1) == ("lower", 1)
    assert follow([even], shares, 0.05, 0.1) == ("open", 1)
    assert follow([even] * 4, shares, 0.05, 0.1) == ("futile", 2)
    assert follow([even] * 4, shares, 0.05) == ("undecided", 4)
