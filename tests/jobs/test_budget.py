import random

from pagefault.jobs.budget import Rates, Work, explain_cuts, fit, training_seconds

WANTED, NIGHT = Work(1826, 64, 200, 199), 8 * 3600


def test_a_fast_machine_cuts_nothing():
    rates = Rates(8, 3, 4)
    assert fit(WANTED, rates, NIGHT) == WANTED
    assert explain_cuts(WANTED, WANTED, rates, NIGHT, "8b") is None


def test_a_slow_machine_keeps_most_of_the_night_for_training_and_says_so():
    rates = Rates(32, 24, 4)
    work = fit(WANTED, rates, NIGHT)
    assert work.steps * 32 > 0.69 * NIGHT
    said = explain_cuts(WANTED, work, rates, NIGHT, "8b")
    assert f"{work.steps} of 1,826 training steps" in said
    assert f"{work.held_out_questions} of 199 held-out" in said
    assert "--preset 3b" in said
    assert "--preset 3b" not in explain_cuts(WANTED, work, rates, NIGHT, "3b")


def test_a_job_fits_or_says_that_it_will_not():
    draw = random.Random(0)
    for _ in range(500):
        rates, seconds = Rates(draw.uniform(1, 90), draw.uniform(0.1, 60), 4), draw.uniform(60, 3 * NIGHT)
        work = fit(WANTED, rates, seconds)
        said = explain_cuts(WANTED, work, rates, seconds, "8b") or ""
        if "run over" in said:
            assert work.held_out_questions == 20 or work.valid_windows == 4
        else:
            assert training_seconds(work, rates, seconds) + rates.scoring(work) <= seconds + 1e-6
        assert fit(WANTED, rates, rates.total(WANTED) + 1) == WANTED
