/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho in whole pipelines, on files. */
#include "rig.h"

#include "gstsysidentvalues.h"

#define PARSE "rawaudioparse pcm-format=f64le sample-rate=16000 num-channels=1"

typedef struct {
  scene scene;
  stream heard;
  GstElement *pipeline;
  GArray *output; /* since the latest flush */
  GstClockTime first_pts;
} Job;

static void job_clear(Job *job) {
  gst_element_set_state(job->pipeline, GST_STATE_NULL);
  gst_object_unref(job->pipeline);
  g_array_unref(job->output);
  scene_free(&job->scene);
  free(job->heard.frames);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static gchar *save(const gchar *name, stream signal) {
  gchar *path = scratch_path(name);
  fail_unless(g_file_set_contents(path, (gchar *)signal.frames,
                                  (gssize)(signal.length * sizeof(gdouble)), NULL));
  return path;
}

static void keep(GstElement *sink G_GNUC_UNUSED, GstBuffer *buffer, GstPad *pad G_GNUC_UNUSED,
                 gpointer data) {
  Job *job = data;
  const guint before = job->output->len;
  if (before == 0)
    job->first_pts = GST_BUFFER_PTS(buffer);
  g_array_set_size(job->output, before + gst_buffer_get_size(buffer) / sizeof(gdouble));
  gst_buffer_extract(buffer, 0, &g_array_index(job->output, gdouble, before),
                     gst_buffer_get_size(buffer));
}

/* `branch` feeds the reference in place of its file, unless it is NULL. */
static void job_open(Job *job, gsize heard, gsize played, const gchar *branch) {
  job->scene = synthetic_scene(RATE, 6, 1);
  job->heard = microphone_of(&job->scene);
  job->heard.length = heard;
  job->output = g_array_new(FALSE, FALSE, sizeof(gdouble));
  scale_by(stream_part(job->scene.far, played, SECONDS(6)), 0);
  g_autofree gchar *microphone = save("microphone", job->heard);
  g_autofree gchar *far = save("far", stream_part(job->scene.far, 0, played));
  g_autofree gchar *file =
      g_strdup_printf("filesrc location=%s blocksize=5000 ! " PARSE " ! aec.reference", far);
  job->pipeline = parse_pipeline("filesrc location=%s ! " PARSE " ! aec.sink rlsecho name=aec ! "
                                 "fakesink name=end signal-handoffs=true %s",
                                 microphone, branch ? branch : file);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(job->pipeline), "end");
  g_signal_connect(sink, "handoff", G_CALLBACK(keep), job);
}

static void play_until(Job *job, GstMessageType type) {
  g_autoptr(GstBus) bus = gst_element_get_bus(job->pipeline);
  gst_element_set_state(job->pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, type | GST_MESSAGE_ERROR);
  fail_unless_equals_int(GST_MESSAGE_TYPE(message), type);
}

static void preroll(Job *job) {
  gst_element_set_state(job->pipeline, GST_STATE_PAUSED);
  fail_unless_equals_int(gst_element_get_state(job->pipeline, NULL, NULL, GST_CLOCK_TIME_NONE),
                         GST_STATE_CHANGE_SUCCESS);
}

static gboolean seek(Job *job, GstSeekFlags flags, GstClockTime start, GstClockTime stop) {
  return gst_element_seek(job->pipeline, 1, GST_FORMAT_TIME, flags | GST_SEEK_FLAG_ACCURATE,
                          GST_SEEK_TYPE_SET, (gint64)start, GST_SEEK_TYPE_SET, (gint64)stop);
}

GST_START_TEST(files_of_any_lengths_pair_exactly_and_run_again_alike) {
  static const gsize lengths[][2] = {
      {40001, 40001}, {40001, 12345}, {12345, 90000}, {1, 90000}, {LATENCY, 1}};
  const gsize heard = lengths[__i__][0];
  const gsize played = lengths[__i__][1];
  g_auto(Job) job = {0};
  job_open(&job, heard, played, NULL);
  for (gint run = 0; run < 2; run++) {
    g_array_set_size(job.output, 0);
    g_autoptr(Posted) posted = play_pipeline(job.pipeline);
    assert_as_library(job.output, job.scene.far, job.heard);
    const GstStructure *last = posted_report(posted, -1);
    fail_unless_equals_uint64(report_count(last, "offset"), heard);
    fail_unless_equals_uint64(report_count(last, "reference-missing"), heard - MIN(heard, played));
  }
}
GST_END_TEST

