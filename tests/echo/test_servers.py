"""rlsecho in calls through real sound servers.

A busy machine causes dropouts, after which the echo is learnt again. So each call goes on until
enough of its blocks are clean. One whose reference is misplaced never has any. Nothing is asserted
of when that happens, or of the other blocks; element-calls.c does so, on a clock of its own.
"""

import os
import re
import socket
from contextlib import ExitStack

import harness
from servers import (BLOCKS_PER_SECOND, MONO, RATE, Gst, attend, attenuations, far_end, pipewire,
                     playing, powers, pulseaudio, recorded, running, wait_until)

CLEAN_BLOCKS = 4
CLEAN_DB = 40
LOUD = 1e-4
PROBED = "rlsecho probe=speaker"


def await_cancelling(*pipelines, after=0):
    def is_done():
        attend(*pipelines)
        return (attenuations()[after:] > CLEAN_DB).sum() >= CLEAN_BLOCKS

    try:
        wait_until(is_done, f"{CLEAN_DB} dB")
    finally:
        print("#", *attenuations().round().astype(int))


def await_a_second():
    """Returns how many blocks the canceller has given by then."""
    count = len(powers("clean")) + BLOCKS_PER_SECOND
    wait_until(lambda: len(powers("clean")) >= count, "the microphone")
    return count


def teed_call(microphone, loudspeaker, far, drop=False):
    return (f"{far} ! {MONO} ! tee name=played ! queue ! {loudspeaker}"
            f" played. ! queue ! valve name=valve drop={drop} ! aec.reference"
            f" {microphone} ! {recorded('rlsecho name=aec')}")


def announced_latency(element):
    query = Gst.Query.new_latency()
    assert element.get_static_pad("src").query(query)
    return query.parse_latency()[1]


def test_any_jitter_buffer_and_none_of_its_latency():
    for far in far_end(0), far_end(300, loss=0.05), far_end(1000):
        with pulseaudio() as (microphone, loudspeaker), playing(
                teed_call(f"{microphone} name=source", loudspeaker, far)) as call:
            await_cancelling(call)
            own = announced_latency(call.get_by_name("source"))
            assert announced_latency(call.get_by_name("aec")) == own + 16 * Gst.MSECOND


def test_a_closed_valve_does_not_stop_the_microphone():
    with pulseaudio() as devices, playing(teed_call(*devices, far_end(250), drop=True)) as call:
        await_a_second()
        assert attend(call)[-1].get_string("state") == "no-reference"
        assert not attenuations().any()
        call.get_by_name("valve").set_property("drop", False)
        await_cancelling(call)
        call.get_by_name("valve").set_property("drop", True)
        await_a_second()


def test_playback_in_another_pipeline_may_come_and_go():
    with pulseaudio() as (microphone, loudspeaker), ExitStack() as first:
        playback = (f"{far_end(200)} ! audioresample ! audio/x-raw,rate=44100,channels=2"
                    f" ! rlsechoprobe name=speaker ! {loudspeaker}")
        speaker = first.enter_context(playing(playback))
        with playing(f"{microphone} ! {recorded(PROBED)}") as capture:
            await_cancelling(capture, speaker)
            first.close()
            del speaker
            stopped = await_a_second()
            speaker = first.enter_context(playing(playback))
            await_cancelling(capture, speaker, after=stopped)


def test_a_sink_that_skips_to_follow_its_clock_keeps_the_model():
    """It skips about twice a second, which is too soon for the echo to be learnt again."""
    with pulseaudio() as (microphone, loudspeaker):
        Gst.init(None)
        clock = Gst.SystemClock(clock_type=Gst.ClockType.MONOTONIC)
        clock.set_calibration(clock.get_internal_time(), clock.get_time(), 1004, 1000)
        with playing(f"{far_end(200)} ! {MONO} ! rlsechoprobe name=speaker ! {loudspeaker}"
                     " drift-tolerance=4000", clock) as speaker, playing(
                         f"{microphone} ! {recorded(PROBED)}") as capture:
            await_cancelling(capture, speaker)


def test_pipewire():
    with pipewire() as (microphone, loudspeaker), playing(
            f"{far_end(300)} ! {MONO} ! rlsechoprobe name=speaker ! {loudspeaker}"
            f" {microphone} ! {recorded(PROBED)}") as call:
        await_cancelling(call)


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(count)]
        for one in sockets:
            one.bind(("127.0.0.1", 0))
        return [one.getsockname()[1] for one in sockets]


def test_the_manuals_call_returns_no_echo():
    """The far end sends noise. It gets that back without the canceller, and not with it."""
    manual = (harness.CHECKOUT / "docs/echo.md").read_text(encoding="utf-8")
    command = re.search(r"^gst-launch-1.0[^`]*udpsrc[^`]*", manual, re.M)[0]
    near, far = free_ports(2)
    addresses = {"HERE": "127.0.0.1", "THERE": "127.0.0.1", "IN": str(near), "OUT": str(far)}

    def near_end(line):
        return running("bash", "-c", f"exec {line}", env=os.environ | addresses, stdout=log)

    def returned():
        attend(other)
        return powers("returned")

    def silence_returns(start):
        """Both files grow as the call goes on, so their last blocks are of about the same time."""
        last, heard = returned()[start:][-CLEAN_BLOCKS:], powers("heard")[-2 * CLEAN_BLOCKS:]
        return (len(last) == CLEAN_BLOCKS and len(heard) > 0 and heard.min() > LOUD
                and last.max() < heard.min() / 10 ** (CLEAN_DB / 10))

    with pulseaudio() as (microphone, _), open("log", "w") as log, playing(
        f"audiotestsrc is-live=true wave=pink-noise volume=0.3 ! audio/x-raw,rate={RATE},channels=1"
        f" ! opusenc ! rtpopuspay ! udpsink host=127.0.0.1 port={near} bind-address=127.0.0.1"
        f" udpsrc address=127.0.0.1 port={far} caps=application/x-rtp,encoding-name=OPUS"
        f" ! rtpopusdepay ! opusdec ! audioconvert ! {MONO}"
        " ! filesink location=returned async=false buffer-mode=unbuffered"
    ) as other, playing(f"{microphone} ! {MONO} ! filesink location=heard buffer-mode=unbuffered"):
        with near_end(command.replace("rlsecho suppression=1", "identity")):
            wait_until(lambda: (returned() > LOUD).any(), "the echo")
        with near_end(command):
            start = len(returned()) + 3 * BLOCKS_PER_SECOND
            wait_until(lambda: silence_returns(start), "silence")


harness.main(globals())
