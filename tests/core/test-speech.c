/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Real speech through the line echo paths of ITU-T G.168, at default settings. */
#include "expect.h"
#include "recordings.h"
#include "signals.h"

#include <stdio.h>
#include <stdlib.h>

enum {
  RATE = 8000,
  TAPS = 128,
  SECONDS = 20,
  LENGTH = SECONDS * RATE,
  FIRST_PATH = 2,
  PATHS = 8
};

static const char *const talkers[] = {
    "speech/libri_2033.wav", "speech/libri_2414.wav",       "speech/libri_3080.wav",
    "speech/libri_533.wav",  "speech/studio_acclivity.wav", "speech/studio_blaukreuz.wav",
};

static recording load_path(unsigned index) {
  char name[32];
  snprintf(name, sizeof name, "line/g168_d%u.txt", FIRST_PATH + index);
  const recording path = load_numbers(name, 0);
  for (size_t i = 0; i < path.length; i++)
    path.samples[i] *= 1.5e-5;
  return path;
}

/* Channel 0 is the far end, 1 the line's return, 2 its echo alone. The path changes at `change`. */
static stream make_scene(const recording *far, unsigned path, size_t change, si_random *random) {
  const stream s = stream_new(LENGTH, 3);
  for (size_t t = 0; t < LENGTH; t++)
    *stream_at(s, t, 0) = far->samples[t];
  for (unsigned part = 0; part < 2; part++) {
    const recording response = load_path((path + 3 * part) % PATHS);
    add_filtered(s, 0, 2, response.samples, response.length, part ? change : 0,
                 part ? LENGTH : change);
    free(response.samples);
  }
  add_filtered(s, 2, 1, &(double){1}, 1, 0, LENGTH);
  add_noise(s, 1, pow(10, (power_db(s.frames + 2, change, 3) - 40) / 20), 0, random);
  return s;
}

static double *predict_echo(stream s, bool robust) {
  sysident_settings settings = settings_for(3, TAPS);
  settings.layout.inputs = (sysident_channels){&(unsigned){0}, 1};
  settings.layout.outputs = (sysident_channels){&(unsigned){1}, 1};
  settings.tuning.rate = RATE;
  settings.output = SYSIDENT_OUTPUT_PREDICTION;
  settings.robust = robust;
  double *left = process_afresh(&settings, s, RATE / 100);
  for (size_t t = 0; t < s.length; t++)
    left[t] -= *stream_at(s, t, 2);
  return left;
}

static double attenuation(stream s, const double *left, size_t from_second, size_t to_second) {
  return attenuation_over(s, left, from_second * RATE, (to_second - from_second) * RATE);
}

/* Adds a near-end talker, as loud as the echo is over the same two seconds. */
static void add_double_talk(stream s, const recording *near, size_t second) {
  const size_t first = second * RATE;
  const size_t count = (size_t)2 * RATE;
  const double *talk = near->samples + first;
  const double gain =
      pow(10, (power_db(stream_at(s, first, 2), count, 3) - power_db(talk, count, 1)) / 20);
  for (size_t t = 0; t < count; t++)
    *stream_at(s, first + t, 1) += gain * talk[t];
}

typedef struct {
  double lowest, sum;
  unsigned count;
} tally;

static void add_to(tally *t, double value) {
  t->lowest = t->count++ ? fmin(t->lowest, value) : value;
  t->sum += value;
}

static void report(const char *name, tally t) {
  note("%s: mean %.1f dB, lowest %.1f dB", name, t.sum / t.count, t.lowest);
}

static void require(const char *name, tally t, double needed) {
  report(name, t);
  EXPECT(t.lowest >= needed, "%s", name);
}

