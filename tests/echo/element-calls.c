/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* rlsecho in simulated calls. One thread plays both streams and sets the clocks, so the output of
 * each buffer of the microphone must be there when its push returns. */
#include "rig.h"

#include "gstsysidentvalues.h"

#define MS(count) ((GstClockTimeDiff)((count) * (gdouble)GST_MSECOND))
/* Of an audio sink's buffer, by default. */
#define SINK_BUFFER_MS 200
#define NOTE_PERIOD SECONDS(0.035)
/* The playback pipeline's clock and base time, against the capture pipeline's. */
#define OTHER_EPOCH (1000 * GST_SECOND)
#define OTHER_BASE (3 * GST_SECOND)

typedef struct {
  const gchar *properties;
  gdouble seconds;
  gdouble latency_ms;    /* of the pipeline: from a timestamp to the loudspeaker */
  gdouble lead_ms;       /* by which a buffer arrives before it is played; 0 is SINK_BUFFER_MS */
  gdouble delay_ms;      /* from the loudspeaker to the microphone, as it seems */
  gdouble ppm;           /* by which the microphone's clock is the faster */
  gboolean stamps_drift; /* the timestamps show that */
  gdouble loss;          /* share of the far end's buffers */
  gdouble pause[2];      /* seconds between which the far end sends nothing */
  gdouble note[2];       /* seconds between which it repeats itself, as a held note does */
  gboolean probed, speech;
} Plan;

typedef struct {
  Plan plan;
  Rig rig;
  GstHarness *player; /* of the reference pad or a probe; may be NULL */
  gboolean *lost;     /* [buffer] */
  gsize heard, played;
  GArray *output;
} Call;

