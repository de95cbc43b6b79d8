/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identtestsrc: its frames follow the model that it posts. */
#include "plants.h"

#include "gstsysidentmodel.h"

enum {
  FRAMES = 30000
};

typedef struct {
  GArray *frames;
  Posted *posted;
  GstSysidentModel *truth;
} Run;

static Run run_source(const gchar *properties, guint pieces) {
  g_autofree gchar *path = scratch_path("frames.raw");
  Run run = {.posted = run_pipeline("identtestsrc num-buffers=%u samplesperbuffer=%u %s ! "
                                    "filesink location=%s",
                                    pieces, FRAMES / pieces, properties, path)};
  run.truth = gst_sysident_model_from_report(posted_report(run.posted, -1), NULL);
  g_autofree gchar *bytes = NULL;
  gsize size = 0;
  fail_unless(g_file_get_contents(path, &bytes, &size, NULL));
  run.frames = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(gdouble)), bytes,
                                   size / sizeof(gdouble));
  assert_equals_int(run.frames->len, FRAMES * run.truth->layout.channels);
  return run;
}

static void run_clear(Run *run) {
  g_array_unref(run->frames);
  posted_free(run->posted);
  gst_sysident_model_free(run->truth);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static gdouble term_value(const Run *run, sysident_term term, gsize t) {
  const gsize channels = run->truth->layout.channels;
  return t < term.lag
             ? 0
             : g_array_index(run->frames, gdouble, (t - term.lag) * channels + term.channel);
}

static gdouble predict(const Run *run, guint mode, guint target, gsize t) {
  const sysident_model *model = &run->truth->model;
  const gdouble *row =
      model->coefficients + ((gsize)mode * model->targets + target) * model->regressors;
  gdouble sum = 0;
  for (guint i = 0; i < model->regressors; i++)
    sum += row[i] * term_value(run, sysident_layout_regressor(&run->truth->layout, i), t);
  return sum;
}

static gdouble error_of(const Run *run, guint mode, guint target, gsize t) {
  return term_value(run, sysident_layout_target(&run->truth->layout, target), t) -
         predict(run, mode, target, t);
}

/* States are free of noise, so the first one tells the mode. */
static guint mode_at(const Run *run, gsize t) {
  guint best = 0;
  for (guint mode = 1; mode < run->truth->model.modes; mode++)
    if (fabs(error_of(run, mode, 0, t)) < fabs(error_of(run, best, 0, t)))
      best = mode;
  return best;
}

static const gchar *const plants[] = {"plant=fir", "plant=sparse", "plant=sparse taps=40",
                                      "plant=outliers outlier-share=0", "plant=jmls"};

GST_START_TEST(the_noise_is_as_far_down_as_asked) {
  g_autofree gchar *properties = g_strconcat(plants[__i__], " snr=20 seed=3", NULL);
  g_auto(Run) run = run_source(properties, 3);
  const sysident_model *model = &run.truth->model;
  const guint states = run.truth->layout.states.count;
  gdouble signal = 0;
  gdouble noise = 0;
  for (gsize t = 0; t < FRAMES; t++)
    for (guint target = states, mode = mode_at(&run, t); target < model->targets; target++) {
      signal += pow(predict(&run, mode, target, t), 2);
      noise += pow(error_of(&run, mode, target, t), 2);
    }
  const gdouble snr = 10 * log10(signal / noise);
  const gdouble share_of_posted =
      sqrt(noise / FRAMES / (model->targets - states)) / model->noise[states];
  assert_close(&snr, (gdouble[]){20}, 1, 0.5);
  assert_close(&share_of_posted, (gdouble[]){1}, 1, 0.02);
}
GST_END_TEST

GST_START_TEST(outliers_come_in_their_share) {
  g_auto(Run) run = run_source(__i__ ? "outlier-share=0.1 snr=inf" : "plant=outliers snr=inf", 3);
  guint outliers = 0;
  for (gsize t = 0; t < FRAMES; t++)
    outliers += fabs(error_of(&run, 0, 0, t)) > ROUNDING;
  assert_equals_int(outliers, FRAMES / (__i__ ? 10 : 3));
}
GST_END_TEST

GST_START_TEST(modes_follow_the_posted_chain) {
  g_auto(Run) run = run_source("plant=jmls", 3);
  gdouble counts[3][3] = {0};
  for (gsize t = 2; t < FRAMES; t++)
    counts[mode_at(&run, t - 1)][mode_at(&run, t)]++;
  for (gsize from = 0; from < 3; from++) {
    gdouble *row = counts[from];
    const gdouble total = row[0] + row[1] + row[2];
    assert_close((gdouble[]){row[0] / total, row[1] / total, row[2] / total},
                 run.truth->model.transition + 3 * from, 3, 0.02);
  }
}
GST_END_TEST

GST_START_TEST(a_drifting_plant_is_posted_after_each_buffer) {
  g_auto(Run) run = run_source("plant=sparse drift=0.001 snr=inf", 3);
  assert_equals_int(run.posted->reports->len, 4);
  fail_unless(fabs(error_of(&run, 0, 0, FRAMES - 1)) < ROUNDING);
  fail_unless(fabs(error_of(&run, 0, 0, 100)) > 1e-3);
}
GST_END_TEST

GST_START_TEST(only_the_seed_changes_the_frames) {
  g_auto(Run) run = run_source("seed=1", 3);
  g_auto(Run) recut = run_source("seed=1", 100);
  g_auto(Run) other = run_source("seed=2", 3);
  const gsize size = run.frames->len * sizeof(gdouble);
  fail_unless(memcmp(run.frames->data, recut.frames->data, size) == 0);
  fail_if(memcmp(run.frames->data, other.frames->data, size) == 0);
}
GST_END_TEST

GST_START_TEST(a_live_source_follows_the_clock_and_the_caps) {
  g_autoptr(GstHarness) harness = gst_harness_new_with_padnames("identtestsrc", NULL, "src");
  g_object_set(harness->element, "is-live", TRUE, "samplesperbuffer", 10, NULL);
  gst_harness_set_sink_caps_str(harness, "audio/x-raw, rate=100, format=" GST_AUDIO_NE(F32));
  gst_harness_use_testclock(harness);
  gst_harness_play(harness);
  for (guint i = 0; i < 3; i++) {
    gst_harness_crank_single_clock_wait(harness);
    g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
    assert_equals_uint64(GST_BUFFER_PTS(buffer), i * GST_SECOND / 10);
    assert_equals_uint64(GST_BUFFER_DURATION(buffer), GST_SECOND / 10);
    assert_equals_uint64(gst_buffer_get_size(buffer), sizeof(gfloat[10][2]));
  }
}
GST_END_TEST

static Suite *testsrc_suite(void) {
  Suite *suite = suite_create("testsrc");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, the_noise_is_as_far_down_as_asked, 0, G_N_ELEMENTS(plants));
  tcase_add_loop_test(tests, outliers_come_in_their_share, 0, 2);
  tcase_add_test(tests, modes_follow_the_posted_chain);
  tcase_add_test(tests, a_drifting_plant_is_posted_after_each_buffer);
  tcase_add_test(tests, only_the_seed_changes_the_frames);
  tcase_add_test(tests, a_live_source_follows_the_clock_and_the_caps);
  return suite;
}

GST_CHECK_MAIN(testsrc)
