/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/screen.h"

/* A glitch leaves no more of its squared error than its terms make at their usual level, give or
 * take this share; or before that level is known, the second share. */
#define GLITCH_TOLERANCE 0.01
#define FIRST_GLITCH_SHARE 0.25
/* A value that holds for longer than a glitch, to within this share, is a new level. */
#define LEVEL_TOLERANCE 0.05
/* The evidence of one answer of six deviations. */
#define LEAST_ANSWER 36.0
/* Now and then a small glitch cancels a large one. So once many have gone unanswered, it takes this
 * many more answers. */
#define MOST_ANSWERS_OWED 4
/* Noise of this many squared steps repeats a value in one frame of thirty. */
#define NOISY_STEPS 64.0

void si_screen_place(si_screen *screen, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena) {
  *screen = (si_screen){.shape = shape, .kernels = kernels};
  screen->limits = si_arena_take(arena, shape->run_count, sizeof(double));
}

static void lift_limits(si_screen *screen) {
  for (size_t r = 0; r < screen->shape->run_count; r++)
    screen->limits[r] = INFINITY;
  screen->has_limits = false;
  screen->latest = 0;
  screen->streak = 0;
}

void si_screen_reset(si_screen *screen) {
  lift_limits(screen);
  screen->is_noisy = false;
  screen->repeats = 0;
  screen->evidence = 0;
}

static unsigned longest_dropout(const si_screen *screen) {
  return si_window_frames(screen->shape->terms) / 2;
}

void si_screen_archive(si_screen *screen, si_archive *archive) {
  si_archive_reals(archive, screen->limits, screen->shape->run_count);
  si_archive_flag(archive, &screen->has_limits);
  si_archive_real(archive, &screen->latest);
  si_archive_count(archive, &screen->streak, SI_WIDEST_GLITCH);
  si_archive_real(archive, &screen->evidence);
  si_archive_flag(archive, &screen->is_noisy);
  si_archive_count(archive, &screen->repeats, longest_dropout(screen));
}

/* Whether some output's response to a run stands clear of its standard errors. */
static bool is_known(const si_noise *noise, const si_params *params, const si_covariance *p,
                     const double *coefficients, si_run run) {
  double variance = 0;
  for (unsigned j = run.first; j < run.first + run.count; j++)
    variance += si_covariance_get(p, j, j);
  for (unsigned o = 0; o < p->shape->targets; o++)
    if (noise->kernels->energy(coefficients + (size_t)o * p->shape->padded + run.first, run.count) >
        SI_EXPLAINED * variance * si_noise_estimate_of(noise, params, NULL, o).factor)
      return true;
  return false;
}

void si_screen_update(si_screen *screen, const si_powers *powers, const si_noise *noise,
                      const si_params *params, const si_covariance *p, const double *coefficients) {
  const si_shape *shape = screen->shape;
  if (!screen->is_on || !si_params_weigh_by_noise(params) || !si_noise_known(noise)) {
    si_screen_reset(screen);
    return;
  }
  screen->is_noisy = false;
  for (size_t o = 0; o < shape->targets; o++)
    screen->is_noisy |= noise->targets[o].nominal > NOISY_STEPS * powers->targets[o].least_step;
  lift_limits(screen);
  for (size_t r = 0; r < shape->run_count - shape->constant && !p->unexcited; r++) {
    const double limit = si_powers_largest_ordinary(powers, r);
    if (limit > 0 && limit < INFINITY && is_known(noise, params, p, coefficients, shape->runs[r])) {
      screen->limits[r] = limit;
      screen->has_limits = true;
    }
  }
}

static bool watches(const si_screen *screen) {
  return screen->is_noisy && screen->repeats < longest_dropout(screen);
}

static bool repeats(const si_screen *screen, const double *frame) {
  for (size_t o = 0; o < screen->shape->targets; o++) {
    const double *y = frame + screen->shape->target_at[o];
    if (y[0] != y[-1] && y[0] != -screen->shape->target_origin[o])
      return false;
  }
  return true;
}

unsigned si_screen_passes_tiles(const si_screen *screen, si_block tiles) {
  /* The watch starts again after the tile in which a lasting dropout ends. */
  for (unsigned end = SI_TILE; end < tiles.count && !watches(screen) && screen->repeats;
       end += SI_TILE)
    tiles.count = repeats(screen, tiles.base + end - 1) ? tiles.count : end;
  while (tiles.count && (screen->has_limits || watches(screen)) &&
         !screen->kernels->are_ordinary(screen->shape, tiles, screen->limits, watches(screen)))
    tiles.count -= SI_TILE;
  return tiles.count;
}

/* Not the kernel, whose loads would wait long for values that were stored one by one just now. */
bool si_screen_passes_rest(const si_screen *screen, si_block tile, unsigned passed) {
  const si_shape *shape = screen->shape;
  for (size_t k = passed; k < tile.count; k++) {
    const double *frame = tile.base + k;
    if (watches(screen) && repeats(screen, frame))
      return false;
    for (size_t r = 0; r < shape->run_count && screen->has_limits; r++) {
      const ptrdiff_t *at = shape->term_at + shape->runs[r].first;
      for (size_t j = 0; j < (k == 0 ? shape->runs[r].count : si_parts(shape)); j++)
        if (frame[at[j]] * frame[at[j]] > screen->limits[r])
          return false;
    }
  }
  return true;
}

