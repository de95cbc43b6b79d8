/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plants.h"

#include "expect.h"
#include "sim.h"

#include <stdlib.h>
#include <string.h>

static bool is_table5(const plant_spec *plant) {
  return plant->kind == PLANT_TABLE5 || plant->kind == PLANT_TABLE5_ROWS;
}

static sysident_layout layout_of(const plant_spec *plant) {
  static const unsigned states[] = {0, 1}, last_three[] = {3, 4, 5};
  switch (plant->kind) {
  case PLANT_TABLE5:
    return (sysident_layout){.channels = 4, .states = {states, 2}, .taps = 1};
  case PLANT_FIR:
    return (sysident_layout){.channels = 2, .taps = plant->taps};
  case PLANT_ARX:
    return (sysident_layout){.channels = 2, .taps = 2, .feedback = 2};
  case PLANT_LEVELS:
    return (sysident_layout){.channels = 1, .intercept = true};
  default:
    return (sysident_layout){.channels = 6, .outputs = {last_three, 3}, .taps = 1};
  }
}

static void draw_arx(double *h, si_random *random) {
  const double radius = 0.3 + 0.6 * si_random_uniform(random);
  h[0] = si_random_normal(random);
  h[1] = si_random_normal(random);
  h[2] = 2 * radius * cos(M_PI * si_random_uniform(random));
  h[3] = -radius * radius;
  double last = 0, before = 0, energy = 0;
  for (unsigned t = 0; t < 200; t++) {
    const double response = (t < 2 ? h[t] : 0) + h[2] * last + h[3] * before;
    energy += response * response;
    before = last;
    last = response;
  }
  h[0] /= sqrt(energy);
  h[1] /= sqrt(energy);
}

static void draw_mode(const plant_spec *plant, unsigned mode, double *h, size_t count,
                      si_random *random) {
  if (is_table5(plant) || plant->kind == PLANT_EQUATION28) {
    memcpy(h, is_table5(plant) ? si_sim_table_5 + mode * count : si_sim_equation_28,
           sizeof si_sim_equation_28);
  } else if (plant->kind == PLANT_ARX) {
    draw_arx(h, random);
  } else if (plant->kind == PLANT_LEVELS) {
    h[0] = 1 + mode;
  } else {
    draw_response(h, count, random);
  }
}

static double chance(const plant_spec *plant, unsigned from, unsigned to) {
  if (plant->modes == 1 || plant->dwell == 1)
    return 1.0 / plant->modes;
  if (plant->cyclic)
    return to == (from + 1) % plant->modes ? 0.8 : 0.2 / (plant->modes - 1);
  if (plant->dwell == 0)
    return si_sim_table_5_transition[3 * from + to];
  return from == to ? 1 - 1 / plant->dwell : 1 / plant->dwell / (plant->modes - 1);
}

static void draw_labels(plant_record *made, si_random *random) {
  unsigned mode = (unsigned)(si_random_uniform(random) * made->modes);
  for (unsigned t = 0; t < made->length; t++) {
    const double *row = made->transition[mode];
    double left = si_random_uniform(random);
    for (mode = 0; mode + 1 < made->modes && (left -= row[mode]) > 0;)
      mode++;
    made->labels[t] = (int)mode;
  }
}

/* rows[t] = (x, y), without noise except where it feeds back. */
static void run_plant(const plant_spec *plant, const plant_record *made, double *rows,
                      si_random *random) {
  const size_t n = made->regressors, m = made->targets, width = n + m;
  const bool shifts = plant->kind == PLANT_FIR || plant->kind == PLANT_ARX;
  for (size_t t = 0; t < made->length; t++) {
    double *x = rows + t * width, *y = x + n;
    const double *past = x - width;
    for (size_t i = 0; i < n; i++)
      x[i] = shifts && i > 0 ? past[i - 1]
                             : plant->pole * past[i] +
                                   sqrt(1 - plant->pole * plant->pole) * si_random_normal(random);
    if (is_table5(plant))
      memcpy(x, past + n, 2 * sizeof(double));
    if (plant->kind == PLANT_ARX)
      x[2] = past[n];
    if (plant->kind == PLANT_LEVELS)
      x[0] = 1;
    for (size_t a = 0; a < m; a++)
      for (size_t i = 0; i < n; i++)
        y[a] += made->coefficients[(made->labels[t] * m + a) * n + i] * x[i];
    if (plant->kind == PLANT_ARX)
      y[0] += pow(10, -plant->snr / 20) * si_random_normal(random);
  }
}

