/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Ordinary audio that is more than an echo and a talker: rumble, crosstalk, hum and pauses. */
#include "cancellers.h"
#include "expect.h"
#include "recordings.h"

#include <complex.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  RATE = 16000,
  SETTLED = 10, /* seconds */
};

static stream load_whole(const char *folder, const char *name) {
  char path[FILENAME_MAX];
  snprintf(path, sizeof path, "%s/%s.wav", folder, name);
  const recording wav = load_wav(path, RATE);
  return (stream){wav.samples, wav.length, 1};
}

static double rms_of(stream signal) {
  return pow(10, power_db(signal.frames, signal.length, 1) / 20);
}

static void add_tone(stream signal, double frequency, double amplitude, double phase) {
  for (size_t i = 0; i < signal.length; i++)
    signal.frames[i] += amplitude * sin(2 * M_PI * frequency * (double)i / RATE + phase);
}

/* Noise through four poles at 12 Hz. */
static void add_rumble(stream signal, double rms) {
  const stream rumble = white_noise(signal.length, 1, 1);
  for (int pole = 0; pole < 4; pole++)
    for (size_t i = 1; i < rumble.length; i++)
      rumble.frames[i] += exp(-2 * M_PI * 12 / RATE) * rumble.frames[i - 1];
  scale_to(rumble, rms);
  mix_into(signal, rumble);
  free(rumble.frames);
}

/* The true attenuation from a time on. It frees the scene. */
static void expect_attenuation(scene s, const char *what, double from, double least) {
  const stream microphone = microphone_of(&s);
  const stream output = cancel_by_default(RATE, s.far, microphone);
  const double found = ratio_to_error(s.echo, output, s.local, RATE, from, INFINITY);
  note("%s: %.1f dB", what, found);
  EXPECT(found >= least, "%s: wanted %.0f dB", what, least);
  free(microphone.frames);
  free(output.frames);
  scene_free(&s);
}

/* Takes `far`. The noise is 60 dB below the echo. */
static scene in_meeting_room(stream far) {
  const stream room = load_whole("rooms", "stl_visio");
  scale_to(room, 0.5 / sqrt((double)room.length));
  const stream echo = convolved(far, room);
  delay_by(echo, RATE / 40);
  free(room.frames);
  return (scene){RATE, far, echo, white_noise(far.length, rms_of(echo) / 1000, 2)};
}

static void infrasound_in_the_reference_costs_little(void) {
  if (!have_recordings())
    return;
  expect_attenuation(in_meeting_room(load_whole("speech", "studio_acclivity")), "studio", SETTLED,
                     50);
  expect_attenuation(in_meeting_room(load_whole("speech", "studio_blaukreuz")), "studio", SETTLED,
                     50);
  for (int level = -30; level <= -10; level += 10) {
    const stream far = load_whole("speech", "libri_2033");
    add_rumble(far, rms_of(far) * pow(10, level / 20.0));
    /* A loudspeaker with two poles at 150 Hz, and no room. */
    const stream echo = copy_of(far);
    for (int pole = 0; pole < 2; pole++) {
      double low = 0;
      for (size_t i = 0; i < echo.length; i++) {
        low += 2 * M_PI * 150 / RATE * (echo.frames[i] - low);
        echo.frames[i] -= low;
      }
    }
    delay_by(echo, RATE / 20);
    expect_attenuation((scene){RATE, far, echo, white_noise(far.length, rms_of(echo) / 1000, 2)},
                       "rumble", SETTLED, 50);
  }
}

static void infrasound_in_the_microphone_costs_little(void) {
  if (!have_recordings())
    return;
  scene s = in_meeting_room(load_whole("speech", "libri_2033"));
  add_tone(s.local, 5, rms_of(s.far) / 10, 0);
  expect_attenuation(s, "5 Hz", SETTLED, 48);
  s = in_meeting_room(load_whole("speech", "libri_3080"));
  add_rumble(s.local, rms_of(s.far) / 10);
  expect_attenuation(s, "rumble", SETTLED, 48);
}

/* Takes `far`, which comes back unchanged after `delay` frames. No second from the third on may
 * fall under `least`. */
static void expect_loopback(stream far, size_t delay, double ppm, const char *what, double least) {
  scene s = {RATE, far, copy_of(far), stream_new(far.length, 1)};
  delay_by(s.echo, delay);
  if (ppm != 0)
    add_drift(&s, ppm);
  const stream output = cancel_by_default(RATE, far, s.echo);
  double worst = INFINITY;
  for (size_t end = 4; end * RATE < far.length; end++)
    worst =
        fmin(worst, ratio_to_error(s.echo, output, s.local, RATE, (double)end - 1, (double)end));
  note("%s: %.1f dB in the worst second", what, worst);
  EXPECT(worst >= least, "%s: wanted %.0f dB", what, least);
  free(output.frames);
  scene_free(&s);
}

