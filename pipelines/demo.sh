#!/usr/bin/env bash
# Sends real speech through a known path, adds noise, and has rlsident find the path again.
#
#   pipelines/demo.sh [SOUND.wav]
#
# Without a file it takes the speech that comes with alsa-utils.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# <= 1)) || usage

RATE=8000
RESPONSE=(0 0 0.1 0.45 -0.3 0.12 0.08 -0.15 0.07 0.03 -0.05 0.02 0 0.01 0 0)
NOISE_DB=-40

need_files "$@"
install_packages "${PLUGIN_PACKAGES[@]}" sox alsa-utils
use_plugin
(($#)) || set -- /usr/share/sounds/alsa/{Front,Rear,Side}_*.wav
make_scratch

# sox takes a name that begins with a dash for an option.
sox -R "${@/#-/./-}" -e float "$SCRATCH/played.wav" remix - gain -6 rate -b 99 "$RATE" norm -6
# It also takes the middle of a filter for lag 0, so as many zeros go in front.
read -ra zeros <<<"$(printf '0 %.0s' "${RESPONSE[@]:1}")"
sox "$SCRATCH/played.wav" "$SCRATCH/echo.wav" fir "${zeros[@]}" "${RESPONSE[@]}"
level=$(sox "$SCRATCH/echo.wav" -n stats 2>&1 | awk '/^RMS lev/ { print $4 }')
[[ $level == -[0-9]* ]] || die "'$1' holds no sound"
# Uniform noise is 4.77 dB below its peak.
sox -R "$SCRATCH/echo.wav" "$SCRATCH/noise.wav" synth whitenoise \
  gain "$level" gain "$NOISE_DB" gain 4.77
sox -m -v 1 "$SCRATCH/echo.wav" -v 1 "$SCRATCH/noise.wav" "$SCRATCH/recorded.wav"
sox -M "$SCRATCH/played.wav" "$SCRATCH/recorded.wav" "$SCRATCH/both.wav"

cd "$SCRATCH"
pipeline=(filesrc location=both.wav ! wavparse ! rlsident "taps=${#RESPONSE[@]}" lambda=1
  ! identlog location=path.jsonl ! fakesink)
echo "both.wav holds $(soxi -D both.wav | cut -d. -f1) s of sound, and the same after a" \
  "known path with noise ${NOISE_DB#-} dB down."
printf '\n  gst-launch-1.0 %s\n\n' "${pipeline[*]}"
gst-launch-1.0 -q "${pipeline[@]}"
python3 "$CHECKOUT/pipelines/compare.py" "[[$(IFS=,; echo "${RESPONSE[*]}")]]" path.jsonl
