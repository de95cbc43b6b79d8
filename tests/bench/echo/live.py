"""rlsecho beside webrtcdsp in an RTP call through PulseAudio, in real time.

The age is that of the newest sample in each buffer as it leaves the canceller.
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
    "rlsecho suppression=1": ("rlsecho suppression=1", "rlsechoprobe"),
    "webrtcdsp": ("webrtcdsp noise-suppression=false gain-control=false", "webrtcechoprobe"),
}
# The jitter buffer in ms, the loss, and the second from which the far end is cut off.
CASES = {
    "jitter buffer 0": (0, 0, None),
    "jitter buffer 300": (300, 0, None),
    "jitter buffer 1000": (1000, 0, None),
    "300, 5% loss": (300, 0.05, None),
    "300, valve closed": (300, 0, SETTLED + 1),
}


def watch_ages(call):
    ages = []

    def note_age(_, info):
        buffer = info.get_buffer()
        ages.append((call.get_current_running_time() - buffer.pts - buffer.duration) / Gst.MSECOND)
        return Gst.PadProbeReturn.OK

    call.get_by_name("aec").get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, note_age)
    return ages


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
        ages = watch_ages(call)
        if cut_off:
            run_until(call, cut_off)
            call.get_by_name("valve").set_property("drop", True)
        run_until(call, SECONDS)
        query = Gst.Query.new_latency()
        call.get_by_name("aec").get_static_pad("src").query(query)
    settled = attenuations("<i2")[SETTLED * BLOCKS_PER_SECOND:]
    erle = "" if cut_off else f"{numpy.median(settled):.0f}"
    return (erle, f"{query.parse_latency()[1] / Gst.MSECOND:.0f}",
            *(f"{age:.0f}" for age in numpy.percentile(ages, [50, 95, 100])))


def main():
    Gst.init(None)
    print("| Case | Canceller | ERLE, dB | Announced latency, ms | Age, ms: median | 95% | most |")
    for case, conditions in CASES.items():
        for name, elements in CANCELLERS.items():
            if Gst.ElementFactory.find(elements[1]):
                print("|", " | ".join([case, name, *measure(*elements, *conditions)]), "|",
                      flush=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
