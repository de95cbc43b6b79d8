#!/usr/bin/env bash
# Measures a room: plays ten seconds of noise, and saves the path from loudspeaker to microphone.
#
#   pipelines/echo-response.sh RESPONSE.wav [PROPERTY=VALUE...]
#
# The response is at 48 kHz, and includes the sound card's delay. The properties are rlsecho's; a
# hall needs tail=1000. Other devices than the default ones are chosen as in
# MICROPHONE='alsasrc device=hw:1' LOUDSPEAKER='alsasink device=hw:1'.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 1)) || usage

RATE=48000
BUFFERS=1000 # of 10 ms, which is what sound cards give by default
FORMAT=audio/x-raw,format=F32LE,rate=$RATE,channels=1

read_properties "${@:2}"
use_plugin
install_packages jq
make_scratch
read -ra microphone <<<"${MICROPHONE:-autoaudiosrc}"
read -ra loudspeaker <<<"${LOUDSPEAKER:-autoaudiosink}"

launch audiotestsrc wave=white-noise volume=0.1 samplesperbuffer=$((RATE / 100)) \
  num-buffers=$BUFFERS ! "$FORMAT" ! tee name=played \
  played. ! queue ! audioconvert ! audioresample ! "${loudspeaker[@]}" \
  "${microphone[@]}" ! identity eos-after=$BUFFERS ! audioconvert ! audioresample ! "$FORMAT" \
  ! rlsecho name=aec report-response=true report-every=$RATE "${PROPERTIES[@]}" \
  ! identlog location="$(quote "$SCRATCH/room.jsonl")" ! fakesink \
  played. ! queue ! aec.reference

# The last whole second says how well the response predicts.
read -r erle delay < <(jq -rs 'map(select(.duration >= 1e9)) | last |
  "\(.erle // 0 | floor) \(.delay // 0 | round)"' "$SCRATCH/room.jsonl")
((erle >= 3)) || die "the microphone hardly hears the loudspeaker; turn it up, or check the devices"
tail -n 1 "$SCRATCH/room.jsonl" | jq '."impulse-response"[0][0][]' >"$SCRATCH/room.csv"
launch filesrc location="$(quote "$SCRATCH/room.csv")" ! csvparse rate=$RATE ! audioconvert \
  ! "$FORMAT" ! wavenc ! filesink location="$(quote "$1")"
echo "The sound takes $delay ms, and the response predicts it to within -$erle dB."
