"""The scripts in pipelines/, checked by the values that they print and write."""

import os
import re
import wave
from pathlib import Path

import harness
import numpy
from harness import AWKWARD_NAME, script
from matplotlib.image import imread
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


def write_probe(name):
    frames = harness.played_and_recorded(RESPONSE)
    harness.write_wav(name, frames)
    return frames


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


def test_identify_writes_the_model_and_the_residual():
    frames = write_probe(AWKWARD_NAME)
    model, residual = f"{AWKWARD_NAME}.jsonl", f"{AWKWARD_NAME}.wav"
    output = script("identify.sh", AWKWARD_NAME, model, residual, "taps=4")
    assert_allclose(harness.read_reports(model)[-1]["coefficients"], [RESPONSE], atol=0.0005)
    assert abs(float(re.search(r"ch0\[t-1\] +(\S+)", output)[1]) - 0.6) < 0.0005, output
    with wave.open(residual) as file:
        samples = numpy.frombuffer(file.readframes(len(frames) + 1), "<i2") / 32768
    assert len(samples) == len(frames)
    assert_allclose(samples[100:].std(), 0.001 / 12**0.5, rtol=0.05)

    script("identify.sh", AWKWARD_NAME, "again.jsonl", "again.wav", f"model-location={model}",
           "adapt=false")
    assert_allclose(harness.read_reports("again.jsonl")[0]["coefficients"], [RESPONSE], atol=0.0005)


def test_identify_takes_any_wav_format():
    frames = write_probe("probe.wav")
    harness.run("sox", "-D", "probe.wav", "-b", "24", "24-bit.wav")
    harness.write_wav("three.wav", frames[:, [1, 1, 0]])
    for name, *channels in (["24-bit.wav"],
                            ["three.wav", "input-channels=<2>", "output-channels=<0>"]):
        script("identify.sh", name, "model.jsonl", "residual.wav", "taps=4", *channels)
        found = harness.read_reports("model.jsonl")[-1]["coefficients"]
        assert_allclose(found, [RESPONSE], atol=0.0005)


def test_identify_refuses_what_it_cannot_do():
    frames = write_probe("probe.wav")
    before = Path("probe.wav").read_bytes()
    assert "also an input" in script("identify.sh", "probe.wav", "m", "probe.wav", fails=True)
    assert Path("probe.wav").read_bytes() == before
    assert "property=value" in script("identify.sh", "probe.wav", "m", "r", "256", fails=True)
    harness.write_wav("mono.wav", frames[:, :1])
    assert "channel" in script("identify.sh", "mono.wav", "m", "r", fails=True)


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


def test_regimes_labels_every_row():
    random = numpy.random.default_rng(1)
    regime = numpy.arange(2000) // 250 % 2
    valve = random.uniform(0, 100, len(regime))
    pressure = numpy.where(regime, 300 - valve, 20 + 2 * valve) + random.normal(size=len(regime))
    numpy.savetxt(AWKWARD_NAME, numpy.column_stack([pressure, valve]), delimiter=",", comments="",
                  header="it's ! pressure,valve (°)", encoding="latin1")
    output = script("log-regimes.sh", AWKWARD_NAME, "valve (°),it's ! pressure", "labels.csv",
                    "encoding=latin1", "max-modes=4")

    labels = numpy.loadtxt("labels.csv", skiprows=1)
    assert len(labels) == len(regime) and (labels == regime)[500:].mean() > 0.98
    slopes = [float(value) for value in re.findall(r"valve \(°\)\[t\] +(\S+)", output)]
    assert_allclose(slopes, [2, -1], atol=0.01)


def test_iq_separates_the_channel_from_its_image():
    channel, image = numpy.array([0.5 + 0.25j, 0, -0.125j]), numpy.array([0.03 - 0.01j, 0, 0])
    sent = numpy.random.default_rng(1).uniform(-0.5, 0.5, (8000, 2)) @ [1, 1j]
    received = (numpy.convolve(sent, channel) + numpy.convolve(sent.conj(), image))[:len(sent)]
    harness.write_wav(AWKWARD_NAME, numpy.column_stack([sent, received]).view(float))
    rows = script("iq.sh", AWKWARD_NAME, "taps=3").splitlines()[1:]
    assert_allclose(numpy.loadtxt(rows, dtype=complex).T, [[0, 1, 2], channel, image], atol=0.0002)


def test_picture_shows_the_response():
    write_probe(AWKWARD_NAME)
    script("picture.sh", AWKWARD_NAME, f"{AWKWARD_NAME}.png", "taps=64", "delay=1")
    pixels = imread(f"{AWKWARD_NAME}.png")
    assert pixels.shape[:2] == (600, 960)
    curve = numpy.abs(pixels[68:275, :480, :3] - [0, 0.45, 0.70]).max(axis=2) < 0.1
    rows, columns = curve.nonzero()
    assert columns[rows.argmin()] - columns.min() < 5, "the first tap is not the highest"


def test_every_script_explains_itself():
    scripts = [path for path in (harness.CHECKOUT / "pipelines").rglob("*.sh")
               if path.read_text(encoding="utf-8").startswith("#!")]
    assert len(scripts) > 10
    for path in scripts:
        assert str(path.relative_to(harness.CHECKOUT)) in harness.run(path, "--help"), path


harness.main(globals())
