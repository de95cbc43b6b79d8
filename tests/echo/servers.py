"""Sound servers without a sound card: a null sink is the loudspeaker, and its monitor the
microphone. Each listens on a socket in a temporary folder, which this process then uses."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import gi
import numpy

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

RATE = 48000
MONO = f"audio/x-raw,format=F32LE,rate={RATE},channels=1"
# Only a failure lasts this long.
PATIENCE_SECONDS = 120
# The length of the stretches of audio that are judged.
BLOCKS_PER_SECOND = 4

PIPEWIRE_CONFIGURATION = """
context.properties = {
  core.daemon = true, core.name = pipewire-0, support.dbus = false
  default.clock.quantum = 4096, default.clock.min-quantum = 4096, default.clock.max-quantum = 4096
}
context.spa-libs = {
  audio.convert.* = audioconvert/libspa-audioconvert
  support.* = support/libspa-support
}
context.modules = [
  { name = libpipewire-module-protocol-native }
  { name = libpipewire-module-metadata }
  { name = libpipewire-module-spa-node-factory }
  { name = libpipewire-module-client-node }
  { name = libpipewire-module-access }
  { name = libpipewire-module-adapter }
  { name = libpipewire-module-link-factory }
  { name = libpipewire-module-session-manager }
  { name = libpipewire-module-protocol-pulse, args = { server.address = [ "unix:SOCKET" ] } }
]
context.objects = [
  { factory = metadata, args = { metadata.name = default } }
  { factory = adapter, args = {
      factory.name = support.null-audio-sink, node.name = room, media.class = Audio/Sink,
      audio.position = [ MONO ] } }
]
"""


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up on {what}"
        time.sleep(0.05)


def listens(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


@contextmanager
def running(*command, **options):
    """It ends with this process at the latest. The sanitizers' runtime is for the plugin, and not
    for the servers."""
    options.setdefault("env", {k: v for k, v in os.environ.items() if k != "LD_PRELOAD"})
    command = ("setpriv", "--pdeathsig", "KILL", *command)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def private_folder():
    """No client finds the user's own servers, settings or buses."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.environ.update(
            {variable: name for variable in (
                "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "PULSE_RUNTIME_PATH",
                "PULSE_STATE_PATH", "PIPEWIRE_RUNTIME_DIR")},
            PULSE_SERVER=f"unix:{name}/pulse-0", PULSE_COOKIE=f"{name}/cookie",
            PIPEWIRE_REMOTE="pipewire-0", DBUS_SESSION_BUS_ADDRESS=f"unix:path={name}/no-bus",
            DBUS_SYSTEM_BUS_ADDRESS=f"unix:path={name}/no-bus")
        try:
            yield Path(name)
        finally:
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def pulseaudio():
    """Yields the launch lines of the microphone and the loudspeaker. The first has a buffer that
    outlasts a busy moment."""
    with private_folder() as folder, running(
        "pulseaudio", "-n", "--daemonize=no", "--use-pid-file=no", "--exit-idle-time=-1",
        "--realtime=no", "--high-priority=no", "--disable-shm", "--log-level=0",
        "-L", f"module-null-sink rate={RATE} channels=1 format=float32le norewinds=1",
        "-L", f"module-native-protocol-unix auth-anonymous=1 socket={folder}/pulse-0",
        stderr=subprocess.DEVNULL,
    ):
        wait_until(lambda: listens(folder / "pulse-0"), "PulseAudio")
        yield "pulsesrc buffer-time=2000000", "pulsesink"


@contextmanager
def pipewire():
    """Likewise. WirePlumber runs only its policy, and so opens no device. Playback is by
    PulseAudio's protocol, as autoaudiosink would have it. Long cycles outlast a busy moment."""
    with private_folder() as folder, ExitStack() as stack:
        (folder / "server.conf").write_text(
            PIPEWIRE_CONFIGURATION.replace("SOCKET", str(folder / "pulse-0")))
        stack.enter_context(running("pipewire", "-c", folder / "server.conf"))
        wait_until(lambda: listens(folder / "pulse-0"), "PipeWire")
        stack.enter_context(running("wireplumber", "-c", "policy.conf", stderr=subprocess.DEVNULL))
        yield ("pipewiresrc target-object=room stream-properties=props,media.type=Audio,"
               "stream.capture.sink=true", "pulsesink device=room")


def far_end(jitter_buffer, loss=0.0):
    """White noise, through RTP and a jitter buffer of so many ms."""
    return (f"audiotestsrc is-live=true wave=white-noise volume=0.2 samplesperbuffer={RATE // 50}"
            f" ! audio/x-raw,rate={RATE},channels=1,format=S16BE ! rtpL16pay mtu=2000"
            f" ! identity drop-probability={loss} ! rtpjitterbuffer latency={jitter_buffer}"
            " mode=none ! rtpL16depay ! audioconvert")


def recorded(canceller, caps=MONO):
    """Writes the files "heard" and "clean", from before and after the canceller."""
    return (f"{caps} ! tee name=microphone ! {canceller} ! filesink location=clean async=false"
            " microphone. ! filesink location=heard async=false buffer-mode=unbuffered")


@contextmanager
def playing(description, clock=None):
    Gst.init(None)
    pipeline = Gst.parse_launch(description)
    if clock:
        pipeline.use_clock(clock)
    try:
        assert pipeline.set_state(Gst.State.PLAYING) != Gst.StateChangeReturn.FAILURE
        yield pipeline
    finally:
        pipeline.set_state(Gst.State.NULL)


def attend(*pipelines):
    """Does what an application's bus watch must. Returns the canceller's reports."""
    reports = []
    for pipeline in pipelines:
        while message := pipeline.get_bus().pop():
            assert message.type != Gst.MessageType.ERROR, message.parse_error()
            if message.type == Gst.MessageType.LATENCY:
                pipeline.recalculate_latency()
            if message.has_name("rlsecho"):
                reports.append(message.get_structure().copy())
    return reports


def powers(name, sample="<f4"):
    """The mean square of each whole block in a file."""
    samples = numpy.fromfile(name, sample) if Path(name).exists() else numpy.zeros(0)
    length = RATE // BLOCKS_PER_SECOND
    blocks = samples[:len(samples) // length * length].reshape(-1, length).astype(float)
    return (blocks ** 2).mean(axis=1)


def attenuations(sample="<f4"):
    """In dB, for each block. It is 0 where the microphone heard nothing."""
    heard, clean = powers("heard", sample), powers("clean", sample)
    count = min(len(heard), len(clean))
    return 10 * numpy.log10((heard[:count] + 1e-12) / (clean[:count] + 1e-12))
