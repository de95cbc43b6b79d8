"""The embedding examples in pipelines/."""

import os
import re
import sys
from pathlib import Path

import harness
from numpy.testing import assert_allclose

BUILT = Path(os.environ["SYSIDENT_BUILD"]) / "pipelines"


def test_the_library_alone():
    assert_allclose(harness.printed_taps(BUILT / "embed-library"), [0.8, -0.4, 0.2], atol=0.002)


def test_appsrc_and_appsink():
    lines = re.findall(r"after (\d+) frames: (\S+) (\S+)", harness.run(BUILT / "embed-gstreamer"))
    assert_allclose([[float(word) for word in line] for line in lines],
                    [[frames, 0.8, -0.4] for frames in (500, 1000, 1500, 2000)], atol=0.005)


def test_python():
    response = [0.5, 0, -0.25]
    example = (sys.executable, harness.CHECKOUT / "pipelines/embed.py")
    harness.write_wav(harness.AWKWARD_NAME, harness.played_and_recorded(response))
    assert_allclose(harness.printed_taps(*example, harness.AWKWARD_NAME, 3), response, atol=0.0005)
    assert "Traceback" not in harness.run(*example, "missing.wav", fails=True)


harness.main(globals())
