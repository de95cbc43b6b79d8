"""csvparse on real logs and exports, each beside a plain reading that is told the file's layout."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import harness

# File: lines above the samples, separator (None for blanks), columns (None for all).
LAYOUTS = {
    **{f"daisy/{name}.dat": (0, None, None) for name in (
        "ballbeam", "dryer", "dryer2", "flutter", "heating_system", "robot_arm")},
    "exports/cassy.txt": (5, "\t", None),
    "exports/excel_semicolon.csv": (1, ";", None),
    "exports/keysight.csv": (2, ",", None),
    "exports/rigol_in_out.csv": (2, ",", [0, 1]),
    "exports/tektronix.csv": (0, ",", [3, 4]),
    "exports/temperature_logger.txt": (2, "\t", None),
}
PLAIN = (1, ",", None)


def plain_reading(path, skip, separator, columns):
    lines = re.split(r"[\r\n]+", path.read_text(encoding="utf-8").replace("\0", "").strip("\r\n"))
    rows = [line.split(separator) for line in lines[skip:]]
    return [float(row[i].replace(",", ".") or "nan")
            for row in rows for i in columns or range(len(row))]


def csvparse(path, *properties):
    harness.run("gst-launch-1.0", "-q", "filesrc", f"location={path}", "!", "csvparse",
                *properties, "!", "filesink", "location=out.raw")
    return Path("out.raw").read_bytes()


def packed(values):
    return struct.pack(f"={len(values)}d", *values)


def test_every_public_file_reads_as_it_is():
    folder = harness.data_file("sensor")
    paths = sorted(folder.glob("*/*"))
    assert len(paths) > len(LAYOUTS)
    for path in paths:
        layout = LAYOUTS.get(str(path.relative_to(folder)), PLAIN)
        assert csvparse(path) == packed(plain_reading(path, *layout)), path


def test_exports_are_read_by_name():
    for name, wanted, layout in [
        ("keysight.csv", "2,1", (2, ",", [2, 1])),
        ("rigol_in_out.csv", "ch2", (2, ",", [1])),
        ("temperature_logger.txt", "kanal 7,Zeit", (2, "\t", [7, 0])),
        ("phyphox_accel.csv", "Time (s)", (1, ",", [0])),
        ("tektronix.csv", "#4", (0, ",", [4])),
    ]:
        path = harness.data_file("sensor/exports") / name
        assert csvparse(path, f'columns="{wanted}"') == packed(plain_reading(path, *layout)), name


def test_every_property_reaches_the_reader():
    Path("odd.txt").write_text("1:2\nskipped\n0:0\n1.200:-9\nx:2,5\n7:7\n", encoding="utf-16")
    found = csvparse("odd.txt", "encoding=UTF-16", "separator=:", "decimal=comma", "missing=-9",
                     "header-line=1", "first-line=4", "last-line=5", "strict=false", "columns=2,1")
    assert found == packed([float("nan"), 1200, 2.5, float("nan")])


def test_a_pipe_under_a_decimal_comma_locale():
    if not shutil.which("localedef") or not Path("/usr/share/i18n/locales/de_DE").exists():
        raise harness.Skip("the locales package is not installed")
    harness.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE")
    german = {**os.environ, "LOCPATH": os.getcwd(), "LC_ALL": "de_DE"}
    assert harness.run("locale", "decimal_point", env=german) == ",\n"
    for text in ["u,y\n0.5,0.30000000000000004\n", "u;y\n0,5;0,30000000000000004\n"]:
        written = subprocess.run(
            "gst-launch-1.0 -q fdsrc ! csvparse ! csvenc ! fdsink".split(), input=text, text=True,
            env=german, check=True, capture_output=True, timeout=harness.TIMEOUT_SECONDS).stdout
        assert written == "u,y\n0.5,0.30000000000000004\n"


harness.main(globals())
