"""pipelines/lib.sh."""

import re
from pathlib import Path

import harness


def with_lib(commands, *arguments, **options):
    return harness.run("bash", "-c", f'source "$0"; {commands}',
                       harness.CHECKOUT / "pipelines/lib.sh", *arguments, **options)


def test_a_plugin_that_is_found_is_not_built_again():
    with_lib("BUILD=$PWD/build; use_plugin")
    assert not Path("build").exists()


def test_only_the_demo_and_the_test_runs_install_packages():
    scripts = [*harness.CHECKOUT.glob("pipelines/**/*.sh"), *harness.CHECKOUT.glob("tests/**/*.sh")]
    installing = [path.name for path in scripts
                  if re.search(r"^\s*install_packages ", path.read_text(encoding="utf-8"), re.M)]
    assert sorted(installing) == ["demo.sh", "run.sh"]


def test_a_missing_file_is_named():
    assert "'no such.wav'" in with_lib('need_files "no such.wav"', fails=True)


harness.main(globals())
