/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/change.h"

/* Errors this far up owe nothing to the noise, so it tells if they cannot be predicted. */
#define LOUD_EXCESS 100.0
/* For a change of plant, a window is long enough for D to be mostly signal, and for two talkers not
 * to stay in step. */
#define SHORTEST_WINDOW 64.0
#define WINDOW_PER_TERM 2.0
#define WINDOWS_PER_MEMORY 16.0

static const struct {
  double kept;       /* the share of D that is carried over to the next window */
  double chance;     /* each window's correlation, less this much, adds to the evidence */
  double convincing; /* evidence */
  double doubt; /* how far below 0 loud errors that are not predictable can take the evidence */
} watches[SI_CHANGE_KINDS] = {
    [SI_CHANGE_OF_PLANT] = {.kept = 0.8, .chance = 0.2, .convincing = 1.2},
    [SI_CHANGE_OF_BAND] = {.kept = 0, .chance = 0.9, .convincing = 0.4, .doubt = 10},
};

void si_change_place(si_change *change, si_change_kind kind, const si_shape *shape,
                     const si_kernels *kernels, si_arena *arena) {
  const size_t m = shape->targets;
  *change = (si_change){.kind = kind, .shape = shape, .kernels = kernels};
  change->origin = si_arena_take(arena, m * shape->padded, sizeof(double));
  change->move = si_arena_take(arena, m * shape->padded, sizeof(double));
  change->moved = si_arena_take(arena, m * SI_ERROR_STRIDE, sizeof(double));
}

void si_change_reset(si_change *change) {
  change->windows = 0;
  change->evidence = 0;
}

/* A lenient floor hides that they are, and lasts only while the change of band goes on. */
static bool errors_are_raised(const si_change *change, const si_noise *noise) {
  return si_noise_is_raised(noise) ||
         (change->kind == SI_CHANGE_OF_BAND && si_noise_is_lenient(noise));
}

/* Counts the frames, and says whether they are to be compared with D. */
static bool admit(si_change *change, const si_noise *noise, unsigned frames) {
  if (change->windows == 0)
    return false;
  if (!errors_are_raised(change, noise)) {
    change->calm += frames;
    return false;
  }
  change->calm = 0;
  change->frames += frames;
  return change->windows > 1;
}

/* Every stretch counts alike, however loud. Within it, outliers count for next to nothing. */
static void add_frame(si_change *change, const si_innovations *innovations, const si_noise *noise,
                      size_t frame, size_t target, double prediction) {
  const double root = innovations->decay[frame] / innovations->variance[frame];
  const double weight = noise->gains[target] * noise->excess * root * root;
  const double error = innovations->errors[target * SI_ERROR_STRIDE + frame];
  change->cross += weight * prediction * error;
  change->predicted += weight * prediction * prediction;
  change->actual += weight * error * error;
}

void si_change_observe_block(si_change *change, si_block block, const si_innovations *innovations,
                             const si_noise *noise) {
  const si_shape *shape = change->shape;
  if (!admit(change, noise, block.count))
    return;
  change->kernels->block_errors(shape, change->move, block, change->moved);
  for (size_t o = 0; o < shape->targets; o++) {
    const double *y = block.base + shape->target_at[o];
    for (size_t k = 0; k < block.count; k++)
      add_frame(change, innovations, noise, innovations->count - block.count + k, o,
                y[k] - change->moved[o * SI_ERROR_STRIDE + k]);
  }
}

void si_change_observe_row(si_change *change, const double *x, const double *y,
                           const si_innovations *innovations, const si_noise *noise) {
  if (!admit(change, noise, 1))
    return;
  change->kernels->row_errors(change->shape, change->move, x, y, change->moved);
  for (size_t o = 0; o < change->shape->targets; o++)
    add_frame(change, innovations, noise, innovations->count - 1, o, y[o] - change->moved[o]);
}

static void begin_window(si_change *change, const double *coefficients) {
  const size_t count = (size_t)change->shape->targets * change->shape->padded;
  for (size_t i = 0; i < count; i++) {
    const double step = coefficients[i] - change->origin[i];
    change->move[i] = change->windows ? watches[change->kind].kept * change->move[i] + step : 0;
    change->origin[i] = coefficients[i];
  }
  change->cross = change->predicted = change->actual = 0;
  change->frames = change->calm = 0;
  change->windows++;
}

static double window_length(const si_change *change, const si_params *params) {
  if (change->kind == SI_CHANGE_OF_BAND)
    return SI_BLOCK;
  return si_greater(params->memory / WINDOWS_PER_MEMORY,
                    si_greater(WINDOW_PER_TERM * change->shape->terms, SHORTEST_WINDOW));
}

static void weigh_window(si_change *change, const si_noise *noise) {
  const double correlation = change->cross / (sqrt(change->predicted) * sqrt(change->actual));
  const bool tells = noise->excess > LOUD_EXCESS && change->windows > 1;
  const double least = tells ? -watches[change->kind].doubt : si_lesser(change->evidence, 0);
  /* The correlation is NaN while there is no D, which gives the least. */
  change->evidence =
      si_greater(change->evidence + correlation - watches[change->kind].chance, least);
}

bool si_change_detect(si_change *change, const double *coefficients, const si_noise *noise,
                      const si_params *params) {
  if (change->windows == 0) {
    if (errors_are_raised(change, noise))
      begin_window(change, coefficients);
    return false;
  }
  if (change->calm > params->default_memory) {
    si_change_reset(change);
    return false;
  }
  if (change->frames < window_length(change, params) || !errors_are_raised(change, noise))
    return false;
  weigh_window(change, noise);
  const bool changed = change->evidence > watches[change->kind].convincing;
  if (changed)
    si_change_reset(change);
  else
    begin_window(change, coefficients);
  return changed;
}

void si_change_archive(si_change *change, si_archive *archive) {
  const size_t count = (size_t)change->shape->targets * change->shape->padded;
  si_archive_reals(archive, change->origin, count);
  si_archive_reals(archive, change->move, count);
  si_archive_real(archive, &change->cross);
  si_archive_real(archive, &change->predicted);
  si_archive_real(archive, &change->actual);
  si_archive_real(archive, &change->evidence);
  si_archive_count(archive, &change->frames, UINT32_MAX);
  si_archive_count(archive, &change->calm, UINT32_MAX);
  si_archive_count(archive, &change->windows, UINT32_MAX);
}
