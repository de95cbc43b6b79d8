"""Builds and installs the last commit in each of the ways that a user or a packager does.

It compiles the project four times, so it is no part of the suite: `.ci/run install` runs it.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import harness
import numpy
from harness import run

NEEDED_BY_THE_LIBRARY = ("libc.so", "libm.so", "libkissfft-float.so", "ld-linux")


def clone(folder="checkout"):
    run("git", "clone", "-q", harness.CHECKOUT, folder)
    return Path(folder).resolve()


def install(source, *options, **run_options):
    """Installs to a new prefix, removes the source, and returns the prefix's lib folder."""
    prefix = Path("prefix").resolve()
    build = source / "build"
    run("meson", "setup", build, source, f"--prefix={prefix}", "--libdir=lib", "-Dtests=disabled",
        "-Dwerror=true", *options, **run_options)
    run("meson", "install", "-C", build)
    shutil.rmtree(source)
    return prefix / "lib"


def compiler_flags(lib, *questions):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(lib / "pkgconfig")}
    return shlex.split(run("pkg-config", *questions, "sysident", env=environment))


def check_example(program):
    numpy.testing.assert_allclose(harness.printed_taps(program), [0.8, -0.4, 0.2], atol=0.002)


def check_library(lib):
    run("cc", harness.CHECKOUT / "pipelines/embed-library.c", "-o", "example",
        *compiler_flags(lib, "--cflags", "--libs"), f"-Wl,-rpath,{lib}")
    check_example("./example")

    dynamic = run("readelf", "--dynamic", lib / "libsysident.so")
    assert "soname: [libsysident.so.1]" in dynamic, dynamic
    for needed in re.findall(r"Shared library: \[(.*)\]", dynamic):
        assert needed.startswith(NEEDED_BY_THE_LIBRARY), needed

    headers = list((lib.parent / "include/sysident").iterdir())
    declared = {name for header in headers for name in
                re.findall(r"^SYSIDENT_API [^;(]*\b(sysident_\w+)\(", header.read_text(), re.M)}
    assert exported(lib / "libsysident.so") == declared, exported(lib / "libsysident.so") ^ declared

    for header in headers:
        Path("alone.c").write_text(f"#include <{header.name}>\nextern int not_empty;\n")
        for compiler in (["cc", "-std=c99"], ["c++", "-x", "c++", "-std=c++11"]):
            run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "alone.c",
                *compiler_flags(lib, "--cflags"))


def exported(library):
    return set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split())


def check_plugin(lib):
    assert exported(lib / "gstreamer-1.0/libgstsysident.so") == {
        "gst_plugin_sysident_get_desc", "gst_plugin_sysident_register"}
    environment = {**os.environ, "GST_PLUGIN_PATH": str(lib / "gstreamer-1.0"),
                   "GST_REGISTRY": str(Path("registry.bin").resolve())}
    listing = run("gst-inspect-1.0", "sysident", env=environment)
    assert str(lib) in listing and "9 elements" in listing, listing

    response = [0.5, 0, -0.25, 0.125]
    harness.write_wav("probe.wav", harness.played_and_recorded(response))
    run("gst-launch-1.0", *"filesrc location=probe.wav ! wavparse ! rlsident taps=4"
        " ! identlog location=path.jsonl ! wavenc ! filesink location=residual.wav".split(),
        env=environment)
    found = harness.read_reports("path.jsonl")[-1]["coefficients"]
    numpy.testing.assert_allclose(found, [response], atol=0.001)


def check_command(prefix):
    assert (prefix / "share/man/man1/sysident.1").exists()
    response = [0.5, 0, -0.25, 0.125]
    harness.write_wav("probe.wav", harness.played_and_recorded(response))
    bare = {"PATH": os.environ["PATH"], "GST_REGISTRY": str(Path("bare.bin").resolve())}
    report = run(prefix / "bin/sysident", "response", "probe.wav", "--taps=4", "--json", env=bare)
    numpy.testing.assert_allclose(json.loads(report)["coefficients"], [response], atol=0.001)


def test_from_a_clone():
    lib = install(clone())
    check_library(lib)
    check_plugin(lib)
    check_command(lib.parent)


def test_from_a_tarball():
    source = clone()
    run("meson", "setup", source / "build", source)
    run("meson", "dist", "-C", source / "build", "--no-tests")
    [tarball] = (source / "build/meson-dist").glob("*.tar.xz")
    shutil.unpack_archive(tarball, "unpacked")
    shutil.rmtree(source)
    [unpacked] = Path("unpacked").resolve().iterdir()
    lib = install(unpacked)
    check_library(lib)
    check_plugin(lib)


def test_the_library_with_no_other_package():
    lib = install(clone(), env={**os.environ, "PKG_CONFIG_LIBDIR": "/nonexistent",
                                "PKG_CONFIG_PATH": "", "CMAKE": "false"})
    assert not (lib / "gstreamer-1.0").exists()
    check_library(lib)


def test_as_a_subproject():
    clone("subprojects/gst-sysident")
    shutil.copy(harness.CHECKOUT / "pipelines/embed-library.c", ".")
    Path("meson.build").write_text("""
project('user', 'c')
sysident_dep = dependency('sysident', fallback: 'gst-sysident')
executable('example', 'embed-library.c', dependencies: sysident_dep)
""")
    run("meson", "setup", "build", "--force-fallback-for=sysident")
    run("meson", "compile", "-C", "build")
    check_example("build/example")


harness.main(globals())
