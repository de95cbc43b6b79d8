/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The time to make one report of 200,000 coefficients: the cost of a frame with a report over that
 * of a frame without, and the share of the GstStructure in it. */
#include "plants.h"

#include "gstsysidentmodel.h"
#include "stopwatch.h"

#include <stdio.h>

enum {
  TARGETS = 400,
  TAPS = 500,
  CHANNELS = TARGETS + 1,
  FRAMES = 4 * TAPS,
  REPEATS = 50,
};

static GstHarness *trained_harness(const gdouble *frames) {
  g_autoptr(GString) launch = g_string_new(NULL);
  g_string_printf(launch, "rlsident taps=%d report-every=%d output-channels=\"<1", TAPS, G_MAXINT);
  for (guint channel = 2; channel < CHANNELS; channel++)
    g_string_append_printf(launch, ",%u", channel);
  g_string_append(launch, ">\"");
  GstHarness *harness = harness_new(launch->str, DOUBLES, TEST_RATE, CHANNELS);
  gst_harness_set_drop_buffers(harness, TRUE);
  gst_harness_set_live(harness, FALSE);
  push_frames(harness, frames, 0, FRAMES, FRAMES);
  g_object_set(harness->element, "adapt", FALSE, NULL);
  return harness;
}

static gdouble time_frame(GstHarness *harness, const gdouble *frames, guint report_every) {
  g_object_set(harness->element, "report-every", report_every, NULL);
  gdouble least = INFINITY;
  for (gsize i = 0; i < REPEATS; i++) {
    const gdouble began = thread_seconds();
    push_frames(harness, frames, i, 1, 1);
    least = fmin(least, thread_seconds() - began);
    posted_free(harness_posted(harness));
  }
  return least;
}

static gdouble time_structure(const gdouble *values, guint targets, guint regressors) {
  const sysident_model model = {.modes = 1,
                                .targets = targets,
                                .regressors = regressors,
                                .coefficients = values,
                                .std_errors = values,
                                .noise = values};
  gdouble least = INFINITY;
  for (guint i = 0; i < REPEATS; i++) {
    const gdouble began = thread_seconds();
    GstStructure *report = gst_structure_new_empty("report");
    gst_sysident_report_set_model(report, &model, FALSE);
    gst_structure_free(report);
    least = fmin(least, thread_seconds() - began);
  }
  return least;
}

GST_START_TEST(report) {
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, (gsize)FRAMES * CHANNELS / 2);
  g_autoptr(GstHarness) harness = trained_harness(frames);
  const gdouble without = time_frame(harness, frames, G_MAXINT);
  const gdouble with = time_frame(harness, frames, 1);
  printf("ms for 200,000 coefficients, best of %d\n", REPEATS);
  printf("%6.2f  rlsident, %d targets of %d taps\n", 1e3 * (with - without), TARGETS, TAPS);
  printf("%6.2f  of which the GstStructure\n", 1e3 * time_structure(frames, TARGETS, TAPS));
  printf("%6.2f  the GstStructure for one target\n",
         1e3 * time_structure(frames, 1, TARGETS * TAPS));
}
GST_END_TEST

static Suite *report_suite(void) {
  Suite *suite = suite_create("report");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_test(tests, report);
  return suite;
}

GST_CHECK_MAIN(report)
