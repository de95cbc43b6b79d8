/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho's model, through an identlog file and back in by model-location. */
#include "rig.h"

#include <glib/gstdio.h>

#define PARSE "rawaudioparse pcm-format=f64le sample-rate=%u num-channels=%u"
#define CUT 4

static gchar *save_part(const gchar *name, stream signal, gsize first, gsize end) {
  gchar *path = scratch_path(name);
  const gsize size = (end - first) * signal.channels * sizeof(gdouble);
  fail_unless(g_file_set_contents(path, (gchar *)stream_at(signal, first, 0), (gssize)size, NULL));
  return path;
}

static gchar *log_path(void) {
  return scratch_path("echo.jsonl");
}

/* Cleans frames `first` to `end` of a scene into the file "clean", and logs to log_path(). */
static Posted *clean_part(const scene *s, gsize first, gsize end, const gchar *properties) {
  const stream heard = microphone_of(s);
  g_autofree gchar *microphone = save_part("microphone", heard, first, end);
  g_autofree gchar *far = save_part("far", s->far, first, end);
  g_autofree gchar *clean = scratch_path("clean");
  g_autofree gchar *log = log_path();
  free(heard.frames);
  return run_pipeline(
      "rlsecho name=aec %s ! identlog location=%s ! filesink location=%s "
      "filesrc location=%s ! " PARSE " ! aec.sink filesrc location=%s ! " PARSE " ! aec.reference",
      properties, log, clean, microphone, s->rate, heard.channels, far, s->rate, s->far.channels);
}

static Posted *resume_part(const scene *s, gsize first, gsize end, const gchar *properties) {
  g_autofree gchar *log = log_path();
  g_autofree gchar *all = g_strdup_printf("model-location=%s %s", log, properties);
  return clean_part(s, first, end, all);
}

/* Over the first 0.3 s of the file "clean", which starts at frame `first` of the scene. */
static gdouble first_attenuation(const scene *s, gsize first) {
  g_autofree gchar *path = scratch_path("clean");
  g_autofree gchar *bytes = NULL;
  gsize size = 0;
  fail_unless(g_file_get_contents(path, &bytes, &size, NULL) &&
              size >= SECONDS(0.3) * sizeof(gdouble));
  const stream clean = {(gdouble *)bytes, size / sizeof(gdouble), 1};
  return ratio_to_error(stream_part(s->echo, first, s->echo.length), clean,
                        stream_part(s->local, first, s->local.length), RATE, 0, 0.3);
}

/* Noise, always in the same room and 100 ms late, so that a cut falls in the middle of an echo. */
static scene noise_scene(guint64 seed) {
  const stream room = synthetic_room(RATE, 0.25, 1);
  const stream far = white_noise(SECONDS(CUT + 1), SPEECH_LEVEL, seed);
  const scene s = {RATE, far, convolved(far, room), white_noise(far.length, NOISE_LEVEL, 0)};
  delay_by(s.echo, SECONDS(0.1));
  free(room.frames);
  return s;
}

static guint count_models(const Posted *posted) {
  guint count = 0;
  for (guint i = 0; i < posted->reports->len; i++)
    count +=
        gst_structure_has_field_typed(posted_report(posted, (gint)i), "saved-state", G_TYPE_BYTES);
  return count;
}

/* The first part ends on a report or between two; the second is its rest or a new recording. */
GST_START_TEST(a_stored_model_cancels_from_the_first_frames) {
  const gsize cut = SECONDS(CUT) + (__i__ % 2 ? 123 : 0);
  const gboolean same = __i__ / 2;
  scene scenes[] = {noise_scene(1), noise_scene(same ? 1 : 2)};
  g_autoptr(Posted) learnt = clean_part(&scenes[0], 0, cut, "");
  fail_unless(first_attenuation(&scenes[0], 0) < 10);
  fail_unless(learnt->reports->len > 0 && count_models(learnt) == 0);

  const gsize start = same ? cut : 0;
  g_autoptr(Posted) resumed = resume_part(&scenes[1], start, start + SECONDS(0.5), "");
  fail_unless_equals_int(resumed->errors->len + resumed->warnings->len, 0);
  const gdouble found = first_attenuation(&scenes[1], start);
  fail_unless(found > 30, "only %.1f dB", found);
  scene_free(&scenes[0]);
  scene_free(&scenes[1]);
}
GST_END_TEST

GST_START_TEST(a_huge_model_is_stored_as_its_responses) {
  scene scenes[] = {noise_scene(1), noise_scene(2)};
  for (gsize i = 0; i < 2; i++)
    scenes[i].far = merged(scenes[i].far, stream_new(scenes[i].far.length, 1));
  posted_free(clean_part(&scenes[0], 0, SECONDS(CUT), "tail=1000"));
  g_autofree gchar *log = log_path();
  GStatBuf file;
  fail_unless(g_stat(log, &file) == 0 && file.st_size < 500000);
  posted_free(resume_part(&scenes[1], 0, SECONDS(0.5), "tail=1000"));
  const gdouble found = first_attenuation(&scenes[1], 0);
  /* The DC trackers start afresh, which on white noise caps this near 30 dB. */
  fail_unless(found > 25, "only %.1f dB", found);
  scene_free(&scenes[0]);
  scene_free(&scenes[1]);
}
GST_END_TEST

