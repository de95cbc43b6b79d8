"""pipelines/lib.sh."""

from pathlib import Path

import harness


def with_lib(commands, *arguments, **options):
    return harness.run("bash", "-c", f'source "$0"; {commands}',
                       harness.CHECKOUT / "pipelines/lib.sh", *arguments, **options)


def test_any_file_name_reaches_the_element():
    names = [harness.AWKWARD_NAME, "a ! fakesink", " outer spaces ", 'one"quote', "x\\\" y",
             "tab\tand\nnewline", "<1,2>", "a=b;c", "(bin)", "'single'", "&", "-x"]
    for name in names:
        with_lib('launch fakesrc num-buffers=1 sizetype=fixed sizemax=7 ! '
                 'filesink location="$(quote "$1")" name="$(quote "a sink")"', name)
        assert Path(name).stat().st_size == 7, name
    assert len(list(Path().iterdir())) == len(names)


def test_a_plugin_that_is_found_is_not_built_again():
    with_lib("BUILD=$PWD/build; use_plugin")
    assert not Path("build").exists()


def test_an_input_is_not_overwritten():
    Path("take.wav").touch()
    assert "also an input" in with_lib("keep_inputs ./take.wav other take.wav", fails=True)
    with_lib("keep_inputs new.wav take.wav")


def test_a_missing_file_is_named():
    assert "'no such.wav'" in with_lib('need_files "no such.wav"', fails=True)


harness.main(globals())
