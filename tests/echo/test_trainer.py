"""The post-filter's trainer, on a tiny job."""

import os
import sys
from pathlib import Path

import numpy
import soundfile
from scipy import signal

import harness

FOLDER = harness.CHECKOUT / "tools" / "postfilter"
MODULE = Path(os.environ["SYSIDENT_BUILD"]) / "tools" / "postfilter" / "trainer.so"
sys.path.insert(0, str(FOLDER))
import calls  # noqa: E402
import loss  # noqa: E402
import native  # noqa: E402


def babble(seed):
    """Three seconds of a buzz whose pitch and loudness wander."""
    pitch, loudness = signal.resample(numpy.random.default_rng(seed).normal(size=(2, 20)), 48000,
                                      axis=1)
    return 0.1 * signal.sawtooth(numpy.cumsum(0.06 + 0.01 * pitch)) * numpy.maximum(loudness, 0)


def train(output, *options, **more):
    return harness.run(sys.executable, FOLDER / "train.py", MODULE, "speech", output, *options,
                       env={**os.environ, "OPENBLAS_NUM_THREADS": "1"}, **more)


def test_a_seed_gives_the_same_weights_again_and_they_compile():
    Path("speech").mkdir()
    for seed in range(3):
        soundfile.write(f"speech/{seed}.flac", babble(seed), 16000)
    for name, seed in (("a.c", 1), ("b.c", 1), ("c.c", 2)):
        train(name, "--calls", 2, "--updates", 5, "--seed", seed)
    a, b, c = (Path(name).read_text().split("{{")[1] for name in ("a.c", "b.c", "c.c"))
    assert a == b != c
    shipped = (harness.CHECKOUT / "src/echo/network-weights.c").read_text().split("{{")[1]
    assert a.count(",") == shipped.count(",")
    harness.run("cc", "-Werror", "-fsyntax-only", "-I", harness.CHECKOUT / "src", "a.c")


def test_unusable_speech_is_refused():
    Path("speech").mkdir()
    assert "no FLAC or WAV file" in train("a.c", fails=True)
    soundfile.write("speech/fast.wav", babble(0), 8000)
    assert "fast.wav is at 8000 Hz" in train("a.c", fails=True)
    Path("speech/fast.wav").write_text("text")
    assert "Traceback" not in train("a.c", fails=True)
    assert not Path("a.c").exists()


def test_the_gradient_is_the_slope_of_the_loss():
    library = native.Library(MODULE)
    call = calls.Simulator([babble(1), babble(2)], [3]).call()
    features, powers = library.observe(call)
    features, amplitudes = features[500:540], loss.compress(powers, call.microphone)[500:540]

    def loss_of(weights, pools, gradient):
        states = library.first_states()
        value, slopes = loss.loss(library.forward(weights, features, states, pools), amplitudes)
        library.backward(slopes, gradient)
        return value

    for pools in (native.POOLS, native.NARROW_POOLS):
        weights, gradient = library.first_weights(1), library.new_weights()
        weights /= 2
        loss_of(weights, pools, gradient)
        # Each matrix by itself, and then each vector.
        edges = [*range(0, 13 * 1024, 1024), *range(13 * 1024, library.weight_count + 32, 32)]
        for part in map(slice, edges, edges[1:]):
            step = library.new_weights()
            step[part] = 0.01 * gradient[part] / numpy.linalg.norm(gradient[part])
            above, below = (loss_of(weights + sign * step, pools, library.new_weights())
                            for sign in (1, -1))
            assert abs((above - below) / (2 * step @ gradient) - 1) < 0.05, (pools, part)


harness.main(globals())
