/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reports as an interface: when they come, their times, and how they travel. */
#include "plants.h"

#include "gstsysidentmodel.h"
#include "gstsysidentnames.h"
#include "gstsysidentreport.h"
#include "gstsysidentvalues.h"

enum {
  FRAMES = 1050
};

#define FRAME_TIME (GST_SECOND / TEST_RATE)

static GstFlowReturn keep_report(const GstStructure *report, gpointer reports) {
  g_ptr_array_add(reports, gst_structure_copy(report));
  return GST_FLOW_OK;
}

/* The reports that came out of a harness, as a downstream element would read them. */
static GPtrArray *read_downstream(GstHarness *harness) {
  GPtrArray *reports = g_ptr_array_new_with_free_func((GDestroyNotify)gst_structure_free);
  GstSysidentReader reader = {0};
  for (GstBuffer *buffer = NULL; (buffer = gst_harness_try_pull(harness)); gst_buffer_unref(buffer))
    gst_sysident_reader_buffer(&reader, buffer, keep_report, reports);
  for (GstEvent *event = NULL; (event = gst_harness_try_pull_event(harness));
       gst_event_unref(event))
    gst_sysident_reader_event(&reader, event, keep_report, reports);
  gst_sysident_reader_clear(&reader);
  return reports;
}

GST_START_TEST(reports_are_exact_inside_buffers) {
  static const gsize sizes[] = {1, 7, 160, 65536};
  const gchar *element = identifiers[__i__ % IDENTIFIERS];
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness(element, "report-every=100");
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.time = 5 * GST_SECOND;
  segment.base = 7 * GST_SECOND;
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  push_frames(harness, frames, 0, FRAMES, sizes[__i__ / IDENTIFIERS]);

  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->reports->len, 11);
  for (gint i = 0; i < 11; i++) {
    const GstStructure *report = posted_report(posted, i);
    const guint64 earlier = (guint64)100 * i;
    const guint64 end = MIN(earlier + 100, FRAMES);
    fail_unless(gst_structure_has_name(report, element));
    assert_equals_uint64(report_count(report, "offset"), end);
    assert_equals_uint64(report_count(report, "timestamp"), earlier * FRAME_TIME);
    assert_equals_uint64(report_count(report, "duration"), (end - earlier) * FRAME_TIME);
    assert_equals_uint64(report_count(report, "stream-time"), segment.time + earlier * FRAME_TIME);
    assert_equals_uint64(report_count(report, "running-time"), segment.base + earlier * FRAME_TIME);
  }
}
GST_END_TEST

GST_START_TEST(levels_cover_the_frames_since_the_previous_report) {
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, 200);
  g_autoptr(GstHarness) harness = identifier_harness("rlsident", "report-every=100");
  push_frames(harness, frames, 0, 200, 64);
  g_autoptr(GArray) residual = pull_doubles(harness);
  gdouble wanted[2] = {0};
  for (gsize t = 100; t < 200; t++) {
    wanted[0] = hypot(wanted[0], g_array_index(residual, gdouble, t) / 10);
    wanted[1] = hypot(wanted[1], frames[2 * t + 1] / 10);
  }
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->reports->len, 2); /* none is repeated at EOS */
  for (guint i = 0, count = 0; i < 2; i++) {
    g_autofree gdouble *found = gst_sysident_get_array(
        posted_report(posted, 1), i ? "output-rms" : "residual-rms", 1, &count);
    assert_equals_int(count, 1);
    assert_close(found, wanted + i, 1, ROUNDING);
  }
}
GST_END_TEST

GST_START_TEST(the_automatic_interval_follows_the_rate) {
  static const guint intervals[][2] = {{1, 100}, {1000, 100}, {8000, 800}};
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = harness_new("rlsident", DOUBLES, intervals[__i__][0], 2);
  push_frames(harness, frames, 0, FRAMES, FRAMES);
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_uint64(report_count(posted_report(posted, 0), "offset"), intervals[__i__][1]);
}
GST_END_TEST

GST_START_TEST(metas_ride_on_the_buffer_they_fall_in) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness =
      identifier_harness("rlsident", "report-every=100 post-messages=false");
  push_frames(harness, frames, 0, 1000, 250);
  guint64 offset = 0;
  for (guint64 end = 250; end <= 1000; end += 250) {
    g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
    gpointer cursor = NULL;
    for (GstMeta *meta = NULL; (meta = gst_buffer_iterate_meta(buffer, &cursor));) {
      fail_unless(gst_custom_meta_has_name((GstCustomMeta *)meta, "GstSysidentMeta"));
      offset += 100;
      assert_equals_uint64(
          report_count(gst_custom_meta_get_structure((GstCustomMeta *)meta), "offset"), offset);
    }
    assert_equals_uint64(offset, end / 100 * 100);
  }
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->reports->len, 0);
}
GST_END_TEST

static const gchar *const routes[] = {
    "identity",
    "audioconvert ! audio/x-raw,channels=2",
    "audioresample ! capsfilter caps=audio/x-raw,rate=16000",
    "volume volume=0.5",
    "audiobuffersplit output-buffer-duration=3/1000",
};