static void echo_stays_down_through_double_talk_and_a_change(void) {
  if (!have_recordings())
    return;
  enum {
    TALKERS = COUNT_OF(talkers),
    TALK = 10,
    CHANGE = 14
  };
  recording speech[TALKERS];
  for (size_t i = 0; i < TALKERS; i++)
    speech[i] = load_wav(talkers[i], RATE);
  tally steady = {0};
  tally talking = {0};
  tally plain = {0};
  tally changed = {0};
  tally plain_steady = {0};
  tally plain_changed = {0};
  for (unsigned scene = 0; scene < TALKERS * PATHS; scene++) {
    si_random random = {test_seed(scene)};
    const unsigned far = scene / PATHS;
    const unsigned near = (far + 1 + si_random_below(&random, TALKERS - 1)) % TALKERS;
    const stream s = make_scene(&speech[far], scene % PATHS, (size_t)CHANGE * RATE, &random);
    add_double_talk(s, &speech[near], TALK);
    double *left = predict_echo(s, true);
    add_to(&steady, attenuation(s, left, 3, TALK));
    add_to(&talking, attenuation(s, left, TALK, TALK + 2));
    add_to(&changed, attenuation(s, left, CHANGE + 3, SECONDS));
    free(left);
    left = predict_echo(s, false);
    add_to(&plain_steady, attenuation(s, left, 3, TALK));
    add_to(&plain_changed, attenuation(s, left, CHANGE + 3, SECONDS));
    add_to(&plain, attenuation(s, left, TALK, TALK + 2));
    free(left);
    free(s.frames);
  }
  require("steady", steady, 55);
  require("double talk", talking, 52);
  require("from 3 s after a change of path", changed, 50);
  report("steady, plain RLS", plain_steady);
  report("double talk, plain RLS", plain);
  report("after the change, plain RLS", plain_changed);
  for (size_t i = 0; i < TALKERS; i++)
    free(speech[i].samples);
}

static double whole_clip_attenuation(stream s, unsigned delay, bool robust, double *peak_db) {
  sysident_settings settings = settings_for(2, 256);
  settings.layout.delay = delay;
  settings.tuning.rate = 2 * RATE;
  settings.robust = robust;
  sysident *ident = create(&settings);
  double *residual = process_in_buffers(ident, s, 160);
  double peaks[2] = {0};
  for (size_t t = 0; t < s.length; t++) {
    peaks[0] = fmax(peaks[0], fabs(residual[t]));
    peaks[1] = fmax(peaks[1], fabs(*stream_at(s, t, 1)));
  }
  *peak_db = 20 * log10(peaks[0] / peaks[1]);
  const size_t first = s.length / 3;
  const double result = attenuation_over(s, residual, first, s.length - first);
  free(residual);
  sysident_destroy(ident);
  return result;
}

/* Rooms far longer than the model, noise gates and clock drift: errors that are not outliers. */
static void real_devices_are_fitted_as_well_as_by_plain_rls(void) {
  static const struct {
    const char *name;
    unsigned delay;
  } devices[] = {{"0BYT", 2073}, {"1Ne5", 416}, {"5Glx", 337},
                 {"6Sl3", 427},  {"9mkQ", 526}, {"IA1B", 472}};
  for (size_t i = 0; i < COUNT_OF(devices) && have_recordings(); i++) {
    recording sides[2];
    for (unsigned c = 0; c < 2; c++) {
      char name[32];
      snprintf(name, sizeof name, "echo/fst_%s_%s.wav", devices[i].name, c ? "mic" : "far");
      sides[c] = load_wav(name, 0);
    }
    const stream s = stream_new(sides[sides[1].length < sides[0].length].length, 2);
    for (size_t j = 0; j < 2 * s.length; j++)
      s.frames[j] = sides[j % 2].samples[j / 2];
    double peak;
    const double plain = whole_clip_attenuation(s, devices[i].delay, false, &peak);
    const double robust = whole_clip_attenuation(s, devices[i].delay, true, &peak);
    note("%s: %.1f dB, plain RLS %.1f dB; peak %.1f dB", devices[i].name, robust, plain, peak);
    EXPECT(robust > plain - 1, "%s: worse than plain RLS", devices[i].name);
    EXPECT(peak < 3, "%s: a click", devices[i].name);
    free(sides[0].samples);
    free(sides[1].samples);
    free(s.frames);
  }
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(echo_stays_down_through_double_talk_and_a_change),
      TEST_CASE(real_devices_are_fitted_as_well_as_by_plain_rls),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
