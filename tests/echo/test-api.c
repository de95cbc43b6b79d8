/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The calls of sysident-echo.h, with bad settings and hostile signals. */
#include "cancellers.h"
#include "expect.h"

#include <stdlib.h>
#include <string.h>

enum {
  RATE = 16000,
};

static void expect_refused(sysident_echo_settings settings, const char *words) {
  sysident_echo *echo = NULL;
  sysident_error error = {0};
  const sysident_status status = sysident_echo_create(&settings, &echo, &error);
  EXPECT(status == SYSIDENT_ERROR_SETTINGS && !echo && strstr(error.message, words),
         "wanted \"%s\", got \"%s\"", words, error.message);
}

#define EXPECT_REFUSED(field, value, words)                                                        \
  do {                                                                                             \
    sysident_echo_settings settings = sysident_echo_default_settings();                            \
    settings.field = (value);                                                                      \
    expect_refused(settings, (words));                                                             \
  } while (false)

static void refuses_settings_out_of_range(void) {
  EXPECT_REFUSED(rate, 96000, "96000 Hz. Use 8000 to 48000");
  EXPECT_REFUSED(microphones, 0, "microphones is 0");
  EXPECT_REFUSED(references, 3, "references is 3");
  EXPECT_REFUSED(tail, 4000000000, "tail is");
  EXPECT_REFUSED(max_delay, 2001, "max-delay is");
  EXPECT_REFUSED(tuning.suppression, NAN, "suppression is");
  EXPECT_REFUSED(tuning.eta, -1, "eta is");
}

static stream read_response(sysident_echo *echo, unsigned paths) {
  const stream response = stream_new(paths * sysident_echo_response_length(echo), 1);
  sysident_echo_read_response(echo, response.frames);
  return response;
}

static double erle_of(sysident_echo *echo, stream far, stream microphone) {
  sysident_echo_take_erle(echo);
  free(cancel_with(echo, far, microphone, microphone.length).frames);
  return sysident_echo_take_erle(echo);
}

static void freezes_keeps_and_forgets_the_model(void) {
  scene s = synthetic_scene(RATE, 4, 1);
  scene other = synthetic_scene(RATE, 4, 2);
  sysident_echo_settings settings = sysident_echo_default_settings();
  sysident_echo *echo = create_echo(&settings);
  const double fresh = erle_of(echo, s.far, s.echo);
  const stream learnt = read_response(echo, 1);

  settings.tuning.adapt = false;
  sysident_echo_tune(echo, &settings.tuning, NULL);
  EXPECT(erle_of(echo, other.far, other.echo) < 6, "it cancels another room while frozen");
  const stream frozen = read_response(echo, 1);
  EXPECT(largest_difference(learnt.frames, frozen.frames, learnt.length) == 0, "the model moved");
  EXPECT(erle_of(echo, s.far, s.echo) > fresh, "the frozen model does not cancel");

  sysident_echo_reset(echo);
  EXPECT(erle_of(echo, s.far, s.echo) == 0, "the model outlived a reset");
  sysident_echo_reset(echo);
  settings.tuning.adapt = true;
  sysident_echo_tune(echo, &settings.tuning, NULL);
  EXPECT(fabs(erle_of(echo, s.far, s.echo) - fresh) < 1, "a reset is not a fresh start");

  sysident_echo_destroy(echo);
  free(learnt.frames);
  free(frozen.frames);
  scene_free(&s);
  scene_free(&other);
}

static void eta_chooses_another_weight(void) {
  scene s = synthetic_scene(RATE, 4, 3);
  sysident_echo_settings settings = sysident_echo_default_settings();
  double erle[2];
  for (size_t i = 0; i < 2; i++) {
    settings.tuning.eta = i ? 1e4 : 1e-6;
    sysident_echo *echo = create_echo(&settings);
    erle[i] = erle_of(echo, s.far, s.echo);
    sysident_echo_destroy(echo);
  }
  EXPECT(erle[0] > 18 && erle[1] < 10, "%.1f dB with a small eta, %.1f with a huge one", erle[0],
         erle[1]);
  scene_free(&s);
}

static double nasty_sample(unsigned kind, size_t i, double level, si_random *random) {
  static const double unusable[] = {NAN, INFINITY, -INFINITY, 1e30, -1e300, 1e-310};
  switch (kind) {
  case 0:
    return 0;
  case 1:
    return level;
  case 2:
    return level * sin(0.3 * (double)i);
  case 3:
    return i % 2 ? level : -level;
  case 4:
    return i % 997 ? 0 : level;
  case 5:
    return i % 50 ? si_random_normal(random)
                  : unusable[si_random_below(random, COUNT_OF(unusable))];
  default:
    return level * si_random_normal(random);
  }
}