GST_START_TEST(a_seek_after_the_end_is_exact_and_keeps_the_model) {
  g_auto(Job) job = {0};
  job_open(&job, SECONDS(6), SECONDS(6), NULL);
  play_until(&job, GST_MESSAGE_EOS);
  gint64 duration = 0;
  fail_unless(gst_element_query_duration(job.pipeline, GST_FORMAT_TIME, &duration));
  fail_unless_equals_int64(duration, 6 * GST_SECOND);
  g_autoptr(GstElement) aec = gst_bin_get_by_name(GST_BIN(job.pipeline), "aec");
  g_object_set(aec, "adapt", FALSE, NULL);
  g_array_set_size(job.output, 0);
  fail_unless(seek(&job, GST_SEEK_FLAG_FLUSH, 1250 * GST_MSECOND, 4 * GST_SECOND));
  play_until(&job, GST_MESSAGE_EOS);
  fail_unless_equals_uint64(job.first_pts, 1250 * GST_MSECOND);
  fail_unless_equals_uint64(job.output->len, SECONDS(2.75));
  g_array_prepend_vals(job.output, job.heard.frames, SECONDS(1.25));
  const stream clean = {(gdouble *)job.output->data, job.output->len, 1};
  fail_unless(ratio_to_error(job.scene.echo, clean, job.scene.local, RATE, 1.6, 4) > 35);
}
GST_END_TEST

/* The reference is unlinked, or cannot seek, or is shorter than where the last seek goes. */
GST_START_TEST(seeks_need_no_reference) {
  static const gchar *const branches[] = {"", "appsrc format=time num-buffers=0 ! aec.reference",
                                          NULL};
  g_auto(Job) job = {0};
  job_open(&job, SECONDS(3), SECONDS(1), branches[__i__]);
  preroll(&job);
  for (gint i = 0; i <= 20; i++)
    fail_unless(seek(&job, GST_SEEK_FLAG_FLUSH, i * GST_SECOND / 10, GST_CLOCK_TIME_NONE));
  play_until(&job, GST_MESSAGE_EOS);
  fail_unless_equals_uint64(job.output->len, SECONDS(1));
  fail_unless(
      largest_difference((gdouble *)job.output->data, job.heard.frames + SECONDS(2), RATE) == 0);
}
GST_END_TEST

/* The pipeline's own message may come as soon as one of the sources is done. */
static GstPadProbeReturn announce_segment_done(GstPad *pad G_GNUC_UNUSED, GstPadProbeInfo *info,
                                               gpointer pipeline) {
  if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) == GST_EVENT_SEGMENT_DONE)
    gst_element_post_message(pipeline,
                             gst_message_new_application(NULL, gst_structure_new_empty("done")));
  return GST_PAD_PROBE_OK;
}

/* The reference ends early in each segment, so the microphone must not wait for it. */
GST_START_TEST(segment_seeks_loop) {
  g_auto(Job) job = {0};
  job_open(&job, SECONDS(3), SECONDS(2.5), NULL);
  preroll(&job);
  g_autoptr(GstElement) aec = gst_bin_get_by_name(GST_BIN(job.pipeline), "aec");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(aec, "src");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, announce_segment_done, job.pipeline,
                    NULL);
  fail_unless(seek(&job, GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT, 0, 3 * GST_SECOND));
  play_until(&job, GST_MESSAGE_APPLICATION);
  fail_unless(seek(&job, GST_SEEK_FLAG_NONE, 0, 3 * GST_SECOND));
  play_until(&job, GST_MESSAGE_EOS);
  fail_unless_equals_uint64(job.output->len, SECONDS(6));
}
GST_END_TEST

