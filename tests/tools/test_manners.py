"""What all of sysident's jobs share: help, errors, and the care of files and of the terminal."""

import json
import os
import re
import resource
import select
import signal
import subprocess
import zipfile
from pathlib import Path

import harness
import numpy as np
from command import lag, noise, refusal, steps, sysident, write_audio, write_log

JOBS = ("fit", "regimes", "response", "cancel", "apply")
FIT = ("fit", "log.csv", "--input", "u", "--output", "y")


def write_plant(header="u,y"):
    u = steps(np.random.default_rng(0), 300, 3)
    write_log("log.csv", header, u, lag(u, 2, 5))


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_help_the_man_page_and_the_manual_list_the_same_options():
    page = harness.run("man", "--warnings", "-l", harness.CHECKOUT / "tools/sysident.1",
                       env=os.environ | {"LC_ALL": "C", "MANWIDTH": "200", "LD_PRELOAD": ""})
    manual = (harness.CHECKOUT / "docs/command.md").read_text(encoding="utf-8")
    offered = set()
    for job in JOBS:
        text = sysident(job, "--help").stdout
        assert f"Examples:\n  sysident {job} " in text and job in sysident("--help").stdout
        offered |= set(re.findall(r"--[a-z-]+", text))
    for text in (page, re.sub("`meson .*?`", "", manual)):
        assert set(re.findall(r"--[a-z][a-z-]+", text)) == offered | {"--version"}


def test_it_runs_with_or_without_a_plugin_in_the_registry():
    write_plant()
    for number, variables in enumerate(({"GST_PLUGIN_PATH": ""}, {"GST_REGISTRY_FORK": "no"})):
        sysident(*FIT, env=os.environ | variables | {"GST_REGISTRY": f"registry-{number}"})


def test_bad_usage_is_named():
    write_plant()
    for words, cause in (
            (["frob"], "is no job"), (FIT[:4], "--output is missing"), (["fit"], "usage"),
            ([*FIT, "--order", "-1"], "--order takes"), ([*FIT, "--taps", 3], "--taps"),
            ([*FIT, "--static", "--order", 2], "--static"), ([*FIT, "--set", "256"], "=VALUE"),
            ([*FIT, "--set", "tail=3"], "no property"), ([*FIT, "--set", "lambda=7"], "no value"),
            ([*FIT, "--set", "columns=y"], "cannot change"), ([*FIT, "--plot", "a.svg"], "PNG")):
        assert cause in refusal(*words, status=2), words
    assert "no such.csv" in refusal("fit", "no such.csv", "--output", "y")
    assert "no/model" in refusal(*FIT, "--save", "no/model")


def test_a_file_of_the_wrong_kind_is_named():
    write_audio("sound.wav", 8000, noise(8000, 1))
    with zipfile.ZipFile("book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("sheet.xml", str(list(range(999))))
    for name in ("sound.wav", "book.xlsx"):
        assert "not a table in text" in refusal("fit", name, "--output", "y")
    assert "GStreamer has no " in refusal("response", "book.xlsx", "sound.wav")


def test_a_failure_leaves_earlier_results_alone():
    write_plant()
    sysident(*FIT, "--save", "model.jsonl", "--track", "track.csv")
    Path("bad.csv").write_text(Path("log.csv").read_text() + "1,stuck\n2,3\n")
    before = files()
    for words in ([*FIT, "--validate", "bad.csv", "--save", "model.jsonl", "--track", "track.csv"],
                  ["apply", "model.jsonl", "bad.csv", "--output", "y", "--save", "new.csv"]):
        error = refusal(*words)
        assert 'Line 302: "stuck"' in error and "--set" in error, error
    assert files() == before


def test_a_full_disk_leaves_nothing():
    write_plant()
    write_audio("path.wav", 8000, [0.5])
    write_audio("in.wav", 8000, noise(8000, 1))
    sysident(*FIT)
    before = files()
    for words in ([*FIT, "--track", "out"], [*FIT, "--plot", "out"],
                  ["apply", "path.wav", "in.wav", "--save", "out"]):
        done = sysident(*words, status=1,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
        assert 'Cannot write "out"' in done.stderr and files() == before


def test_no_input_is_written_over():
    write_plant()
    sysident(*FIT, "--save", "model.jsonl")
    os.link("log.csv", "hard")
    os.symlink("log.csv", "soft")
    before = files()
    for words in ([*FIT, "--save", "./log.csv"], [*FIT, "--track", "hard"],
                  [*FIT, "--plot", "soft"],
                  [*FIT, "--set", "model-location=model.jsonl", "--save", "model.jsonl"],
                  ["apply", "model.jsonl", "log.csv", "--save", "model.jsonl"]):
        assert "also an input" in refusal(*words, status=2)
    assert "two outputs" in refusal(*FIT, "--save", "x", "--track", "./x", status=2)
    assert files() == before


def test_links_modes_and_pipes_are_respected():
    write_plant()
    Path("real").touch(0o600)
    os.symlink("real", "link")
    sysident(*FIT, "--save", "link")
    assert Path("link").is_symlink() and Path("real").stat().st_mode & 0o777 == 0o600
    piped = sysident("fit", "/dev/stdin", *FIT[2:], "--save", "/dev/stdout",
                     input=Path("log.csv").read_text()).stdout
    assert piped == Path("real").read_text()


def test_progress_shows_on_a_terminal_and_an_interrupt_leaves_nothing():
    terminal, its_end = os.openpty()
    with subprocess.Popen(["sysident", "fit", "/dev/stdin", *FIT[2:], "--save", "model.jsonl"],
                          stdin=subprocess.PIPE, stderr=its_end, bufsize=0,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as job:
        job.stdin.write(b"u,y\n")
        while not select.select([terminal], [], [], 0.05)[0]:
            job.stdin.write(b"1,2\n" * 20000)
        assert b"Rows read" in os.read(terminal, 100)
        job.send_signal(signal.SIGINT)
    assert job.returncode == -signal.SIGINT and not files()


def test_warnings_are_shown_and_json_stands_alone():
    write_plant()
    with open("log.csv", "a", encoding="ascii") as log:
        log.write("Total,7\n")
    done = sysident(*FIT, "--json")
    assert "warning" in done.stderr and json.loads(done.stdout)["offset"] == 300


def test_names_stay_text():
    name = "=y\x1b[2J\x1f\x9b"
    write_plant()
    Path("a\x1b]0;b.csv").write_text(Path("log.csv").read_text().replace("y", name), "utf-8")
    job = ("fit", "a\x1b]0;b.csv", "--input", "u", "--output")
    for done in (sysident(*job, "#1", "--track", "track.csv"), sysident(*job, "z", status=1),
                 sysident(*job, "#1", "--json")):
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)
    assert json.loads(done.stdout)["channel-names"][1].startswith("=y")
    assert ",=" not in Path("track.csv").read_text(encoding="utf-8")


harness.main(globals())
