/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A libFuzzer target; fuzz.sh builds and runs it. The first byte picks the settings and the size of
 * the pieces. Besides crashes it finds any result that depends on the cutting, any message that is
 * not UTF-8, and any table that does not read back as it was written. */
#include "csvwrite.h"
#include "reading.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const Reading *reading) {
  g_auto(GStrv) numbered = g_new0(char *, reading->channels + 1);
  for (guint i = 0; i < reading->channels; i++)
    numbered[i] = g_strdup_printf("ch%u", i);
  g_autoptr(GString) text = g_string_new(NULL);
  csv_append_header(text, (const char *const *)(reading->names ? reading->names : numbered));
  for (guint i = 0; i < reading->values->len; i += reading->channels)
    csv_append_row(text, &g_array_index(reading->values, double, i), reading->channels);

  g_autoptr(CsvOptions) defaults = options_new(NULL);
  g_autoptr(Reading) again = read_text(defaults, text->str, text->len, G_MAXSIZE);
  if (again->error || again->values->len != reading->values->len ||
      memcmp(again->values->data, reading->values->data, again->values->len * sizeof(double)) != 0)
    g_error("%s\nwas read back as\n%s", text->str, reading_to_string(again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const settings[16] = {"columns=u,#1",
                                           "strict=false",
                                           "encoding=UTF-16",
                                           "encoding=SHIFT_JIS",
                                           "separator=space",
                                           "separator=; decimal=comma",
                                           "header-line=2",
                                           "header-line=0 last-line=9",
                                           "first-line=3 missing=0,x",
                                           "header-line=3 first-line=2",
                                           "emit-time=true",
                                           "time-column=#0"};
  if (size == 0)
    return 0;
  g_autoptr(CsvOptions) options = options_new(settings[data[0] % G_N_ELEMENTS(settings)]);
  const char *text = (const char *)data + 1;
  g_autoptr(Reading) whole = read_text(options, text, size - 1, G_MAXSIZE);
  g_autoptr(Reading) cut = read_text(options, text, size - 1, 1 + data[0] / G_N_ELEMENTS(settings));
  g_autofree char *from_whole = reading_to_string(whole);
  g_autofree char *from_cut = reading_to_string(cut);
  g_assert_cmpstr(from_whole, ==, from_cut);
  g_assert_true(g_utf8_validate(from_whole, -1, NULL));
  if (whole->values->len > 0)
    check_round_trip(whole);
  return 0;
}