void si_screen_note_tiles(si_screen *screen, si_block tiles) {
  screen->latest = 0;
  if (screen->repeats && !repeats(screen, tiles.base + tiles.count - 1))
    screen->repeats = 0;
}

bool si_screen_finds_dropout(si_screen *screen, const double *frame) {
  const unsigned longest = longest_dropout(screen);
  screen->repeats = repeats(screen, frame) ? si_min(screen->repeats + 1, longest) : 0;
  return screen->repeats > 0 && screen->repeats < longest;
}

/* What the terms beyond their limits make of one target. NaN if there are none. */
static double excessive_part(const si_screen *screen, const double *h, const double *x) {
  const si_shape *shape = screen->shape;
  double part = 0;
  bool any = false;
  for (size_t r = 0; r < shape->run_count; r++)
    for (unsigned j = shape->runs[r].first; j < shape->runs[r].first + shape->runs[r].count; j++)
      if (x[j] * x[j] > screen->limits[r]) {
        part += h[j] * x[j];
        any = true;
      }
  return any ? part : NAN;
}

/* The first of the frame's newest values that is beyond its limit, or 0. */
static double newest_excess(const si_screen *screen, const double *x) {
  const si_shape *shape = screen->shape;
  for (size_t r = 0; r < shape->run_count; r++)
    if (x[shape->runs[r].first] * x[shape->runs[r].first] > screen->limits[r])
      return x[shape->runs[r].first];
  return 0;
}

/* A plant may answer a step slowly, or not as a model from fainter frames expects. */
static bool is_new_level(si_screen *screen, const double *x) {
  const double value = newest_excess(screen, x);
  screen->streak =
      fabs(value - screen->latest) < LEVEL_TOLERANCE * fabs(value) ? screen->streak + 1 : 0;
  screen->latest = value;
  return screen->streak >= SI_WIDEST_GLITCH;
}

bool si_screen_finds_glitch(si_screen *screen, const si_frame_view *frame) {
  const si_shape *shape = screen->shape;
  double unanswered = 0, errors = 0;
  if (screen->has_limits && is_new_level(screen, frame->x))
    lift_limits(screen);
  if (!screen->has_limits)
    return false;
  for (size_t o = 0; o < shape->targets; o++) {
    const double part = excessive_part(screen, frame->coefficients + o * shape->padded, frame->x);
    const double error = frame->errors[o * frame->stride];
    if (isnan(part))
      return false;
    unanswered += frame->noise->gains[o] * (error + part) * (error + part);
    errors += frame->noise->gains[o] * error * error;
  }
  /* Page's test on the squared errors without that part and with it, against the larger of the
   * noise and what is left. */
  const double scale = si_greater(errors, frame->noise->excess / SI_TRIM_LIMIT);
  const double support = si_lesser((unanswered - errors) / scale, LEAST_ANSWER);
  screen->evidence = si_greater(screen->evidence + support, -MOST_ANSWERS_OWED * LEAST_ANSWER);
  if (screen->evidence == -MOST_ANSWERS_OWED * LEAST_ANSWER)
    si_powers_withdraw(frame->powers);
  if (!(screen->evidence >= LEAST_ANSWER))
    return true;
  screen->evidence = 0;
  si_powers_accept(frame->powers, frame->x);
  for (size_t r = 0; r < shape->run_count; r++)
    screen->limits[r] = si_greater(si_powers_largest_ordinary(frame->powers, r), screen->limits[r]);
  return false;
}

/* Of those runs of x that hold a value far above their signal's loudest level. */
typedef struct {
  double part;     /* h'x */
  double ordinary; /* the largest square that they make at their usual level; infinite if
                      none is known */
} excess;

static excess excess_of(const si_powers *powers, const double *h, const double *x) {
  const si_shape *shape = powers->shape;
  excess found = {0};
  for (unsigned r = 0; r < shape->run_count - shape->constant; r++) {
    const double limit = si_powers_largest_ordinary(powers, r);
    double gain = 0, part = 0;
    bool excessive = false;
    for (unsigned j = shape->runs[r].first; j < shape->runs[r].first + shape->runs[r].count; j++) {
      gain += fabs(h[j]);
      excessive |= x[j] * x[j] > limit;
      part += h[j] * x[j];
    }
    if (!excessive)
      continue;
    found.part += part;
    found.ordinary += limit > 0 ? gain * gain * limit : INFINITY;
  }
  return found;
}

bool si_errors_are_a_glitch(const si_frame_view *frame) {
  const si_shape *shape = frame->powers->shape;
  const double *gains = frame->noise->gains;
  double unexplained = 0, whole = 0, ordinary = 0;
  for (size_t o = 0; o < shape->targets; o++) {
    const excess found =
        excess_of(frame->powers, frame->coefficients + o * shape->padded, frame->x);
    const double error = frame->errors[o * frame->stride], rest = error + found.part;
    ordinary += gains[o] * found.ordinary;
    unexplained += gains[o] * rest * rest;
    whole += gains[o] * error * error;
  }
  if (ordinary == INFINITY)
    return unexplained < FIRST_GLITCH_SHARE * whole;
  return ordinary > 0 && unexplained < ordinary + SI_TRIM_LIMIT + GLITCH_TOLERANCE * whole;
}
