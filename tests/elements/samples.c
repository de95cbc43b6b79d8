/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ORC conversions, against plain C. */
#include "streams.h"

#include "util/random.h"

#include <float.h>

enum {
  COUNT = 1003 /* no multiple of any vector width */
};

static const GstAudioFormat formats[] = {GST_AUDIO_FORMAT_S16, GST_AUDIO_FORMAT_S32,
                                         GST_AUDIO_FORMAT_F32};

static gdouble quantise(GstAudioFormat format, gdouble value) {
  if (isnan(value))
    return 0;
  if (format == GST_AUDIO_FORMAT_F32)
    return (gfloat)CLAMP(value, -FLT_MAX, FLT_MAX);
  const gdouble scale = gst_sysident_full_scale(format);
  return CLAMP(nearbyint(value * scale), -scale, scale - 1) / scale;
}

static void fill(gdouble *values) {
  static const gdouble awkward[] = {NAN,      INFINITY,  -INFINITY, 1e300,     -1e300,
                                    1,        -1,        0,         0x1.4p-16, 0x1p-16,
                                    -0x3p-16, 0x1.4p-32, -NAN,      0.99999,   -1.00001};
  si_random random = {1};
  for (guint i = 0; i < COUNT; i++)
    values[i] = i % 2 ? si_random_normal(&random) : awkward[i / 2 % G_N_ELEMENTS(awkward)];
}

GST_START_TEST(writing_rounds_saturates_and_clears_nan) {
  const GstAudioFormat format = formats[__i__];
  gdouble values[COUNT];
  gdouble samples[COUNT];
  gdouble scratch[COUNT];
  fill(values);
  gst_sysident_samples_write(format, values, samples, COUNT);
  const gdouble *read = gst_sysident_samples_read(format, samples, scratch, COUNT);
  for (guint i = 0; i < COUNT; i++)
    fail_unless(read[i] == quantise(format, values[i]), "%.17g became %.17g", values[i], read[i]);
}
GST_END_TEST

GST_START_TEST(reading_starts_at_any_byte) {
  const GstAudioFormat format = __i__ < 3 ? formats[__i__] : GST_AUDIO_FORMAT_F64;
  gdouble values[COUNT];
  gdouble samples[COUNT + 1];
  gdouble scratch[COUNT];
  for (guint i = 0; i < COUNT; i++)
    values[i] = i / 1024.0;
  gst_sysident_samples_write(format, values, samples, COUNT);
  const guint8 *shifted = memmove((guint8 *)samples + 1, samples, sizeof values);
  const gdouble *read = gst_sysident_samples_read(format, shifted, scratch, COUNT);
  for (guint i = 0; i < COUNT; i++)
    fail_unless(read[i] == values[i]);
}
GST_END_TEST

GST_START_TEST(f64_is_not_copied) {
  const gdouble values[2] = {0};
  gdouble scratch[2];
  fail_unless(gst_sysident_samples_read(GST_AUDIO_FORMAT_F64, values, scratch, 2) == values);
}
GST_END_TEST

static Suite *samples_suite(void) {
  Suite *suite = suite_create("samples");
  TCase *cases = tcase_create("general");
  suite_add_tcase(suite, cases);
  tcase_add_loop_test(cases, writing_rounds_saturates_and_clears_nan, 0, G_N_ELEMENTS(formats));
  tcase_add_loop_test(cases, reading_starts_at_any_byte, 0, G_N_ELEMENTS(formats) + 1);
  tcase_add_test(cases, f64_is_not_copied);
  return suite;
}

GST_CHECK_MAIN(samples)