/* The gap drains the canceller exactly onto a report, before anything says that it is the last. */
GST_START_TEST(a_stream_that_ends_in_a_gap_keeps_its_model) {
  g_autofree gchar *log = log_path();
  g_autofree gchar *launch = g_strdup_printf("rlsecho ! identlog location=%s", log);
  GstHarness *harness = harness_new(launch, GST_AUDIO_FORMAT_F64, RATE, 1);
  scene s = noise_scene(1);
  push_frames(harness, s.echo.frames, 0, SECONDS(1), TEN_MS);
  gst_harness_push_event(harness, gst_event_new_gap(GST_SECOND, GST_SECOND));
  gst_harness_push_event(harness, gst_event_new_eos());
  for (GstBuffer *buffer = NULL; gst_harness_pull_until_eos(harness, &buffer) && buffer;)
    gst_buffer_unref(buffer);
  gst_harness_teardown(harness);
  g_autoptr(Posted) posted = resume_part(&s, 0, TEN_MS, "");
  fail_unless_equals_int(posted->errors->len, 0);
  scene_free(&s);
}
GST_END_TEST

/* Until the reference comes, only the model can say how many channels it has. */
GST_START_TEST(a_stereo_model_waits_for_its_reference) {
  scene s = noise_scene(1);
  s.far = merged(s.far, white_noise(s.far.length, SPEECH_LEVEL, 2));
  posted_free(clean_part(&s, 0, SECONDS(CUT), ""));
  g_autofree gchar *log = log_path();
  g_autofree gchar *properties = g_strdup_printf("model-location=%s adapt=false", log);
  g_auto(Rig) rig = rig_new(properties, FALSE);
  rig_push(&rig, 0, SECONDS(1));
  rig_link_reference(&rig, GST_AUDIO_FORMAT_F64, RATE, 2);
  scene_free(&rig.scene);
  free(rig.heard.frames);
  rig.scene = s;
  rig.heard = microphone_of(&s);
  rig_push(&rig, SECONDS(1), SECONDS(2));
  g_autoptr(GArray) output = rig_finish(&rig);
  fail_unless(rig_attenuation(&rig, output, 1.5, 2) > 30);
}
GST_END_TEST

static gchar *read_log(void) {
  g_autofree gchar *log = log_path();
  g_autofree gchar *text = NULL;
  fail_unless(g_file_get_contents(log, &text, NULL, NULL));
  return g_strdup(text);
}

GST_START_TEST(a_model_that_does_not_fit_is_refused_and_kept) {
  static const gchar *const reasons[] = {
      "tail was 256 ms, and is now 128 ms", "rate was 16000 Hz, and is now 8000 Hz",
      "microphones was 1, and is now 2", "references was 1, and is now 2"};
  scene s = noise_scene(1);
  posted_free(clean_part(&s, 0, SECONDS(1), ""));
  g_autofree gchar *before = read_log();
  if (__i__ == 1)
    s.rate = 8000;
  if (__i__ == 2) {
    s.echo = merged(s.echo, copy_of(s.echo));
    s.local = merged(s.local, copy_of(s.local));
  }
  if (__i__ == 3)
    s.far = merged(s.far, copy_of(s.far));
  g_autoptr(Posted) posted = resume_part(&s, 0, SECONDS(1), __i__ == 0 ? "tail=128" : "");
  assert_one_error(posted, reasons[__i__]);
  g_autofree gchar *after = read_log();
  fail_unless(g_str_equal(before, after), "the file was changed");
  scene_free(&s);
}
GST_END_TEST

GST_START_TEST(a_file_without_a_sound_echo_model_is_refused) {
  static const gchar *const reasons[] = {"is damaged", "has no saved-state", "not from rlsecho",
                                         "No such file"};
  scene s = noise_scene(1);
  posted_free(clean_part(&s, 0, SECONDS(1), ""));
  g_autofree gchar *log = log_path();
  g_autofree gchar *text = read_log();
  gchar *field = strstr(text, "saved-state");
  if (__i__ == 0)
    field[1000] = field[1000] == 'A' ? 'B' : 'A';
  if (__i__ == 1)
    *g_strrstr(text, "{") = '\0';
  fail_unless(g_file_set_contents(log, text, -1, NULL));
  if (__i__ == 2)
    posted_free(run_pipeline(
        "identtestsrc num-buffers=3 ! rlsident ! identlog location=%s ! fakesink", log));
  if (__i__ == 3)
    g_remove(log);
  g_autoptr(Posted) posted =
      run_pipeline("audiotestsrc num-buffers=1 ! rlsecho model-location=%s ! fakesink", log);
  fail_unless(posted->errors->len > 0 && strstr(posted->errors->pdata[0], reasons[__i__]),
              "wanted \"%s\"", reasons[__i__]);
  scene_free(&s);
}
GST_END_TEST

static Suite *models_suite(void) {
  Suite *suite = suite_create("rlsecho-models");
  TCase *tests = add_case(suite);
  tcase_add_loop_test(tests, a_stored_model_cancels_from_the_first_frames, 0, 4);
  tcase_add_test(tests, a_huge_model_is_stored_as_its_responses);
  tcase_add_test(tests, a_stream_that_ends_in_a_gap_keeps_its_model);
  tcase_add_test(tests, a_stereo_model_waits_for_its_reference);
  tcase_add_loop_test(tests, a_model_that_does_not_fit_is_refused_and_kept, 0, 4);
  tcase_add_loop_test(tests, a_file_without_a_sound_echo_model_is_refused, 0, 4);
  return suite;
}

GST_CHECK_MAIN(models)
