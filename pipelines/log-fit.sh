#!/usr/bin/env bash
# Fits one model to a whole log, prints it, and saves it for log-validate.sh.
#
#   pipelines/log-fit.sh LOG.csv COLUMNS MODEL.jsonl [PROPERTY=VALUE...]
#
# COLUMNS names the inputs and then the output, as in voltage,temperature. The model is a static
# one with a constant, unless rlsident's properties say otherwise, as in taps=2 delay=3 feedback=2.
# csvparse's properties, such as encoding=UTF-16, may stand among them.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 3)) || usage
need_files "$1"
keep_inputs "$3" "$1"
read_log_properties "${@:4}"
use_plugin
make_scratch

# A log that turns out to be faulty must not leave half a fit in place of an earlier model.
launch filesrc location="$(quote "$1")" ! csvparse columns="$(quote "$2")" "${CSV_PROPERTIES[@]}" \
  ! rlsident taps=1 intercept=true lambda=1 "${PROPERTIES[@]}" \
  ! identlog ! identlog location="$(quote "$SCRATCH/model.jsonl")" ! fakesink
cp -T -- "$SCRATCH/model.jsonl" "$3"
