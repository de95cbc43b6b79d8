/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plants.h"

#include "expect.h"
#include "util/random.h"

#include <stdlib.h>
#include <string.h>

enum {
  HOLD = 100,
  LEAD = 2050, /* rows before the log */
  BURST = 10,
};

#define FAULTY_SHARE 0.05

const plant PLANTS[PLANT_COUNT] = {
    {"fast", 50, 0, 5, 21, 0, 0},
    {"slow", 500, 0, 1, 21, 0, 0},
    {"second order", 80, 15, 20, 20, 0, 0},
    {"coloured", 50, 0, 5, 15, 0.9, 0},
    {"closed loop", 50, 0, 2, 17, 0.9, 0.5},
};

/* Returns the deviation of the plant's own output. */
static double run(const plant *p, double noise, size_t rows, uint64_t seed, double *frames) {
  si_random input = {2 * seed}, sensor = {~seed};
  const double slow = exp(-1 / p->slow), fast = p->fast > 0 ? exp(-1 / p->fast) : 0;
  double r = 0, first = 0, second = 0, v = 0, sum = 0, squares = 0;
  for (size_t t = 0; t < LEAD + rows; t++) {
    r = t % HOLD ? r : 2.0 * si_random_below(&input, 2) - 1;
    first = slow * first + TRUE_GAIN * (1 - slow) * (t < p->delay ? 0 : frames[2 * (t - p->delay)]);
    second = fast * second + (1 - fast) * first;
    v = p->colour * v + noise * sqrt(1 - p->colour * p->colour) * si_random_normal(&sensor);
    frames[2 * t + 1] = second + v;
    frames[2 * t] = r - p->control * frames[2 * t + 1];
    sum += t < LEAD ? 0 : second / (double)rows;
    squares += t < LEAD ? 0 : second * second / (double)rows;
  }
  return sqrt(squares - sum * sum);
}

static void spoil(fault f, double noise, size_t rows, uint64_t seed, double *frames) {
  si_random random = {seed << 32};
  bool hit = false;
  for (size_t t = 0; t < rows; t++) {
    double *y = frames + 2 * t + 1;
    hit = f == FAULT_ZEROS && t % BURST ? hit : si_random_uniform(&random) < FAULTY_SHARE;
    if (f == FAULT_COARSE)
      *y = 3 * noise * round(*y / (3 * noise));
    else if (hit && f == FAULT_OUTLIERS) {
      const double sign = si_random_normal(&random);
      *y += copysign(5 * noise * pow(10, si_random_uniform(&random)), sign);
    } else if (hit && f == FAULT_DROPOUTS)
      y[-1] = *y = NAN;
    else if (hit && f == FAULT_ZEROS)
      *y = 0;
  }
}

double *plant_log(const plant *p, fault f, size_t rows, uint64_t seed) {
  double *frames = allocate(2 * (LEAD + rows), sizeof *frames);
  const double noise = run(p, 0, rows, seed, frames) * pow(10, -p->decibels / 20);
  run(p, noise, rows, seed, frames);
  memmove(frames, frames + 2 * (size_t)LEAD, 2 * rows * sizeof *frames);
  spoil(f, noise, rows, seed, frames);
  return frames;
}

void spoil_sensor(sensor_fault f, double *frames, size_t rows, size_t first, uint64_t seed) {
  si_random random = {seed << 16};
  for (size_t t = 0; t < rows; t++) {
    const double draw = si_random_uniform(&random), noise = si_random_normal(&random);
    if (f <= SENSOR_STUCK && t >= first && t < first + rows / 8)
      frames[2 * t] = f == SENSOR_BURST ? 1e6 * noise : 1e6;
    else if (f == SENSOR_GLITCHES && draw < 0.03)
      frames[2 * t] = 100 * noise;
    else if (f == SENSOR_ZEROS && draw < 0.3)
      frames[2 * t + 1] = 0;
  }
}

sysident_settings plant_settings(const plant *p) {
  sysident_settings settings = sysident_default_settings();
  settings.layout = (sysident_layout){
      .channels = 2, .taps = 1, .delay = p->delay, .feedback = plant_order(p), .intercept = true};
  return settings;
}

sysident *identify(const sysident_settings *settings, const double *frames, size_t rows,
                   double *out) {
  sysident *ident = NULL;
  sysident_error error;
  if (!EXPECT(sysident_create(settings, &ident, &error) == SYSIDENT_OK, "%s", error.message))
    exit(EXIT_FAILURE);
  double *own = allocate(rows * sysident_output_width(ident) + 1, sizeof *own);
  sysident_process(ident, frames, rows, out ? out : own);
  free(own);
  return ident;
}

sysident *copy_of(sysident *ident, const sysident_settings *settings) {
  const size_t size = sysident_save(ident, NULL, 0);
  void *bytes = allocate(size, 1);
  sysident *copy = NULL;
  sysident_save(ident, bytes, size);
  if (!EXPECT(sysident_load(settings, bytes, size, &copy, NULL) == SYSIDENT_OK, "not loaded"))
    exit(EXIT_FAILURE);
  free(bytes);
  return copy;
}
