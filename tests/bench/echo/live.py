"""rlsecho beside webrtcdsp in an RTP call through PulseAudio, in real time.

The age is that of the newest sample in each buffer as it leaves the canceller. It varies from run
to run with the server's idea of its own latency, so the time spent in the element is given too.
"""

import os
import tempfile
import time

import numpy
from servers import (BLOCKS_PER_SECOND, RATE, Gst, attend, attenuations, far_end, playing,
                     pulseaudio, recorded)

SECONDS = 12
SETTLED = 6
CAPS = f"audio/x-raw,format=S16LE,rate={RATE},channels=1"
CANCELLERS = {
    "rlsecho": ("rlsecho", "rlsechoprobe"),
    "webrtcdsp": ("webrtcdsp noise-suppression=false gain-control=false", "webrtcechoprobe"),
    "webrtcdsp delay-agnostic=true": (
        "webrtcdsp noise-suppression=false gain-control=false delay-agnostic=true",
        "webrtcechoprobe"),
}
# The jitter buffer in ms, the loss, and the second from which the far end is cut off.
CASES = {
    "jitter buffer 0": (0, 0, None),
    "jitter buffer 300": (300, 0, None),
    "jitter buffer 1000": (1000, 0, None),
    "300, 5% loss": (300, 0.05, None),
    "300, valve closed": (300, 0, SETTLED + 1),
}


def watch_times(call):
    """Two lists that grow, in ms: each buffer's age, and its time in the element."""
    ages, held, entered = [], [], []

    def note_entry(*_):
        entered.append(time.monotonic())
        return Gst.PadProbeReturn.OK

    def note_age(_, info):
        buffer = info.get_buffer()
        ages.append((call.get_current_running_time() - buffer.pts - buffer.duration) / Gst.MSECOND)
        held.extend(1000 * (time.monotonic() - entry) for entry in entered)
        entered.clear()
        return Gst.PadProbeReturn.OK

    for pad, note in ("src", note_age), ("sink", note_entry):
        call.get_by_name("aec").get_static_pad(pad).add_probe(Gst.PadProbeType.BUFFER, note)
    return ages, held


def run_until(call, seconds):
    while not seconds * Gst.SECOND < call.get_current_running_time() < Gst.CLOCK_TIME_NONE:
        attend(call)
        time.sleep(0.1)


def measure(canceller, probe, jitter_buffer, loss, cut_off):
    with pulseaudio() as (microphone, loudspeaker), playing(
        f"{far_end(jitter_buffer, loss)} ! {CAPS} ! valve name=valve ! {probe} name=speaker"
        f" ! {loudspeaker} {microphone} ! {recorded(f'{canceller} name=aec probe=speaker', CAPS)}"
    ) as call:
        run_until(call, SETTLED)
        ages, held = watch_times(call)
        if cut_off:
            run_until(call, cut_off)
            call.get_by_name("valve").set_property("drop", True)
        run_until(call, SECONDS)
        query = Gst.Query.new_latency()
        call.get_by_name("aec").get_static_pad("src").query(query)
    settled = attenuations("<i2")[SETTLED * BLOCKS_PER_SECOND:]
    erle = "" if cut_off else f"{numpy.median(settled):.0f}"
    return (erle, f"{query.parse_latency()[1] / Gst.MSECOND:.0f}",
            *(f"{age:.0f}" for age in numpy.percentile(ages, [50, 95])),
            *(f"{span:.1f}" for span in numpy.percentile(held, [50, 99])))


def main():
    Gst.init(None)
    print("| Case | Canceller | ERLE, dB | Announced latency, ms | Age, ms: median | 95% "
          "| In the element, ms: median | 99% |")
    for case, conditions in CASES.items():
        for name, elements in CANCELLERS.items():
            if Gst.ElementFactory.find(elements[1]):
                print("|", " | ".join([case, name, *measure(*elements, *conditions)]), "|",
                      flush=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
