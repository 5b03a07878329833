import re

from fastsvm.cli import main


def test_the_demo_shows_a_table_and_then_three_models_that_score_as_scikit_learns(capsys):
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert text.count("certificate: converged") == 4
    table = text.split("\n\n")[1]
    for name in ("AutoSVC", "SVC, filled in and scaled", "HistGradientBoosting"):
        assert float(re.findall(rf"'s {name} +(\S+)", table)[0]) > 0.9
    ours, theirs = (
        re.findall(rf"^  {name} +(\S+)", text, re.M) for name in ("fastsvm", "scikit-learn")
    )
    assert len(ours) == 3
    assert all(abs(float(a) - float(b)) < 0.005 for a, b in zip(ours, theirs, strict=True))