/* The file has 8 bytes a frame, and the output 2. */
GST_START_TEST(byte_queries_describe_the_output) {
  const stream noise = white_noise(SECONDS(1), 0.1, 1);
  g_autofree gchar *path = save("microphone", noise);
  free(noise.frames);
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! " PARSE
                     " ! audioconvert ! audio/x-raw,format=S16LE ! rlsecho name=aec ! fakesink "
                     "audiotestsrc ! audio/x-raw,rate=16000 ! aec.reference",
                     path);
  play_until(&(Job){.pipeline = pipeline}, GST_MESSAGE_EOS);
  g_autoptr(GstElement) aec = gst_bin_get_by_name(GST_BIN(pipeline), "aec");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(aec, "src");
  gint64 value = 0;
  fail_unless(gst_pad_query_duration(pad, GST_FORMAT_BYTES, &value));
  fail_unless_equals_int64(value, 2 * SECONDS(1));
  fail_unless(gst_pad_query_convert(pad, GST_FORMAT_BYTES, RATE, GST_FORMAT_TIME, &value));
  fail_unless_equals_int64(value, GST_SECOND / 2);
  g_autoptr(GstQuery) query = gst_query_new_seeking(GST_FORMAT_BYTES);
  gboolean seekable = TRUE;
  fail_unless(gst_pad_query(pad, query));
  gst_query_parse_seeking(query, NULL, &seekable, NULL, NULL);
  fail_if(seekable);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}
GST_END_TEST

/* The reference is resampled by an element that is asked to, or else by rlsecho. */
GST_START_TEST(the_reference_may_have_another_rate) {
  g_autofree gchar *far = scratch_path("far");
  g_autofree gchar *branch =
      g_strdup_printf("filesrc location=%s ! " PARSE
                      " ! audioresample ! audio/x-raw,rate=44100 ! %s ! aec.reference",
                      far, __i__ ? "audioresample" : "identity");
  g_auto(Job) job = {0};
  job_open(&job, SECONDS(5), SECONDS(6), branch);
  play_until(&job, GST_MESSAGE_EOS);
  g_autoptr(GstElement) aec = gst_bin_get_by_name(GST_BIN(job.pipeline), "aec");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(aec, "reference");
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstSysidentStream given;
  fail_unless(gst_sysident_stream_from_caps(&given, caps));
  fail_unless_equals_int(given.rate, __i__ ? RATE : 44100);
  const stream clean = {(gdouble *)job.output->data, job.output->len, 1};
  const gdouble found = ratio_to_error(job.scene.echo, clean, job.scene.local, RATE, 3, 5);
  /* Resampling twice takes the top of the band from the reference, but not from its echo. */
  fail_unless(found > 20, "only %.1f dB", found);
}
GST_END_TEST

/* With no queues, and the microphone first or last. */
GST_START_TEST(one_thread_may_bring_both_streams) {
  g_autoptr(Posted) posted = run_pipeline(
      "identtestsrc num-buffers=50 samplesperbuffer=1000 ! audio/x-raw,rate=16000 ! deinterleave "
      "name=split rlsecho name=aec ! fakesink split.src_%d ! aec.sink split.src_%d ! aec.reference",
      __i__, 1 - __i__);
  const GstStructure *last = posted_report(posted, -1);
  fail_unless_equals_uint64(report_count(last, "offset"), 50000);
  fail_unless_equals_uint64(report_count(last, "reference-missing"), 0);
}
GST_END_TEST

/* The microphone's branch has no queue, and comes first. A resampler holds the last of the
 * reference back until the EOS. */
GST_START_TEST(the_reference_may_need_the_microphones_thread) {
  static const gchar *const branches[] = {"queue", "queue ! audioresample ! audio/x-raw,rate=32000",
                                          "audioresample ! audio/x-raw,rate=32000"};
  g_autoptr(Posted) posted =
      run_pipeline("audiotestsrc num-buffers=100 samplesperbuffer=1000 ! audio/x-raw,rate=16000 ! "
                   "tee name=split "
                   "! rlsecho name=aec ! fakesink split. ! %s ! aec.reference",
                   branches[__i__]);
  const GstStructure *last = posted_report(posted, -1);
  fail_unless_equals_uint64(report_count(last, "offset"), 100000);
  fail_unless_equals_uint64(report_count(last, "reference-missing"), 0);
}
GST_END_TEST

