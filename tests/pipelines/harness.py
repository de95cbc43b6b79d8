"""Runs scripts as a user would, each test in an empty folder of its own, and prints TAP.

A test file defines test_* functions that assert, and ends with `harness.main(globals())`.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
import wave
from pathlib import Path

import numpy

CHECKOUT = Path(__file__).resolve().parents[2]
AWKWARD_NAME = "it's a \"take\" ! $(one), 50% \\ é"
TIMEOUT_SECONDS = 300
if "SYSIDENT_BUILD" in os.environ:
    os.environ["PATH"] = f"{os.environ['SYSIDENT_BUILD']}/tools:{os.environ['PATH']}"


class Skip(Exception):
    """Raised by a test that cannot run here."""


def run(*command, fails=False, **options):
    """Returns standard output; or, from a command that must fail, standard error."""
    with subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, encoding="utf-8", errors="replace", start_new_session=True,
        **options,
    ) as process:
        try:
            output, errors = process.communicate(timeout=TIMEOUT_SECONDS)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (process.returncode != 0) == fails, (
        f"{command} exited with {process.returncode}\n{output}{errors}")
    return errors if fails else output


def script(name, *arguments, **options):
    """Runs a script from pipelines/."""
    return run(CHECKOUT / "pipelines" / name, *arguments, **options)


def launch(description):
    """Runs a pipeline whose words hold no spaces."""
    return run("gst-launch-1.0", "-q", *description.split())


def printed_taps(*command):
    """The values in the lines "h[0] = 0.8" that an embedding example prints."""
    return [float(value) for value in re.findall(r"^h\[\d+\] = +(\S+)", run(*command), re.M)]


def read_reports(path):
    """The reports in a file that identlog wrote."""
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def played_and_recorded(response, length=16000):
    """Two channels: white noise, and the same after the response with faint noise added."""
    played, noise = numpy.random.default_rng(1).uniform(-0.5, 0.5, (2, length))
    return numpy.column_stack([played, numpy.convolve(played, response)[:length] + 0.001 * noise])


def write_wav(path, frames, rate=8000):
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(numpy.round(frames * 32768).astype("<i2").tobytes())


def data_file(name):
    """A file among the public recordings."""
    if not os.environ.get("SYSIDENT_DATA"):
        raise Skip("SYSIDENT_DATA is not set")
    return Path(os.environ["SYSIDENT_DATA"]) / name


def run_case(number, name, test):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            test()
            print(f"ok {number} {name}", flush=True)
        except Skip as reason:
            print(f"ok {number} {name} # SKIP {reason}", flush=True)
        except Exception:
            traceback.print_exc()
            print(f"not ok {number} {name}", flush=True)
            return False
        finally:
            os.chdir("/")
    return True


def main(namespace):
    """Runs the test_* functions, or those whose name contains the first argument."""
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    tests = [(name, test) for name, test in namespace.items()
             if name.startswith("test_") and wanted in name]
    print(f"1..{len(tests)}", flush=True)
    results = [run_case(number, *test) for number, test in enumerate(tests, 1)]
    sys.exit(0 if results and all(results) else 1)
