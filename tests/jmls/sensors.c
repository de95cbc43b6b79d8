/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "sensors.h"

#include "expect.h"
#include "trials.h"

#include <stdlib.h>

static double normal(sensor_state *s) {
  return si_random_normal(&s->random);
}

static double exponential(sensor_state *s) {
  return -log(si_random_uniform(&s->random));
}

static double poisson(sensor_state *s, double mean) {
  unsigned count = 0;
  while ((mean -= exponential(s)) > 0)
    count++;
  return count;
}

static double spell(const sensor_state *s) {
  return (double)(s->row / 200 % 2);
}

static double scaled(sensor_state *s, double gap) {
  return (2 + gap * spell(s)) * s->u * (1 + 0.02 * normal(s));
}

static double skewed(sensor_state *s, double gap) {
  return 2 * s->u + gap * spell(s) + exponential(s);
}

static double lognormal(sensor_state *s, double size) {
  return 2 * s->u + exp(size * normal(s));
}

/* Student's, with two degrees of freedom. */
static double heavy_tailed(sensor_state *s, double size) {
  const double z = normal(s);
  return 2 * s->u + size * z / sqrt(exponential(s));
}

static double counted(sensor_state *s, double gain) {
  return poisson(s, 4 + gain * s->u);
}

static double rounded(sensor_state *s, double noise) {
  return round(20.3 + noise * normal(s));
}

static double rounded_levels(sensor_state *s, double gap) {
  return round(20.3 + gap * spell(s) + 0.5 * normal(s));
}

static double heater(sensor_state *s, double step) {
  const double pole = exp(-0.02), reading = 20 + s->past + 0.02 * normal(s);
  s->u = 20 * spell(s);
  s->past = pole * s->past + 0.5 * (1 - pole) * s->u;
  return step * round(reading / step);
}

/* The noise is the sensor's, so it is in the fed-back regressor too. */
static double lag(sensor_state *s, double noise) {
  s->u = spell(s);
  s->past = 0.9 * s->past + 0.1 * s->u;
  return s->past + noise * normal(s);
}

static double shifted(sensor_state *s, double gap) {
  return gap * spell(s) + normal(s);
}

static double drifting(sensor_state *s, double rate) {
  s->u = normal(s);
  return s->u * (1 + rate * (double)s->row) + 0.02 * normal(s);
}

static double wandering(sensor_state *s, double step) {
  s->past += step * normal(s);
  s->u = normal(s);
  return s->u * (1 + s->past) + 0.05 * normal(s);
}

static double quiet_lead_in(sensor_state *s, double quieter) {
  const bool on = s->row >= 500;
  s->u = on ? normal(s) : 0;
  return 0.7 * s->u + 0.02 * (on ? 1 : quieter) * normal(s);
}

/* The plant does not see the noise of the recorded input. */
static double clicks(sensor_state *s, double input_noise) {
  const double click = si_random_uniform(&s->random) < 0.01, reading = 0.8 * click - 0.5 * s->past;
  s->past = click;
  s->u = click + input_noise * normal(s);
  return reading + 0.02 * normal(s);
}

static double square_wave(sensor_state *s, double input_noise) {
  const double level = 2 * spell(s) - 1, reading = 0.8 * level - 0.5 * s->past;
  s->past = level;
  s->u = level + input_noise * normal(s);
  return reading + 0.02 * normal(s);
}

static double late_square_wave(sensor_state *s, double noise) {
  const double level = s->row < 2000 ? 0 : (double)(s->row / 900 % 2) * 2 - 1;
  s->u = level + noise * normal(s);
  return 0.8 * level + noise * normal(s);
}

static double noisy_spells(sensor_state *s, double louder) {
  return (spell(s) ? louder : 1) * normal(s);
}

static double three_slopes(sensor_state *s, double noise) {
  static const double slopes[] = {0.1, 0.5, 1};
  s->u = (double)s->row;
  s->past += slopes[s->row / 300];
  return s->past + noise * normal(s);
}