GST_START_TEST(a_file_does_not_wait_for_ever_for_a_live_reference) {
  g_autoptr(Posted) posted =
      run_pipeline("audiotestsrc num-buffers=9 samplesperbuffer=1000 ! rlsecho name=aec ! fakesink "
                   "audiotestsrc is-live=true ! valve drop=true ! aec.reference");
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "reference-missing"), 9000);
}
GST_END_TEST

static GBytes *cleaned_in_layout(const gchar *layout) {
  g_autofree gchar *path = scratch_path(layout);
  g_autofree gchar *source =
      g_strdup_printf("identtestsrc num-buffers=30 samplesperbuffer=1000 ! audioconvert ! "
                      "audio/x-raw,format=F32LE,rate=16000,channels=2,layout=%s",
                      layout);
  g_autoptr(Posted) posted =
      run_pipeline("%s ! rlsecho name=aec ! audioconvert ! audio/x-raw,layout=interleaved ! "
                   "filesink location=%s %s ! rlsechoprobe ! aec.reference",
                   source, path, source);
  fail_unless(gst_sysident_get_number(posted_report(posted, -1), "erle", 0) > 10);
  gchar *bytes = NULL;
  gsize size = 0;
  fail_unless(g_file_get_contents(path, &bytes, &size, NULL));
  fail_unless_equals_uint64(size, sizeof(gfloat) * 2 * 30000);
  return g_bytes_new_take(bytes, size);
}

GST_START_TEST(the_layout_changes_nothing) {
  g_autoptr(GBytes) interleaved = cleaned_in_layout("interleaved");
  g_autoptr(GBytes) planar = cleaned_in_layout("non-interleaved");
  fail_unless(g_bytes_equal(interleaved, planar));
}
GST_END_TEST

GST_START_TEST(encoded_audio_does_not_link) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch("fakesrc ! audio/x-opus ! rlsecho", &error);
  gst_object_ref_sink(pipeline);
  fail_unless(g_error_matches(error, GST_PARSE_ERROR, GST_PARSE_ERROR_LINK));
}
GST_END_TEST

GST_START_TEST(the_microphone_gets_the_caps_that_downstream_wants) {
  g_autoptr(Posted) posted = run_pipeline(
      "audiotestsrc num-buffers=9 samplesperbuffer=1000 ! rlsecho name=aec ! "
      "audio/x-raw,format=S32LE,rate=32000,channels=8,channel-mask=(bitmask)0 ! fakesink "
      "audiotestsrc ! audio/x-raw,rate=32000,channels=2 ! aec.reference");
  fail_unless_equals_int(posted->errors->len, 0);
  fail_unless_equals_uint64(report_count(posted_report(posted, -1), "offset"), 9000);
}
GST_END_TEST

static Suite *files_suite(void) {
  Suite *suite = suite_create("rlsecho-files");
  TCase *tests = add_case(suite);
  tcase_add_loop_test(tests, files_of_any_lengths_pair_exactly_and_run_again_alike, 0, 5);
  tcase_add_test(tests, a_seek_after_the_end_is_exact_and_keeps_the_model);
  tcase_add_loop_test(tests, seeks_need_no_reference, 0, 3);
  tcase_add_test(tests, segment_seeks_loop);
  tcase_add_test(tests, byte_queries_describe_the_output);
  tcase_add_loop_test(tests, the_reference_may_have_another_rate, 0, 2);
  tcase_add_loop_test(tests, one_thread_may_bring_both_streams, 0, 2);
  tcase_add_loop_test(tests, the_reference_may_need_the_microphones_thread, 0, 3);
  tcase_add_test(tests, a_file_does_not_wait_for_ever_for_a_live_reference);
  tcase_add_test(tests, the_layout_changes_nothing);
  tcase_add_test(tests, encoded_audio_does_not_link);
  tcase_add_test(tests, the_microphone_gets_the_caps_that_downstream_wants);
  return suite;
}

GST_CHECK_MAIN(files)