/* Equal power in each octave down to 0.1 Hz, by Voss's method. */
static stream pink_noise(size_t length, uint64_t seed) {
  const stream pink = stream_new(length, 1);
  for (unsigned octave = 0; octave <= 16; octave++) {
    const stream row = white_noise((length >> octave) + 1, 1, seed + octave);
    for (size_t i = 0; i < length; i++)
      pink.frames[i] += row.frames[i >> octave];
    free(row.frames);
  }
  scale_to(pink, SPEECH_LEVEL);
  return pink;
}

static void a_loopback_loses_its_infrasound_and_offsets(void) {
  expect_loopback(pink_noise((size_t)12 * RATE, 1), 1000, 0, "pink noise", 40);
  /* As when talkers with different sound cards take turns. */
  const stream far = synthetic_talker(RATE, 16, 2);
  for (size_t i = 0; i < far.length; i++)
    far.frames[i] += SPEECH_LEVEL * sin(floor((double)i / RATE / 3.3));
  expect_loopback(far, 1000, 0, "offsets", 30);
}

/* White noise has much of its power where the resampler aliases. */
static void sound_near_half_the_rate_is_cancelled_under_drift(void) {
  expect_loopback(white_noise((size_t)10 * RATE, SPEECH_LEVEL, 3), 1000, 300, "300 ppm", 25);
  expect_loopback(white_noise((size_t)10 * RATE, SPEECH_LEVEL, 4), 1000, -300, "-300 ppm", 25);
}

/* The worst delay is half a hop from a whole number of them. */
static void lost_packets_cost_nothing_at_any_delay(void) {
  enum {
    PACKET = RATE / 50
  };
  for (size_t delay = 1600; delay < 1680; delay += 20) {
    const stream far = white_noise((size_t)8 * RATE, SPEECH_LEVEL, delay);
    si_random random = {delay};
    for (size_t at = 0; at < far.length; at += PACKET)
      scale_by(stream_part(far, at, at + PACKET), si_random_uniform(&random) >= 0.05);
    expect_loopback(far, delay, 0, "5% loss", 40);
  }
}

/* The talker's energy over that of all the error. */
static double talker_over_error(stream talker, stream reference, stream microphone) {
  const stream output = cancel_by_default(RATE, reference, microphone);
  const double found = ratio_to_error(talker, output, talker, RATE, 0, INFINITY);
  free(output.frames);
  return found;
}

static void spares_a_talker_who_leaks_into_the_reference(void) {
  static const size_t lags[] = {16, 80, 320};
  for (size_t i = 0; have_recordings() && i < COUNT_OF(lags); i++) {
    const stream talker = recorded_talker("libri_2033", RATE, 15);
    const stream leak = copy_of(talker);
    scale_by(leak, 0.25);
    delay_by(leak, lags[i]);
    const double found = talker_over_error(talker, leak, talker);
    EXPECT(found >= 30, "%zu frames later: the harm is only %.1f dB down", lags[i], found);
    free(talker.frames);
    free(leak.frames);
  }
}

/* Silences every other stretch of `seconds`: the even ones if `turn` is 0. */
static void take_turns(stream talker, double seconds, int turn) {
  double gain = turn;
  for (size_t i = 0; i < talker.length; i++) {
    const bool silent = (int)((double)i / RATE / seconds) % 2 == turn;
    gain = fmin(fmax(gain + (silent ? -100.0 : 100.0) / RATE, 0), 1);
    talker.frames[i] *= gain;
  }
}

static stream with_crosstalk(stream own, stream other, const char *room_name) {
  const stream room = recorded_room(room_name, RATE);
  const stream heard = convolved(other, room);
  scale_by(heard, 0.25);
  mix_into(heard, own);
  free(room.frames);
  return heard;
}

static void cleans_one_of_two_microphones(void) {
  if (!have_recordings())
    return;
  const stream a = recorded_talker("libri_2033", RATE, 20);
  const stream b = recorded_talker("libri_3080", RATE, 20);
  take_turns(a, 4, 0);
  take_turns(b, 4, 1);
  const stream first = with_crosstalk(a, b, "stl_seabp01");
  const stream second = with_crosstalk(b, a, "stl_seabp02");
  const double found[] = {talker_over_error(a, second, first), talker_over_error(b, first, second)};
  note("%.1f and %.1f dB", found[0], found[1]);
  EXPECT(found[0] >= 20 && found[1] >= 20, "wanted 20 dB");
  free(a.frames);
  free(b.frames);
  free(first.frames);
  free(second.frames);
}

