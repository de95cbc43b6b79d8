#!/usr/bin/env bash
# Fuzzes the CSV reader under AddressSanitizer and UBSan. Needs clang.
#
#   tests/csv/fuzz.sh FOLDER [SECONDS]
#
# FOLDER keeps the program, the inputs found so far, and any input that fails.
source "$(dirname "${BASH_SOURCE[0]}")/../../pipelines/lib.sh"
(($# >= 1)) || usage

mkdir -p "$1/corpus"
cd "$1"
read -ra glib < <(pkg-config --cflags --libs gio-2.0)
clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -o fuzz \
  -I "$CHECKOUT/gst/csv" "$CHECKOUT"/gst/csv/csv*.c "$CHECKOUT"/tests/csv/{fuzz,reading}.c \
  "${glib[@]}" -lcsv -lm

# The first inputs are the files of forms.c, after a byte that picks the default settings.
count=0
while read -r text; do
  printf '?%b' "${text//\\\"/\"}" >"corpus/form-$count"
  count=$((count + 1))
done < <(sed -nE 's/^ *FORM\("[^"]*", "(([^"\\]|\\.)*)".*/\1/p' "$CHECKOUT/tests/csv/forms.c")

G_SLICE=always-malloc ./fuzz -max_total_time="${2:-60}" -max_len=1000 -len_control=0 -timeout=10 corpus