static void call_clear(Call *call) {
  if (call->plan.probed)
    g_clear_pointer(&call->player, gst_harness_teardown);
  rig_clear(&call->rig);
  g_free(call->lost);
  g_array_unref(call->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Call, call_clear)

static void make_scene(Call *call) {
  const Plan *plan = &call->plan;
  const stream far = plan->speech ? synthetic_talker(RATE, plan->seconds, 3)
                                  : white_noise(SECONDS(plan->seconds), SPEECH_LEVEL, 3);
  for (gsize t = SECONDS(plan->note[0]); t < SECONDS(plan->note[1]); t++)
    far.frames[t] = far.frames[t - NOTE_PERIOD];
  si_random random = {1};
  call->lost = g_new(gboolean, far.length / TEN_MS);
  for (gsize i = 0; i < far.length / TEN_MS; i++) {
    call->lost[i] = si_random_uniform(&random) < plan->loss ||
                    (i * TEN_MS >= SECONDS(plan->pause[0]) && i * TEN_MS < SECONDS(plan->pause[1]));
    scale_by(stream_part(far, i * TEN_MS, (i + 1) * TEN_MS), !call->lost[i]);
  }
  const stream room = synthetic_room(RATE, 0.15, 1);
  scene *s = &call->rig.scene;
  scene_free(s);
  free(call->rig.heard.frames);
  *s = scene_new(RATE, far, room);
  scale_by(s->local, 0.1);
  if (plan->ppm != 0)
    add_drift(s, plan->ppm);
  delay_by(s->echo, SECONDS((plan->latency_ms + plan->delay_ms) / 1000 - DIRECT_PATH_SECONDS));
  call->rig.heard = microphone_of(s);
  free(far.frames);
  free(room.frames);
}

static void start_probe(Call *call, const gchar *launch, guint rate, guint channels) {
  call->player = harness_new(launch, GST_AUDIO_FORMAT_F64, rate, channels);
  gst_harness_set_drop_buffers(call->player, TRUE);
  gst_harness_use_testclock(call->player);
  g_autoptr(GstElement) probe = GST_IS_BIN(call->player->element)
                                    ? gst_harness_find_element(call->player, "rlsechoprobe")
                                    : gst_object_ref(call->player->element);
  gst_element_set_base_time(probe, OTHER_EPOCH + OTHER_BASE);
  gst_harness_push_upstream_event(call->player, gst_event_new_latency(MS(call->plan.latency_ms)));
}

static Call call_new(Plan plan) {
  Call call = {
      .plan = plan,
      .rig = rig_new_live(plan.properties ? plan.properties : "", !plan.probed),
      .output = g_array_new(FALSE, FALSE, sizeof(gdouble)),
  };
  call.plan.lead_ms = plan.lead_ms != 0 ? plan.lead_ms : SINK_BUFFER_MS;
  call.player = call.rig.reference;
  make_scene(&call);
  if (!plan.probed)
    gst_harness_push_upstream_event(call.rig.microphone,
                                    gst_event_new_latency(MS(plan.latency_ms)));
  return call;
}

/* A probe's clock keeps step with its samples. */
static void play_until(Call *call, GstClockTimeDiff now) {
  const Plan *plan = &call->plan;
  const gdouble stretch = 1 + plan->ppm * 1e-6;
  if (plan->probed && call->player)
    gst_harness_set_time(call->player, OTHER_EPOCH + OTHER_BASE + llround((gdouble)now / stretch));
  for (; call->played + TEN_MS <= call->rig.scene.far.length; call->played += TEN_MS) {
    const gdouble stamp = (gdouble)call->played * GST_SECOND / RATE;
    if (llround(stamp * stretch) + MS(plan->latency_ms - plan->lead_ms) > now)
      break;
    if (!call->player || call->lost[call->played / TEN_MS])
      continue;
    GstBuffer *buffer = buffer_of(call->rig.scene.far, call->played, TEN_MS);
    GST_BUFFER_PTS(buffer) = llround(plan->stamps_drift ? stamp * stretch : stamp);
    fail_unless_equals_int(gst_harness_push(call->player, buffer), GST_FLOW_OK);
  }
}

static void talk_until(Call *call, gdouble seconds) {
  GstHarness *microphone = call->rig.microphone;
  for (; call->heard < SECONDS(seconds); call->heard += TEN_MS) {
    const GstClockTime now = (call->heard + TEN_MS) * GST_SECOND / RATE;
    gst_harness_set_time(microphone, now);
    play_until(call, (GstClockTimeDiff)now);
    fail_unless_equals_int(
        gst_harness_push(microphone, buffer_of(call->rig.heard, call->heard, TEN_MS)), GST_FLOW_OK);
    g_autoptr(GArray) part = pull_doubles(microphone);
    g_array_append_vals(call->output, part->data, part->len);
    fail_unless(call->output->len + LATENCY >= call->heard + TEN_MS, "the microphone is held");
  }
}

static void assert_each_second(const Call *call, gdouble from, gdouble to, gdouble least) {
  gdouble worst = INFINITY;
  for (gint second = 0; from + second + 1 <= to; second++) {
    const gdouble found =
        rig_attenuation(&call->rig, call->output, from + second, from + second + 1);
    fail_unless(found > least, "%.1f dB after %g s", found, from + second);
    worst = fmin(worst, found);
  }
  g_print("# the worst second from %g to %g s: %.1f dB\n", from, to, worst);
}

/* Returns the last report's delay. */
static gdouble assert_quietly_cancelling(const Call *call) {
  g_autoptr(Posted) posted = harness_posted(call->rig.microphone);
  fail_unless(posted->warnings->len == 0, "%s",
              posted->warnings->len ? (gchar *)posted->warnings->pdata[0] : "");
  const GstStructure *last = posted_report(posted, -1);
  fail_unless_equals_string(gst_structure_get_string(last, "state"), "cancelling");
  return gst_sysident_get_number(last, "delay", NAN);
}

GST_START_TEST(the_reference_is_placed_where_it_is_played) {
  static const Plan plans[] = {
      {.latency_ms = 220, .delay_ms = 1},
      {.latency_ms = 520, .delay_ms = -50},
      {.latency_ms = 1220, .delay_ms = 80},
      {.latency_ms = 1220, .delay_ms = -20, .probed = TRUE, .properties = "probe=speaker"},
      /* The headroom gives way to a long delay, and to a sink with a short buffer. */
      {.latency_ms = 220, .delay_ms = 470},
      {.latency_ms = 320, .delay_ms = 10, .lead_ms = 20},
      /* A sink that plays what comes, when it comes. */
      {.delay_ms = 150, .lead_ms = -120},
      /* A recording of the loudspeaker, which no latency delays. */
      {.latency_ms = 300, .delay_ms = -290, .lead_ms = 290},
      {.latency_ms = 900, .delay_ms = -880, .lead_ms = 890},
  };
  Plan plan = plans[__i__];
  plan.seconds = 9.5;
  g_auto(Call) call = call_new(plan);
  if (plan.probed)
    start_probe(&call, "rlsechoprobe name=speaker", RATE, 1);
  talk_until(&call, 9.1);
  assert_each_second(&call, __i__ < 4 ? 4 : 8, 9, 40);
  const gdouble delay = assert_quietly_cancelling(&call);
  fail_unless(fabs(delay - plan.delay_ms) < 3, "the delay is given as %g", delay);
}
GST_END_TEST

GST_START_TEST(speech_is_cancelled_within_three_seconds) {
  g_auto(Call) call = call_new((Plan){.seconds = 4, .latency_ms = 420, .speech = TRUE});
  talk_until(&call, 3.5);
  assert_each_second(&call, 2.42, 3.42, 25);
}
GST_END_TEST

GST_START_TEST(losses_and_a_pause_keep_the_model) {
  g_auto(Call) call = call_new(
      (Plan){.seconds = 8, .latency_ms = 400, .delay_ms = 20, .loss = 0.05, .pause = {4, 5.5}});
  talk_until(&call, 7.5);
  assert_each_second(&call, 3, 4, 40);
  assert_each_second(&call, 5.9, 6.9, 40);
  assert_quietly_cancelling(&call);
}
GST_END_TEST

/* With timestamps that show the drift, without, and through a probe. The short runs have a short
 * range, so that the echo soon reaches either end. SYSIDENT_RUNS makes them ten minutes. */
GST_START_TEST(clocks_that_drift_apart_keep_the_model) {
  const gboolean whole = g_getenv("SYSIDENT_RUNS") != NULL;
  const gboolean probed = __i__ >= 4;
  g_autofree gchar *properties =
      g_strconcat(whole ? "" : "tail=160 max-delay=100", probed ? " probe=speaker" : "", NULL);
  const Plan plan = {
      .properties = properties,
      .seconds = whole ? 602 : 76,
      .latency_ms = 300,
      .delay_ms = 8,
      .ppm = __i__ % 2 ? 300 : -300,
      .stamps_drift = __i__ < 2,
      .probed = probed,
      .speech = TRUE,
  };
  g_auto(Call) call = call_new(plan);
  if (plan.probed)
    start_probe(&call, "rlsechoprobe name=speaker", RATE, 1);
  talk_until(&call, plan.seconds - 1);
  assert_each_second(&call, 8, plan.seconds - 2, 25);
  assert_quietly_cancelling(&call);
}
GST_END_TEST

/* The canceller sees a delay of about one period, so the note seems to have an echo with none. */
GST_START_TEST(a_held_note_keeps_the_model_of_drifting_clocks) {
  g_auto(Call) call = call_new((Plan){.seconds = 12,
                                      .latency_ms = 300,
                                      .delay_ms = -58,
                                      .ppm = -300,
                                      .speech = TRUE,
                                      .note = {8, 8.7}});
  talk_until(&call, 11.1);
  assert_each_second(&call, 8, 11, 25);
}
GST_END_TEST

/* The first probe of a process gets the name that is looked for by default. */
GST_START_TEST(a_probe_may_come_and_go) {
  g_auto(Call) call = call_new((Plan){.seconds = 12, .latency_ms = 250, .probed = TRUE});
  talk_until(&call, 1);
  start_probe(&call, "rlsechoprobe name=rlsechoprobe0", RATE, 1);
  talk_until(&call, 5);
  assert_each_second(&call, 3.9, 4.9, 40);
  g_clear_pointer(&call.player, gst_harness_teardown);
  talk_until(&call, 8);
  g_autoptr(Posted) posted = harness_posted(call.rig.microphone);
  assert_one_warning(posted, "the probe property");
  fail_unless_equals_string(gst_structure_get_string(posted_report(posted, -1), "state"),
                            "no-reference");
  start_probe(&call, "rlsechoprobe name=rlsechoprobe0", RATE, 1);
  talk_until(&call, 11.5);
  assert_each_second(&call, 10.4, 11.4, 40);
  assert_quietly_cancelling(&call);

  gst_element_set_state(call.rig.microphone->element, GST_STATE_NULL);
  play_until(&call, 12 * GST_SECOND);
}
GST_END_TEST

/* Such as a prompt of speech synthesis, which comes whole. */
GST_START_TEST(what_a_probe_prerolls_is_cancelled) {
  g_auto(Call) call = call_new(
      (Plan){.seconds = 5, .latency_ms = 250, .probed = TRUE, .properties = "probe=speaker"});
  start_probe(&call, "rlsechoprobe name=speaker", RATE, 1);
  gst_element_set_state(call.player->element, GST_STATE_PAUSED);
  call.played = call.rig.scene.far.length;
  gst_harness_push(call.player, buffer_of(call.rig.scene.far, 0, call.played));
  gst_element_set_state(call.player->element, GST_STATE_PLAYING);
  talk_until(&call, 4.1);
  assert_each_second(&call, 3, 4, 40);
}
GST_END_TEST

/* Another call is under way, whose probe has the same name. */
GST_START_TEST(a_probe_in_the_same_pipeline_comes_first) {
  g_auto(Call) call = call_new(
      (Plan){.seconds = 5, .latency_ms = 250, .probed = TRUE, .properties = "probe=speaker"});
  start_probe(&call, "rlsechoprobe name=speaker", RATE, 1);
  g_autoptr(GstHarness) other = g_steal_pointer(&call.player);
  const stream noise = white_noise(SECONDS(5), SPEECH_LEVEL, 4);
  gst_harness_push(other, buffer_of(noise, 0, SECONDS(1)));
  start_probe(&call, "rlsechoprobe name=speaker", RATE, 1);
  g_autoptr(GstObject) pipeline = gst_object_ref_sink(gst_pipeline_new(NULL));
  GstObject *members[] = {GST_OBJECT(call.player->element),
                          GST_OBJECT(call.rig.microphone->element)};
  /* Adding them to the bin would unlink them from their harnesses. */
  for (gsize i = 0; i < G_N_ELEMENTS(members); i++)
    fail_unless(gst_object_set_parent(members[i], pipeline));
  for (gsize second = 1; second < 5; second++) {
    talk_until(&call, (gdouble)second + 0.1);
    gst_harness_push(other, buffer_of(noise, SECONDS(second), SECONDS(1)));
  }
  assert_each_second(&call, 3, 4, 40);
  for (gsize i = 0; i < G_N_ELEMENTS(members); i++)
    gst_object_unparent(members[i]);
  free(noise.frames);
}
GST_END_TEST

GST_START_TEST(a_probe_of_another_name_is_not_heard) {
  g_auto(Call) call = call_new(
      (Plan){.seconds = 1, .latency_ms = 250, .probed = TRUE, .properties = "probe=speaker"});
  start_probe(&call, "rlsechoprobe name=rlsechoprobe0", RATE, 1);
  talk_until(&call, 1);
  fail_unless(largest_difference((gdouble *)call.output->data, call.rig.heard.frames,
                                 call.output->len) == 0);
}
GST_END_TEST

GST_START_TEST(a_probe_may_have_another_rate_and_more_channels) {
  static const gchar *const layouts[] = {"rate=44100,channels=2",
                                         "rate=96000,channels=6,channel-mask=(bitmask)0x3f"};
  g_auto(Call) call = call_new((Plan){.seconds = 7,
                                      .latency_ms = 250,
                                      .delay_ms = 30,
                                      .probed = TRUE,
                                      .speech = TRUE,
                                      .properties = "probe=speaker"});
  g_autofree gchar *launch = g_strdup_printf(
      "audioconvert ! audioresample ! audio/x-raw,%s ! rlsechoprobe name=speaker", layouts[__i__]);
  start_probe(&call, launch, RATE, 1);
  talk_until(&call, 6.1);
  assert_each_second(&call, 4, 6, 20);
  const gdouble delay = assert_quietly_cancelling(&call);
  fail_unless(fabs(delay - 30) < 3, "the delay is given as %g", delay);
}
GST_END_TEST

GST_START_TEST(an_echo_beyond_max_delay_gets_one_warning) {
  g_auto(Call) call = call_new((Plan){.seconds = 6, .latency_ms = 250, .delay_ms = 700});
  talk_until(&call, 6);
  g_autoptr(Posted) posted = harness_posted(call.rig.microphone);
  assert_one_warning(posted, "comes 700 ms after the reference, which is beyond max-delay");
}
GST_END_TEST

static Suite *calls_suite(void) {
  Suite *suite = suite_create("rlsecho-calls");
  TCase *tests = add_case(suite);
  tcase_add_loop_test(tests, the_reference_is_placed_where_it_is_played, 0, 9);
  tcase_add_test(tests, speech_is_cancelled_within_three_seconds);
  tcase_add_test(tests, losses_and_a_pause_keep_the_model);
  tcase_add_loop_test(tests, clocks_that_drift_apart_keep_the_model, 0, 6);
  tcase_add_test(tests, a_held_note_keeps_the_model_of_drifting_clocks);
  tcase_add_test(tests, a_probe_may_come_and_go);
  tcase_add_test(tests, what_a_probe_prerolls_is_cancelled);
  tcase_add_test(tests, a_probe_in_the_same_pipeline_comes_first);
  tcase_add_test(tests, a_probe_of_another_name_is_not_heard);
  tcase_add_loop_test(tests, a_probe_may_have_another_rate_and_more_channels, 0, 2);
  tcase_add_test(tests, an_echo_beyond_max_delay_gets_one_warning);
  return suite;
}

GST_CHECK_MAIN(calls)
