#!/usr/bin/env bash
# Finds the regimes in a log, prints the model of each, and labels every row with its regime.
#
#   pipelines/log-regimes.sh LOG.csv COLUMNS LABELS.csv [PROPERTY=VALUE...]
#
# COLUMNS names the inputs and then the output, as in valve,pressure. The model is a static one
# with a constant, unless jmlsident's properties say otherwise, as in taps=2 feedback=2 modes=3.
# Those of csvparse, such as rate=10 or encoding=latin1, go to it.
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
(($# >= 3)) || usage
need_files "$1"
keep_inputs "$3" "$1"
read_log_properties "${@:4}"
use_plugin

launch filesrc location="$(quote "$1")" ! csvparse columns="$(quote "$2")" \
  "${CSV_PROPERTIES[@]}" \
  ! jmlsident taps=1 intercept=true output=mode "${PROPERTIES[@]}" ! identlog \
  ! csvenc ! filesink location="$(quote "$3")"
