#!/usr/bin/python3
"""Prints the response that leads from the first channel of a WAV file to its second.

    embed.py FILE.wav [TAPS]

Needs GStreamer's Python bindings (python3-gst-1.0), and the plugin where GStreamer finds it.
"""

import sys
from collections.abc import Iterator

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402


def reports(pipeline: Gst.Pipeline) -> Iterator[Gst.Structure]:
    """Plays the pipeline and yields each report, which is valid until the next is asked for."""
    wanted = Gst.MessageType.ELEMENT | Gst.MessageType.EOS | Gst.MessageType.ERROR
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while True:
            message = pipeline.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, wanted)
            if message.type == Gst.MessageType.EOS:
                return
            if message.type == Gst.MessageType.ERROR:
                raise RuntimeError(message.parse_error()[0].message)
            if message.has_name("rlsident"):
                yield message.get_structure()
    finally:
        pipeline.set_state(Gst.State.NULL)


def identify(path: str, taps: int) -> list[float]:
    pipeline = Gst.parse_launch("filesrc name=file ! wavparse ! rlsident name=ident ! fakesink")
    pipeline.get_by_name("file").set_property("location", path)
    pipeline.get_by_name("ident").set_property("taps", taps)
    response: list[float] = []
    for report in reports(pipeline):
        response = list(report.get_value("coefficients")[0])
    return response


def main(arguments: list[str]) -> None:
    if len(arguments) not in (1, 2):
        sys.exit(__doc__)
    Gst.init([])
    try:
        response = identify(arguments[0], int(arguments[1]) if len(arguments) > 1 else 32)
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))
    for lag, value in enumerate(response):
        print(f"h[{lag}] = {value:.6f}")


if __name__ == "__main__":
    main(sys.argv[1:])