static void add_measurement_noise(const plant_spec *plant, const plant_record *made, double *rows,
                                  si_random *random) {
  const size_t n = made->regressors, width = n + made->targets;
  const size_t first = is_table5(plant) && !plant->noisy_states ? width - 1 : n;
  double power = 0;
  for (size_t t = 0; t < made->length; t++)
    for (size_t c = first; c < width; c++)
      power += rows[t * width + c] * rows[t * width + c] / (double)(made->length * (width - first));
  const double deviation =
      sqrt(plant->kind == PLANT_LEVELS ? 1 : power) * pow(10, -plant->snr / 20);
  for (size_t c = first; c < width; c++) {
    double noise = 0;
    for (size_t t = 0; t < made->length; t++) {
      noise = plant->colour * noise +
              sqrt(1 - plant->colour * plant->colour) * si_random_normal(random);
      rows[t * width + c] += deviation * noise;
    }
  }
}

/* Exactly the share asked for, at uniformly drawn places. */
static void add_outliers(const plant_spec *plant, plant_record *made, double *rows,
                         si_random *random) {
  const size_t n = made->regressors, width = n + made->targets;
  unsigned left = (unsigned)lround(plant->outliers * made->length);
  for (unsigned t = 0; t < made->length; t++) {
    if (si_random_below(random, made->length - t) >= left)
      continue;
    left--;
    made->labels[t] = -1;
    for (size_t c = plant->kind == PLANT_TABLE5 ? width - 1 : n; c < width; c++)
      rows[t * width + c] += 5 + 10 * si_random_normal(random);
  }
}

static void write_frames(const plant_spec *plant, plant_record *made, const double *rows) {
  const size_t n = made->regressors, width = n + made->targets;
  const size_t channels = made->settings.layout.channels;
  for (size_t t = 0; t < made->length; t++) {
    const double *row = rows + t * width;
    double *frame = made->frames + t * channels;
    memcpy(frame, row, channels * sizeof(double));
    frame[channels - 1] = row[width - 1];
    for (size_t c = 0; c < channels; c++)
      frame[c] = (frame[c] + plant->offset) * (plant->scale ? plant->scale : 1);
  }
  /* With state channels, a step is seen in the frame after it. */
  if (plant->kind == PLANT_TABLE5)
    memmove(made->labels + 1, made->labels, (made->length - 1) * sizeof(int));
}

static plant_record simulate(const plant_spec *plant, uint64_t seed) {
  plant_record made = {
      .settings = sysident_default_settings(), .modes = plant->modes, .length = plant->length};
  sysident_layout *layout = &made.settings.layout;
  *layout = layout_of(plant);
  made.targets = layout->channels > 2 ? 3 : 1;
  made.regressors = made.targets == 3 ? 3 : layout->taps + layout->feedback + layout->intercept;
  layout->intercept |= plant->offset != 0;
  made.settings.switching.enabled = true;

  const size_t each = (size_t)made.targets * made.regressors,
               width = made.targets + made.regressors;
  made.frames = allocate((size_t)made.length * layout->channels, sizeof(double));
  made.labels = allocate(made.length, sizeof(int));
  made.coefficients = allocate(made.modes * each, sizeof(double));
  si_random random = {si_random_bits(&(si_random){seed})};
  for (unsigned mode = 0; mode < made.modes; mode++) {
    draw_mode(plant, mode, made.coefficients + mode * each, each, &random);
    for (unsigned to = 0; to < made.modes; to++)
      made.transition[mode][to] = chance(plant, mode, to);
  }
  draw_labels(&made, &random);

  double *rest = allocate((made.length + 1) * width, sizeof(double)), *rows = rest + width;
  run_plant(plant, &made, rows, &random);
  if (plant->kind != PLANT_ARX)
    add_measurement_noise(plant, &made, rows, &random);
  add_outliers(plant, &made, rows, &random);
  write_frames(plant, &made, rows);
  free(rest);
  return made;
}

/* Stable modes can make an unstable whole when they take turns. Such a plant is drawn again. */
plant_record make_record(const plant_spec *plant, uint64_t seed) {
  for (;; seed += (uint64_t)1 << 32) {
    plant_record made = simulate(plant, seed);
    if (plant->kind != PLANT_ARX ||
        power_db(made.frames + 1, made.length, 2) <
            20 * log10((10 + plant->offset) * (plant->scale ? plant->scale : 1)))
      return made;
    free_record(&made);
  }
}

void free_record(plant_record *record) {
  free(record->frames);
  free(record->labels);
  free(record->coefficients);
}