/* Stretches of silence, DC, tones, clicks and noise, from far below full scale to far above. */
static stream nasty_signal(size_t length, unsigned channels, si_random *random) {
  const stream signal = stream_new(length, channels);
  for (size_t i = 0; i < length * channels;) {
    const unsigned kind = si_random_below(random, 8);
    const double level = pow(10, (double)si_random_below(random, 15) - 8);
    for (size_t left = si_random_below(random, 8000); left > 0 && i < length * channels;
         left--, i++)
      signal.frames[i] = nasty_sample(kind, i, level, random);
  }
  return signal;
}

static sysident_echo_settings random_settings(si_random *random) {
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.rate = 8000 + si_random_below(random, si_random_below(random, 3) ? 8001 : 40001);
  settings.microphones = 1 + si_random_below(random, 3);
  settings.references = 1 + si_random_below(random, 2);
  settings.tail = 16 + si_random_below(random, 300);
  settings.max_delay = si_random_below(random, 3) * si_random_below(random, 300);
  settings.tuning.suppression = si_random_below(random, 2) * si_random_uniform(random);
  settings.tuning.eta =
      si_random_below(random, 4) ? 0 : pow(10, 20 - 60 * si_random_uniform(random));
  do
    settings.isa = si_random_below(random, SYSIDENT_ISA_AVX512 + 1);
  while (!sysident_isa_available(settings.isa));
  return settings;
}

static void try_hostile_signals(uint64_t seed) {
  si_random random = {seed};
  const sysident_echo_settings settings = random_settings(&random);
  const size_t length = 2 * (size_t)settings.rate;
  const stream far = nasty_signal(length, settings.references, &random);
  const stream microphone = nasty_signal(length, settings.microphones, &random);
  const size_t lag = si_random_below(&random, settings.rate / 4);
  for (size_t i = lag; seed % 2 && i < length; i++)
    *stream_at(microphone, i, 0) = *stream_at(far, i - lag, 0) / 2;

  stream outputs[2];
  for (size_t i = 0; i < 2; i++) {
    sysident_echo *echo = create_echo(&settings);
    outputs[i] = cancel_with(echo, far, microphone, i ? length : 1 + si_random_below(&random, 300));
    const stream response = read_response(echo, settings.microphones * settings.references);
    const sysident_echo_timing timing = sysident_echo_read_timing(echo);
    EXPECT(all_finite(outputs[i].frames, length * settings.microphones) &&
               all_finite(response.frames, response.length) &&
               isfinite(timing.delay + timing.drift + sysident_echo_take_erle(echo)),
           "seed %u gives a value that is not finite", (unsigned)seed);
    free(response.frames);
    sysident_echo_destroy(echo);
  }
  EXPECT(largest_difference(outputs[0].frames, outputs[1].frames, length * settings.microphones) ==
             0,
         "seed %u depends on the buffers", (unsigned)seed);
  free(outputs[0].frames);
  free(outputs[1].frames);
  free(far.frames);
  free(microphone.frames);
}

static void hostile_signals_give_finite_output_however_they_are_cut(void) {
  for (uint64_t seed = 0; seed < 60; seed++)
    try_hostile_signals(seed);
}

static void learns_a_room_after_hostile_signals(void) {
  scene s = synthetic_scene(RATE, 5, 4);
  const sysident_echo_settings settings = sysident_echo_default_settings();
  for (uint64_t seed = 0; seed < 20; seed++) {
    si_random random = {seed};
    const stream far = nasty_signal((size_t)2 * RATE, 1, &random);
    const stream microphone = nasty_signal(far.length, 1, &random);
    sysident_echo *echo = create_echo(&settings);
    erle_of(echo, far, microphone);
    erle_of(echo, s.far, s.echo);
    const double erle = erle_of(echo, s.far, s.echo);
    EXPECT(erle > 15, "seed %u leaves %.1f dB", (unsigned)seed, erle);
    sysident_echo_destroy(echo);
    free(far.frames);
    free(microphone.frames);
  }
  scene_free(&s);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(refuses_settings_out_of_range),
      TEST_CASE(freezes_keeps_and_forgets_the_model),
      TEST_CASE(eta_chooses_another_weight),
      TEST_CASE(hostile_signals_give_finite_output_however_they_are_cut),
      TEST_CASE(learns_a_room_after_hostile_signals),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
