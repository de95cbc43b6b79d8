#!/usr/bin/env bash
# Runs a saved model, frozen, on another log. Prints how well it fits, and writes its predictions.
#
#   pipelines/log-validate.sh LOG.csv COLUMNS MODEL.jsonl PREDICTION.csv [PROPERTY=VALUE...]
#
# COLUMNS are in the order that the model was fitted with. PREDICTION.csv gets a row for each row
# of the log. The properties are csvparse's, or rlsident's such as output=residual.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 4)) || usage
need_files "$1" "$3"
keep_inputs "$4" "$1" "$3"
read_log_properties "${@:5}"
use_plugin
make_scratch

launch filesrc location="$(quote "$1")" ! csvparse columns="$(quote "$2")" "${CSV_PROPERTIES[@]}" \
  ! rlsident model-location="$(quote "$3")" adapt=false output=prediction "${PROPERTIES[@]}" \
  ! identlog ! csvenc ! filesink location="$(quote "$SCRATCH/prediction.csv")"
cp -T -- "$SCRATCH/prediction.csv" "$4"