GST_START_TEST(each_report_arrives_downstream_once) {
  g_autofree gchar *rest = g_strdup_printf("report-every=100 ! %s ! identity", routes[__i__]);
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness("rlsident", rest);
  push_frames(harness, frames, 0, FRAMES, 240);
  g_autoptr(Posted) posted = finish(harness);
  g_autoptr(GPtrArray) arrived = read_downstream(harness);
  assert_equals_int(arrived->len, 11);
  for (guint i = 0; i < arrived->len; i++) {
    gst_structure_set_name(arrived->pdata[i], "rlsident");
    fail_unless(gst_structure_is_equal(arrived->pdata[i], posted_report(posted, (gint)i)));
  }
}
GST_END_TEST

GST_START_TEST(an_identifier_drops_the_reports_that_reach_it) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness =
      identifier_harness("rlsident", "report-every=100 ! jmlsident feedback=1 report-every=350");
  push_frames(harness, frames, 0, FRAMES, 160);
  posted_free(finish(harness));
  g_autoptr(GPtrArray) arrived = read_downstream(harness);
  assert_equals_int(arrived->len, 3);
  for (guint i = 0; i < arrived->len; i++)
    assert_equals_string(gst_structure_get_string(arrived->pdata[i], "element"), "jmlsident");
}
GST_END_TEST

GST_START_TEST(names_reach_the_report_and_the_output) {
  g_autofree gdouble *frames = simulate_clean(FRAMES);
  g_autoptr(GstHarness) harness =
      harness_new("audioconvert ! rlsident taps=1 delay=3 intercept=true", DOUBLES, TEST_RATE, 2);
  gst_harness_push_event(harness, gst_sysident_names_event_new((const gchar *[]){"u", "y", NULL}));
  push_frames(harness, frames, 0, FRAMES, 160);
  g_auto(GStrv) output = gst_sysident_names_get(harness->sinkpad, 1);
  assert_equals_string(output[0], "y residual");

  g_autoptr(Posted) posted = finish(harness);
  g_autoptr(GstSysidentModel) model =
      gst_sysident_model_from_report(posted_report(posted, -1), NULL);
  g_autofree gchar *tap = gst_sysident_model_regressor_name(model, 0);
  g_autofree gchar *constant = gst_sysident_model_regressor_name(model, 1);
  g_autofree gchar *target = gst_sysident_model_target_name(model, 0);
  assert_equals_string(tap, "u[t-3]");
  assert_equals_string(constant, "constant");
  assert_equals_string(target, "y[t]");
}
GST_END_TEST

/* Room is reckoned for 32 modes, so this reaches the limit while the reports are small. */
GST_START_TEST(a_buffer_is_cut_before_its_reports_fill_memory) {
  const gsize count = 2500;
  g_autofree gdouble *frames = simulate_clean(count);
  g_autoptr(GstHarness) harness = harness_new(
      "jmlsident taps=64 max-modes=32 report-every=1 post-messages=false", DOUBLES, TEST_RATE, 2);
  push_frames(harness, frames, 0, count, count);
  assert_equals_int(gst_harness_buffers_in_queue(harness), 2);
  g_autoptr(GstBuffer) earlier = gst_harness_pull(harness);
  g_autoptr(GstBuffer) later = gst_harness_pull(harness);
  const gsize cut = gst_buffer_get_size(earlier) / sizeof(gdouble);
  assert_equals_uint64(gst_buffer_get_size(later), (count - cut) * sizeof(gdouble));
  assert_equals_uint64(GST_BUFFER_DURATION(earlier), cut * FRAME_TIME);
  assert_equals_uint64(GST_BUFFER_PTS(later), cut * FRAME_TIME);
  assert_equals_int(gst_buffer_get_n_meta(later, gst_sysident_meta_get_info()->api), count - cut);
}
GST_END_TEST

static Suite *reports_suite(void) {
  Suite *suite = suite_create("reports");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, reports_are_exact_inside_buffers, 0, 4 * IDENTIFIERS);
  tcase_add_test(tests, levels_cover_the_frames_since_the_previous_report);
  tcase_add_loop_test(tests, the_automatic_interval_follows_the_rate, 0, 3);
  tcase_add_test(tests, metas_ride_on_the_buffer_they_fall_in);
  /* The last route needs gst-plugins-bad. */
  g_autoptr(GstElementFactory) splitter = gst_element_factory_find("audiobuffersplit");
  tcase_add_loop_test(tests, each_report_arrives_downstream_once, 0,
                      G_N_ELEMENTS(routes) - !splitter);
  tcase_add_test(tests, an_identifier_drops_the_reports_that_reach_it);
  tcase_add_test(tests, names_reach_the_report_and_the_output);
  tcase_add_test(tests, a_buffer_is_cut_before_its_reports_fill_memory);
  return suite;
}

GST_CHECK_MAIN(reports)
