/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sweeps as people make them. Each band is played once, so a frame that is wrongly refused or
 * dropped is never made up for, and where the blocks fall must not matter. */
#include "rooms.h"

enum {
  RUNS = 80,
  DELAY = 8,
  LOWPASS_ORDER = 8
};

#define NOISE 1e-3

typedef struct {
  size_t taps, silence, frames;
  double top;  /* of half the rate */
  double fade; /* the share of the frames, at each end */
  double scale, lambda;
  bool linear;
} sweep;

static double pick(si_random *random, const double *values, size_t count) {
  return values[(size_t)(si_random_uniform(random) * (double)count)];
}
#define PICK(random, ...) pick(random, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static sweep random_sweep(si_random *random) {
  sweep s = {.taps = (size_t)PICK(random, 1100, 2048, 4096)};
  s.silence = (size_t)PICK(random, 0, (double)s.taps - 1, 9000 * si_random_uniform(random));
  s.frames = (size_t)(30000 + 130000 * si_random_uniform(random));
  s.top = PICK(random, 0.8, 1, 1);
  s.fade = PICK(random, 0, 0.001, 0.01, 0.1);
  s.scale = PICK(random, 1e-4, 1e-2, 1);
  s.lambda = PICK(random, 0, 1);
  s.linear = si_random_uniform(random) < 0.3;
  return s;
}

/* As a cosine a quarter turn late, whose first sample is not quite 0. */
static void play(const sweep *s, stream out) {
  const double low = M_PI / 400, high = M_PI * s->top, length = (double)s->frames;
  const double rise = log(high / low) / length;
  for (size_t k = 0; k < s->frames; k++) {
    const double t = (double)k, edge = fmin(t, length - 1 - t) / length;
    const double phase =
        s->linear ? t * (low + (high - low) * t / length / 2) : low * expm1(rise * t) / rise;
    const double gain = edge < s->fade ? pow(sin(M_PI_2 * edge / s->fade), 2) : 1;
    *stream_at(out, s->silence + k, 0) = s->scale * gain * cos(phase - M_PI_2);
  }
}

/* A loudspeaker, which is weak at both ends of the band. */
static void roll_off(room *r) {
  for (size_t k = r->taps / 2; k < r->taps; k++)
    r->response[k] = 0;
  for (size_t k = 0; k < DELAY; k++)
    r->response[k] = 0;
  for (size_t pass = 0; pass <= LOWPASS_ORDER; pass++)
    for (size_t k = r->taps - 1; k > 0; k--)
      r->response[k] = (r->response[k] + (pass ? 1 : -1) * r->response[k - 1]) / (pass ? 2 : 0.25);
}

static void expect_room(const sweep *s, room *r, unsigned run, bool robust) {
  sysident_settings settings = long_settings(2, s->taps);
  settings.tuning.lambda = s->lambda;
  settings.robust = robust;
  sysident *ident = create(&settings);
  learn(ident, r->s);
  const sysident_model *model = sysident_read_model(ident);
  const double db = misalignment_db(model->coefficients, r->response, s->taps);
  const double noise = model->noise[0] / (NOISE * s->scale);
  /* A linear sweep hardly plays the bass, and plain least squares fills what was not played. */
  const double most_db = !robust ? -15 : s->linear ? -30 : -50;
  EXPECT(fabs(noise - 1) < 0.03 && db < most_db, "run %u, robust %d: %.1f dB, noise %.2f times",
         run, robust, db, noise);
  sysident_destroy(ident);
}

static void any_sweep_gives_the_room_and_its_noise(void) {
  for (unsigned run = 0; run < test_runs(RUNS); run++) {
    si_random random = {test_seed(100 + run)};
    const sweep s = random_sweep(&random);
    room r = room_new(s.taps, s.silence + s.frames + s.taps, run);
    roll_off(&r);
    play(&s, r.s);
    record(&r, NOISE * s.scale);
    /* A noise that happens to start at nearly nothing. */
    for (size_t t = 0; t <= s.silence && run % 2; t++)
      *stream_at(r.s, t, 1) *= t == s.silence ? 1e-3 : 0;
    expect_room(&s, &r, run, true);
    expect_room(&s, &r, run, false);
    room_free(&r);
  }
}

static void clicks_in_the_first_of_three_sweeps_are_outvoted(void) {
  const sweep s = {.taps = 4096, .frames = 12000, .top = 1, .scale = 1};
  const size_t period = s.frames + s.taps;
  const sysident_settings settings = long_settings(2, s.taps);
  room r = room_new(s.taps, 3 * period, 1);
  roll_off(&r);
  for (size_t i = 0; i < 3; i++)
    play(&(sweep){.silence = i * period, .frames = s.frames, .top = 1, .scale = 1}, r.s);
  record(&r, NOISE);
  const double clean = final_misalignment_db(&settings, &r);
  for (size_t t = s.frames - 1000; t < period; t += 700)
    *stream_at(r.s, t, 1) += 10;
  const double db = final_misalignment_db(&settings, &r);
  EXPECT(db < clean + 1, "%.1f dB for %.1f", db, clean);
  room_free(&r);
}

/* The taps' mean square error over their variance, after a cough in a single sweep. */
static double error_after_cough(size_t taps, size_t first, size_t frames) {
  const sweep s = {.taps = taps, .frames = 60000, .top = 1, .scale = 1};
  const sysident_settings settings = long_settings(2, s.taps);
  room r = room_new(s.taps, s.frames + s.taps, first);
  play(&s, r.s);
  record(&r, NOISE);
  for (size_t t = first; t < first + frames; t++)
    *stream_at(r.s, t, 1) += 0.3 * si_random_normal(&r.random);
  sysident *ident = create(&settings);
  learn(ident, r.s);
  const sysident_model *model = sysident_read_model(ident);
  double squares = 0;
  for (size_t k = 0; k < s.taps; k++)
    squares += pow((model->coefficients[k] - r.response[k]) / model->std_errors[k], 2);
  sysident_destroy(ident);
  room_free(&r);
  return squares / (double)s.taps;
}

static void the_errors_count_what_a_cough_hid(void) {
  for (size_t first = 40000; first < 56000; first += 12000) {
    const double ratio = sqrt(error_after_cough(1100, first, 4000));
    note("the taps are off by %.2f standard errors", ratio);
    EXPECT(ratio > 0.6 && ratio < 1.6, "a cough at frame %zu", first);
  }
}

/* Each hides only a few degrees of freedom, so its error scatters widely. */
static void the_errors_count_short_coughs_too(void) {
  static const size_t coughs[][2] = {{38000, 300}, {42000, 200}, {45000, 150},
                                     {48000, 100}, {52000, 70},  {56000, 50}};
  const size_t count = COUNT_OF(coughs);
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += error_after_cough(2048, coughs[i][0], coughs[i][1]);
  const double ratio = sqrt(sum / (double)count);
  note("the taps are off by %.2f standard errors", ratio);
  EXPECT(ratio > 0.3 && ratio < 1.6, "short coughs");
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(any_sweep_gives_the_room_and_its_noise),
      TEST_CASE(clicks_in_the_first_of_three_sweeps_are_outvoted),
      TEST_CASE(the_errors_count_what_a_cough_hid),
      TEST_CASE(the_errors_count_short_coughs_too),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
