#!/usr/bin/env bash
# Removes the echo of what was played from what a microphone recorded.
#
#   pipelines/echo-files.sh MICROPHONE.wav PLAYED.wav CLEAN.wav [PROPERTY=VALUE...]
#
# The two recordings start together; their rates and lengths may differ. The properties are
# rlsecho's, such as suppression=1 or tail=500.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 3)) || usage

need_files "$1" "$2"
keep_inputs "$3" "$1" "$2"
read_properties "${@:4}"
use_plugin

rate=$(gst-launch-1.0 -v filesrc location="$(quote "$1")" ! wavparse \
  ! fakesink async=false num-buffers=1 2>&1 |
  sed -n 's/.*fakesink.* rate=(int)\([0-9]*\).*/\1/p' | tail -n 1) || true
[[ $rate ]] || die "'$1' is not a WAV file"
((rate <= 48000)) || rate=48000
resample=(audioresample quality=10 ! "audio/x-raw,rate=$rate")

launch_wav "$1" ! "${resample[@]}" ! rlsecho name=aec "${PROPERTIES[@]}" ! identlog \
  ! wavenc ! filesink location="$(quote "$3")" \
  filesrc location="$(quote "$2")" ! wavparse ! audioconvert dithering=none ! "${resample[@]}" \
  ! aec.reference
