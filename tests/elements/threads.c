/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Buffers, properties, signals, queries and states from several threads at once. Besides what is
 * asserted here, ThreadSanitizer must stay silent. */
#include "plants.h"

#include "util/random.h"

enum {
  FRAMES = 64,
  ROUNDS = 150,
  PAUSE_MICROSECONDS = 200,
};

/* Values that are each valid, whatever the others are. */
static const gchar *const changes[][3] = {
    {"lambda", "0.99", "0"},
    {"eta", "0.01", "0"},
    {"epsilon", "0.01", "0"},
    {"beta", "5", "0"},
    {"gamma-bar", "-1", "0"},
    {"adapt", "false", "true"},
    {"report-every", "10", "200"},
    {"post-messages", "false", "true"},
    {"robust", "false", "true"},
    {"output", "prediction", "residual"},
    {"taps", "2", "2"},
    {"input-channels", "<1>", "<>"},
    {"model-location", "format-1.jsonl", ""},
    {"location", "/dev/null", "/dev/null"},
    {"plant", "sparse", "fir"},
    {"snr", "inf", "20"},
    {"samplesperbuffer", "7", "100"},
};

typedef struct {
  GstElement *elements[3];
  gint stop;
  GThread *thread;
} Meddler;

static void meddle_with(GstElement *element, si_random *random) {
  const gchar *const *change = changes[si_random_below(random, G_N_ELEMENTS(changes))];
  if (!g_object_class_find_property(G_OBJECT_GET_CLASS(element), change[0]))
    return;
  gst_util_set_object_arg(G_OBJECT(element), change[0], change[1 + si_random_below(random, 2)]);
  g_auto(GValue) value = G_VALUE_INIT;
  g_object_get_property(G_OBJECT(element), change[0], &value);
  if (g_signal_lookup("reset", G_OBJECT_TYPE(element)) && si_random_below(random, 8) == 0)
    g_signal_emit_by_name(element, "reset");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(element, "src");
  gst_caps_unref(gst_pad_query_caps(pad, NULL));
}

static gpointer meddle(gpointer data) {
  Meddler *meddler = data;
  si_random random = {1};
  while (!g_atomic_int_get(&meddler->stop)) {
    for (guint i = 0; i < G_N_ELEMENTS(meddler->elements) && meddler->elements[i]; i++)
      meddle_with(meddler->elements[i], &random);
    g_usleep(PAUSE_MICROSECONDS);
  }
  return NULL;
}

static void stop_meddling(Meddler *meddler) {
  g_atomic_int_set(&meddler->stop, TRUE);
  g_thread_join(meddler->thread);
}

static void assert_all_finite(GstHarness *harness, gsize count) {
  g_autoptr(GArray) output = pull_doubles(harness);
  assert_equals_uint64(output->len, count);
  static const gdouble zeros[FRAMES];
  assert_close((gdouble *)output->data, zeros, count, G_MAXDOUBLE);
}

GST_START_TEST(properties_change_under_a_stream) {
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, (gsize)FRAMES * ROUNDS);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "");
  Meddler meddler = {.elements = {harness->element}};
  meddler.thread = g_thread_new("meddler", meddle, &meddler);
  for (gsize round = 0; round < ROUNDS; round++) {
    assert_equals_int(push_frames(harness, frames, round * FRAMES, FRAMES, 16), GST_FLOW_OK);
    assert_all_finite(harness, FRAMES);
    g_usleep(PAUSE_MICROSECONDS);
  }
  stop_meddling(&meddler);
  g_autoptr(Posted) posted = finish(harness);
  assert_equals_int(posted->errors->len + posted->warnings->len, 0);
}
GST_END_TEST

GST_START_TEST(buffers_properties_and_states_together) {
  g_autofree gdouble *frames = simulate(SI_PLANT_FIR, FRAMES);
  g_autoptr(GstHarness) harness = identifier_harness(identifiers[__i__], "taps=2");
  gst_harness_set_drop_buffers(harness, TRUE);
  g_autoptr(GstCaps) caps = gst_sysident_caps_new(DOUBLES, TEST_RATE, 2);
  g_autoptr(GstBuffer) buffer = buffer_from_doubles(DOUBLES, frames, (gsize)2 * FRAMES);
  Pusher source = {.harness = harness, .buffer = buffer};

  Meddler meddler = {.elements = {harness->element}};
  meddler.thread = g_thread_new("meddler", meddle, &meddler);
  GstHarnessThread *pusher = stress_push(&source, caps, GST_FORMAT_TIME, 50);
  GstHarnessThread *switcher = stress_states(harness, 1000);
  g_usleep(G_USEC_PER_SEC / 2);
  while (gst_harness_buffers_received(harness) == 0)
    g_usleep(PAUSE_MICROSECONDS);
  gst_harness_stress_thread_stop(switcher);
  gst_harness_stress_thread_stop(pusher);
  stop_meddling(&meddler);
  g_autoptr(Posted) posted = harness_posted(harness);
  assert_equals_string(posted->errors->len ? posted->errors->pdata[0] : "", "");
}
GST_END_TEST

GST_START_TEST(a_pipeline_starts_and_stops_under_changes) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("identtestsrc name=0 ! audio/x-raw,rate=8000 ! queue ! %s name=1 taps=2 ! "
                     "queue ! identlog name=2 location=/dev/null ! fakesink",
                     identifiers[__i__]);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "0");
  g_autoptr(GstElement) ident = gst_bin_get_by_name(GST_BIN(pipeline), "1");
  g_autoptr(GstElement) log = gst_bin_get_by_name(GST_BIN(pipeline), "2");
  Meddler meddler = {.elements = {source, ident, log}};
  meddler.thread = g_thread_new("meddler", meddle, &meddler);
  for (guint round = 0; round < ROUNDS / 5; round++) {
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    assert_equals_int(gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                      GST_STATE_CHANGE_SUCCESS);
    g_usleep((gulong)10 * PAUSE_MICROSECONDS);
    gst_element_set_state(pipeline, round % 2 ? GST_STATE_NULL : GST_STATE_READY);
  }
  stop_meddling(&meddler);
}
GST_END_TEST

static Suite *threads_suite(void) {
  Suite *suite = suite_create("threads");
  TCase *tests = tcase_create("general");
  suite_add_tcase(suite, tests);
  tcase_add_loop_test(tests, properties_change_under_a_stream, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, buffers_properties_and_states_together, 0, IDENTIFIERS);
  tcase_add_loop_test(tests, a_pipeline_starts_and_stops_under_changes, 0, IDENTIFIERS);
  return suite;
}

GST_CHECK_MAIN(threads)
