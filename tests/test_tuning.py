from helpers import program, toy

from async_rl.training.tuning import Setting, learner_counts, pick, table

ONE, TWO, THREE = (Setting("process", count, 16) for count in (1, 2, 3))


def test_the_counts_tried_lie_around_the_cores():
    assert [learner_counts(cores) for cores in (1, 2, 64)] == [[1, 2], [1, 2, 3], [1, 16, 32, 64, 96]]


def test_more_learners_must_win_by_more_than_the_noise():
    assert pick({ONE: 100, TWO: 190, THREE: 192}) == TWO
    assert pick({ONE: 100, TWO: 190, THREE: 210}) == THREE


def test_the_table_has_speed_up_and_efficiency():
    assert table({ONE: 100, TWO: 190}).splitlines()[-1].split() == ["process", "2", "16", "190", "1.90", "95%"]


def test_tune_ends_with_overrides_warns_about_environments_and_leaves_nothing(tmp_path):
    arguments = (f"env={toy('Matching')}", "backend=thread", "num_learners=1", "--seconds=1", "--envs=4")
    with program("tune", "breakout", *arguments) as process:
        output, errors = process.communicate()
    assert output.splitlines()[-1] == "backend=thread num_learners=1 envs_per_learner=4"
    assert "changes the learning too" in errors
    assert not list(tmp_path.iterdir())