const sensor sensors[] = {
    {"noise of 2% of the reading", scaled, 0, 3000, {.taps = 1}, 1, false},
    {"skewed noise", skewed, 0, 3000, {.taps = 1}, 1, false},
    {"lognormal noise", lognormal, 1, 3000, {.taps = 1}, 1, false},
    {"heavy tails", heavy_tailed, 1, 3000, {.taps = 1}, 1, false},
    {"counts", counted, 0, 3000, {0}, 1, false},
    {"counts that follow an input", counted, 0.2, 3000, {.taps = 1}, 1, false},
    {"rounded, noise of 0.2 steps", rounded, 0.2, 2000, {0}, 1, false},
    {"rounded, noise of 0.3 steps", rounded, 0.3, 2000, {0}, 1, false},
    {"rounded, noise of 0.5 steps", rounded, 0.5, 2000, {0}, 1, false},
    {"rounded, noise of 0.7 steps", rounded, 0.7, 2000, {0}, 1, false},
    {"a heater, in quarter degrees",
     heater,
     0.25,
     1200,
     {.taps = 1, .delay = 1, .feedback = 1},
     1,
     false},
    {"a lag under a square wave", lag, 0.01, 3000, {.taps = 1, .feedback = 1}, 1, false},
    {"a gain that drifts", drifting, 1.0 / 6000, 6000, {.taps = 1}, 1, false},
    {"a gain that wanders", wandering, 0.005, 2000, {.taps = 1}, 1, false},
    {"a quiet lead-in", quiet_lead_in, 0.1, 2000, {.taps = 4}, 1, false},
    {"clicks", clicks, 0.01, 3000, {.taps = 4}, 1, false},
    {"a slow square wave", square_wave, 0.005, 3000, {.taps = 4}, 1, false},
    {"a square wave after noise", late_square_wave, 1e-3, 8000, {.taps = 1}, 1, false},
    {"calm and noisy spells", noisy_spells, 5, 1200, {0}, 1, false},
    {"a shift of one deviation", shifted, 1, 1000, {0}, 2, false},
    {"two rounded levels", rounded_levels, 7, 2000, {0}, 2, false},
    {"two gains, noise of 2%", scaled, 0.2, 3000, {.taps = 1}, 2, false},
    {"two offsets, skewed noise", skewed, 3, 2000, {.taps = 1}, 2, false},
    {"calm and noisy spells, modes=2", noisy_spells, 5, 1200, {0}, 2, true},
    {"three slopes, modes=3", three_slopes, 30, 900, {.taps = 1}, 3, true},
};
const size_t sensor_count = COUNT_OF(sensors);

stream read_sensor(const sensor *source, uint64_t seed, sysident_layout *layout) {
  *layout = source->layout;
  layout->channels = 1 + (layout->taps > 0);
  layout->intercept = true;
  const stream s = stream_new(source->rows, layout->channels);
  for (sensor_state state = {.random = {test_seed(seed)}}; state.row < s.length; state.row++) {
    state.u = 100 * si_random_uniform(&state.random);
    const double y = source->read(&state, source->size);
    *stream_at(s, state.row, 0) = state.u;
    *stream_at(s, state.row, s.channels - 1) = y;
  }
  return s;
}

void expect_right_counts(unsigned (*count)(const sysident_layout *layout, stream s, unsigned given),
                         unsigned runs) {
  unsigned all_right = 0;
  for (const sensor *source = sensors; source < sensors + sensor_count; source++) {
    unsigned right = 0;
    for (unsigned run = 0; run < runs; run++) {
      sysident_layout layout;
      const stream s = read_sensor(source, FIRST_SEED + run, &layout);
      right += count(&layout, s, source->given ? source->modes : 0) == source->modes;
      free(s.frames);
    }
    note("%-32s %u of %u", source->name, right, runs);
    EXPECT(runs - right <= 2 + runs / 10, "%s", source->name);
    all_right += right;
  }
  EXPECT(all_right >= 0.97 * runs * (double)sensor_count, "too few right");
}
