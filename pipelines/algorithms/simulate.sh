# shellcheck shell=bash
# What the scripts in this folder share. Each runs one algorithm on its paper's plant, and prints
# the model found beside the true one. Their arguments are further properties of the estimator,
# and the variable SEED picks another run.
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"
read_properties "$@"

# simulate PLANT FRAMES ESTIMATOR [PROPERTY=VALUE...]
simulate() {
  local plant=(identtestsrc "plant=$1" "samplesperbuffer=$2" "seed=$(quote "${SEED:-1}")")
  local layout
  case $1 in
  sparse) plant+=(snr=20) layout=(taps=15) ;;
  outliers) layout=(taps=1 'output-channels=<3,4,5>') ;;
  jmls) layout=(taps=1 'state-channels=<0,1>') ;;
  esac
  use_plugin
  make_scratch

  gst-launch-1.0 --messages "${plant[@]}" num-buffers=1 \
    ! "${@:3}" "${layout[@]}" post-messages=false "${PROPERTIES[@]}" \
    ! identlog location="$(quote "$SCRATCH/reports.jsonl")" ! fakesink >"$SCRATCH/messages"
  python3 "$CHECKOUT/pipelines/compare.py" "$(true_coefficients)" "$SCRATCH/reports.jsonl"
}

# Turns the nested array in identtestsrc's message into JSON.
true_coefficients() {
  grep -o -m 1 ' coefficients=[^=]*>' "$SCRATCH/messages" |
    sed 's/.*=//; s/([A-Za-z]*)//g; y/<>/[]/'
}

# The settings that the sparse algorithms have in common, with all 15 coefficients starting at 1.
simulate_sparse() {
  simulate sparse 1500 "$@" robust=false lambda=0.97 initial-covariance=0.2 \
    'initial-coefficients=<1,1,1,1,1,1,1,1,1,1,1,1,1,1,1>'
}