static double complex at_50_hz(stream signal) {
  double complex sum = 0;
  for (size_t i = 0; i < signal.length; i++)
    sum += signal.frames[i] * cexp(2 * M_PI * I * 50 * (double)i / RATE);
  return sum;
}

static void a_sine_removes_its_part_of_a_hum(void) {
  static const double harmonics[] = {2, 3, 5, 7, 9};
  if (!have_recordings())
    return;
  const stream local = load_whole("speech", "libri_2033");
  const scene s = {RATE, stream_new(local.length, 1), stream_new(local.length, 1), local};
  add_tone(s.far, 50, 0.3, 0);
  add_tone(s.echo, 50, 0.017, 1);
  for (size_t i = 0; i < COUNT_OF(harmonics); i++)
    add_tone(local, 50 * harmonics[i], 0.017 / harmonics[i], harmonics[i]);
  const stream microphone = microphone_of(&s);
  const stream output = cancel_by_default(RATE, s.far, microphone);
  const double removed =
      20 * log10(cabs(at_50_hz(s.echo)) / cabs(at_50_hz(output) - at_50_hz(local)));
  EXPECT(removed >= 25, "50 Hz is down by only %.1f dB", removed);
  free(microphone.frames);
  free(output.frames);
  expect_attenuation(s, "with the harm to the talker", SETTLED, 20);
}

/* Each turn of the far end, from its first sound, with the talker in between. */
static void keeps_the_model_through_pauses_and_drift(void) {
  enum {
    TURN = 7,
    SECONDS = 7 * TURN
  };
  for (int ppm = -300; ppm <= 300; ppm += 300) {
    const stream far = synthetic_talker(RATE, SECONDS, 3);
    const stream near = synthetic_talker(RATE, SECONDS, 4);
    const stream room = synthetic_room(RATE, 0.25, 5);
    take_turns(far, TURN, 1);
    take_turns(near, TURN, 0);
    scene s = scene_new(RATE, far, room);
    delay_by(s.echo, RATE / 4);
    add_drift(&s, ppm);
    mix_into(s.local, near);
    const stream microphone = microphone_of(&s);
    const stream output = cancel_by_default(RATE, far, microphone);
    double worst = INFINITY;
    for (int second = 2; second < SECONDS - 1; second++)
      if (second / TURN % 2 == 0)
        worst = fmin(worst, ratio_to_error(s.echo, output, s.local, RATE, second, second + 1));
    note("%d ppm: %.1f dB in the worst second", ppm, worst);
    EXPECT(worst >= 25, "wanted 25 dB");
    const stream made[] = {far, near, room, microphone, output};
    for (size_t i = 0; i < COUNT_OF(made); i++)
      free(made[i].frames);
    scene_free(&s);
  }
}

/* Notes that repeat once moved the first tap off the direct path. */
static void the_response_of_a_short_tail_holds_on_speech(void) {
  if (!have_recordings())
    return;
  const stream far = load_whole("speech", "studio_blaukreuz");
  const stream room = synthetic_room(RATE, 0.05, 6);
  const stream heard = convolved(far, room);
  const stream noise = white_noise(far.length, rms_of(heard) / 1000, 7);
  mix_into(heard, noise);
  sysident_echo_settings settings = sysident_echo_default_settings();
  settings.tail = 64;
  sysident_echo *echo = create_echo(&settings);
  for (size_t at = 0; at + RATE <= far.length; at += RATE) {
    sysident_echo_process(echo, heard.frames + at, far.frames + at, RATE, heard.frames + at);
    const stream found = stream_new(sysident_echo_response_length(echo), 1);
    const stream truth = stream_new(found.length, 1);
    sysident_echo_read_response(echo, found.frames);
    mix_into(truth, room);
    const double fit = ratio_to_error(truth, found, truth, 1, 0, INFINITY);
    EXPECT(fit > 30, "after %zu s the error is only %.1f dB down", at / RATE + 1, fit);
    free(found.frames);
    free(truth.frames);
  }
  sysident_echo_destroy(echo);
  free(far.frames);
  free(room.frames);
  free(heard.frames);
  free(noise.frames);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(infrasound_in_the_reference_costs_little),
      TEST_CASE(infrasound_in_the_microphone_costs_little),
      TEST_CASE(a_loopback_loses_its_infrasound_and_offsets),
      TEST_CASE(sound_near_half_the_rate_is_cancelled_under_drift),
      TEST_CASE(lost_packets_cost_nothing_at_any_delay),
      TEST_CASE(spares_a_talker_who_leaks_into_the_reference),
      TEST_CASE(cleans_one_of_two_microphones),
      TEST_CASE(a_sine_removes_its_part_of_a_hum),
      TEST_CASE(the_response_of_a_short_tail_holds_on_speech),
      TEST_CASE(keeps_the_model_through_pauses_and_drift),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
