#!/usr/bin/env bash
# Plays a sound through the loudspeaker, and records the microphone without its echo until Ctrl-C.
#
#   pipelines/echo-live.sh PLAY.wav CLEAN.wav [PROPERTY=VALUE...]
#
# The properties are rlsecho's, such as suppression=1. Other devices than the default ones are
# chosen as in MICROPHONE='alsasrc device=hw:1' LOUDSPEAKER='alsasink device=hw:1'.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 2)) || usage

need_files "$1"
keep_inputs "$2" "$1"
read_properties "${@:3}"
use_plugin
read -ra microphone <<<"${MICROPHONE:-autoaudiosrc}"
read -ra loudspeaker <<<"${LOUDSPEAKER:-autoaudiosink}"
convert=(audioconvert dithering=none ! audioresample ! 'audio/x-raw,format=F32LE,rate=48000')

launch_wav "$1" ! "${convert[@]}" ! tee name=played \
  played. ! queue ! audioconvert ! audioresample ! "${loudspeaker[@]}" \
  "${microphone[@]}" ! "${convert[@]}" ! rlsecho name=aec "${PROPERTIES[@]}" ! identlog \
  ! wavenc ! filesink location="$(quote "$2")" \
  played. ! queue ! aec.reference
