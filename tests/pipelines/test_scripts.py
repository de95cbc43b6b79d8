"""The scripts in pipelines/, checked by the values that they print and write."""

import os
import re

import harness
import numpy
from harness import AWKWARD_NAME, script
from numpy.testing import assert_allclose

RESPONSE = [0, 0.6, -0.3, 0.15]


def table_in(output):
    """The true, found and standard error columns that compare.py printed."""
    rows = re.findall(r"^ +[\d, ]+?((?: +-?\d+\.\d+){3})$", output, re.M)
    return numpy.loadtxt(rows, ndmin=2).T


def error_of(output):
    true, found, _ = table_in(output)
    return numpy.linalg.norm(found - true) / numpy.linalg.norm(true)


def share_learnt(output):
    return float(re.search(r"Learnt from ([\d.]+)%", output)[1]) / 100


def test_demo_finds_the_path_under_speech():
    output = script("demo.sh")
    true, found, _ = table_in(output)
    assert len(true) == 16 and true[3] == 0.45
    assert_allclose(found, true, atol=0.005)
    assert abs(float(re.search(r"error: ([\d.]+)%", output)[1]) / 100 - error_of(output)) < 0.0005


def test_demo_takes_a_file_of_ones_own():
    name = f"-{AWKWARD_NAME}.wav"
    harness.write_wav(name, harness.played_and_recorded(RESPONSE, 3 * 44100), rate=44100)
    output = script("demo.sh", name)
    assert "holds 3 s" in output and error_of(output) < 0.005, output

    harness.write_wav("silence.wav", numpy.zeros((8000, 1)))
    assert "holds no sound" in script("demo.sh", "silence.wav", fails=True)


def test_sparse_algorithms():
    errors = {}
    for name in ("rls", "s-rls", "l0-rls", "ds-s-rls", "ds-l0-rls", "prune"):
        # With a memory of 33 frames on AR(1) input, one run's last estimate is a wide draw.
        runs = [script(f"algorithms/{name}.sh", env={**os.environ, "SEED": str(seed)})
                for seed in range(1, 7)]
        assert len(set(runs)) == len(runs), "SEED makes no difference"
        assert all((share_learnt(run) < 0.13) == name.startswith("ds-") for run in runs), name
        errors[name] = numpy.mean([error_of(run) for run in runs])
    assert len(set(errors.values())) == len(errors), "two scripts run the same algorithm"
    assert max(errors.values()) < 0.4 and min(errors, key=errors.get) == "prune", errors


def test_prune_gives_exact_zeros():
    output = script("algorithms/prune.sh", "lambda=1")
    true, found, _ = table_in(output)
    assert (found[true == 0] == 0).all() and error_of(output) < 0.03, output


def test_weighted_rls_withstands_the_outliers():
    assert error_of(script("algorithms/w-rls.sh")) < 0.03
    assert error_of(script("algorithms/w-rls.sh", "eta=0", "robust=false")) > 0.3


def test_switching_algorithms_find_three_modes():
    for name in ("jmls-paper", "jmls"):
        output = script(f"algorithms/{name}.sh")
        assert sorted(re.findall(r"nearest to mode (\d) of the 3 ", output)) == ["0", "1", "2"]
        assert error_of(output) < 0.02, output


def test_every_script_explains_itself():
    scripts = [path for path in (harness.CHECKOUT / "pipelines").rglob("*.sh")
               if path.read_text(encoding="utf-8").startswith("#!")]
    assert len(scripts) == 10
    for path in scripts:
        assert str(path.relative_to(harness.CHECKOUT)) in harness.run(path, "--help"), path


harness.main(globals())
