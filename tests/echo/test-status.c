/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the canceller says of its inputs, and how it follows a reference that is realigned. */
#include "cancellers.h"
#include "expect.h"

#include <stdlib.h>

enum {
  RATE = 16000,
};

static sysident_echo_status status_after(unsigned rate, stream far, stream microphone) {
  const sysident_echo_settings settings = echo_settings_for(rate, far, microphone);
  sysident_echo *echo = create_echo(&settings);
  free(cancel_with(echo, far, microphone, 1000).frames);
  const sysident_echo_status status = sysident_echo_read_status(echo);
  sysident_echo_destroy(echo);
  return status;
}

static void expect_plain(sysident_echo_status status, sysident_echo_state state) {
  EXPECT(status.state == state && !status.identical && status.distant_echo == 0 &&
             status.initial_silence == 0,
         "state %d for %d, identical %d, late by %g, silent for %g", status.state, state,
         status.identical, status.distant_echo, status.initial_silence);
}

static void the_state_follows_the_signals(void) {
  for (uint64_t seed = 1; seed <= 3; seed++) {
    scene s = synthetic_scene(RATE, 8, seed);
    const stream talker = synthetic_talker(RATE, 8, seed + 10);
    expect_plain(status_after(RATE, s.far, s.echo), SYSIDENT_ECHO_CANCELLING);
    expect_plain(status_after(RATE, s.far, talker), SYSIDENT_ECHO_NO_ECHO);
    expect_plain(status_after(RATE, s.far, stream_part(talker, 0, RATE)), SYSIDENT_ECHO_SEARCHING);
    EXPECT(status_after(RATE, s.far, s.far).identical, "a copy passes");

    scale_by(s.far, 1e-4);
    const sysident_echo_status silent = status_after(RATE, s.far, talker);
    EXPECT(silent.state == SYSIDENT_ECHO_NO_REFERENCE && fabs(silent.initial_silence - 8) < 0.01,
           "state %d, silent for %g", silent.state, silent.initial_silence);
    free(talker.frames);
    scene_free(&s);
  }
}

static void an_echo_beyond_max_delay_is_measured(void) {
  static const unsigned rates[] = {8000, 16000, 44100};
  static const double delays[] = {2.8, 0.6, 1.2};
  for (size_t i = 0; i < COUNT_OF(rates); i++) {
    scene s = synthetic_scene(rates[i], 6, i + 1);
    delay_by(s.echo, (size_t)(delays[i] * rates[i]));
    const stream microphone = microphone_of(&s);
    const sysident_echo_status status = status_after(rates[i], s.far, microphone);
    EXPECT(status.state == SYSIDENT_ECHO_NO_ECHO &&
               fabs(status.distant_echo / 1000 - delays[i] - DIRECT_PATH_SECONDS) < 0.002,
           "state %d, and %g ms for %g s", status.state, status.distant_echo, delays[i]);
    free(microphone.frames);
    scene_free(&s);
  }
}

static void the_total_erle_spans_the_stream(void) {
  scene s = synthetic_scene(RATE, 2, 1);
  const sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_echo *echo = create_echo(&settings);
  const size_t latency = sysident_echo_latency(echo);
  const stream out = stream_new(s.echo.length + latency, 1);
  for (size_t at = 0; at < s.echo.length; at += RATE / 2) {
    sysident_echo_take_erle(echo);
    sysident_echo_process(echo, s.echo.frames + at, s.far.frames + at, RATE / 2, out.frames + at);
  }
  sysident_echo_drain(echo, latency, out.frames + s.echo.length);
  scale_by(s.local, 0);
  const double wanted =
      ratio_to_error(s.echo, stream_part(out, latency, out.length), s.local, RATE, 0, 2);
  const double total = sysident_echo_read_status(echo).erle_total;
  EXPECT(fabs(total - wanted) < 1e-6, "%g dB for %g", total, wanted);
  sysident_echo_destroy(echo);
  free(out.frames);
  scene_free(&s);
}

/* The attenuation in the half second after the reference is moved, in mid-hop. */
static double after_realigning(int hops) {
  const size_t cut = 4 * RATE + 33;
  scene s = synthetic_scene(RATE, 5, 2);
  delay_by(s.echo, RATE / 10);
  const stream heard = microphone_of(&s);
  const sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_echo *echo = create_echo(&settings);
  sysident_echo_process(echo, heard.frames, s.far.frames, cut, heard.frames);
  const double before = sysident_echo_read_timing(echo).delay;

  const double *moved = s.far.frames + cut + (ptrdiff_t)hops * sysident_echo_hop(echo);
  if (hops != 0)
    sysident_echo_realign(echo, hops, moved - sysident_echo_history(echo));
  sysident_echo_process(echo, heard.frames + cut, moved, RATE * 6 / 10, heard.frames + cut);
  const double after = sysident_echo_read_timing(echo).delay;
  EXPECT(fabs(after - before - 5 * hops) < 1, "the delay goes from %g to %g", before, after);

  const stream clean = stream_part(heard, sysident_echo_latency(echo), heard.length);
  const double attenuation = ratio_to_error(s.echo, clean, s.local, RATE, 4, 4.5);
  sysident_echo_destroy(echo);
  free(heard.frames);
  scene_free(&s);
  return attenuation;
}

static void a_realignment_keeps_the_model(void) {
  static const int moves[] = {-16, -4, 1, 4, 40};
  const double unmoved = after_realigning(0);
  for (size_t i = 0; i < COUNT_OF(moves); i++) {
    const double moved = after_realigning(moves[i]);
    EXPECT(moved > 30 && moved > unmoved - 1, "%d hops: %.1f dB for %.1f", moves[i], moved,
           unmoved);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(the_state_follows_the_signals),
      TEST_CASE(an_echo_beyond_max_delay_is_measured),
      TEST_CASE(the_total_erle_spans_the_stream),
      TEST_CASE(a_realignment_keeps_the_model),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
