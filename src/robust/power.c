/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "robust/power.h"

#include "util/quantiser.h"

#include <string.h>

/* The model explains a target if the noise is under this share of its power. */
#define EXPLAINED_SHARE 0.5
#define LOUD_SHARE 0.01
/* Five times the root mean square, which noise and speech seldom reach. */
#define EXCESSIVE_POWER 25.0

static size_t signal_count(const si_shape *shape) {
  return (size_t)shape->run_count + shape->targets;
}

void si_powers_place(si_powers *powers, const si_shape *shape, const si_kernels *kernels,
                     si_arena *arena) {
  *powers = (si_powers){.shape = shape, .kernels = kernels};
  powers->runs = si_arena_take(arena, signal_count(shape), sizeof(si_signal_power));
  powers->targets = powers->runs ? powers->runs + shape->run_count : NULL;
  powers->squares = si_arena_take(arena, signal_count(shape) * SI_TILE, sizeof(double));
}

void si_powers_reset(si_powers *powers) {
  memset(powers->runs, 0, signal_count(powers->shape) * sizeof(si_signal_power));
  memset(powers->squares, 0, signal_count(powers->shape) * SI_TILE * sizeof(double));
  for (unsigned o = 0; o < powers->shape->targets; o++)
    powers->targets[o].least_step = INFINITY;
  powers->recent = 0;
  powers->frames = powers->age = powers->noise = 0;
  powers->trusted = false;
}

void si_powers_archive(si_powers *powers, si_archive *archive) {
  for (size_t signal = 0; signal < signal_count(powers->shape); signal++)
    SI_ARCHIVE_STRUCT(archive, &powers->runs[signal]);
  si_archive_reals(archive, powers->squares, signal_count(powers->shape) * SI_TILE);
  si_archive_count(archive, &powers->recent, SI_BLOCK);
  si_archive_real(archive, &powers->frames);
  si_archive_real(archive, &powers->age);
  si_archive_real(archive, &powers->noise);
  si_archive_flag(archive, &powers->trusted);
}

void si_powers_observe_block(si_powers *powers, si_block block, unsigned clock) {
  powers->kernels->add_squares(powers->shape, block, clock % SI_TILE, powers->squares);
  for (unsigned o = 0; o < powers->shape->targets; o++)
    powers->targets[o].least_step = powers->kernels->least_step(
        block.base + powers->shape->target_at[o], block.count, powers->targets[o].least_step);
  powers->recent += block.count;
}

void si_powers_observe_row(si_powers *powers, const double *x, const double *y) {
  const si_shape *shape = powers->shape;
  double *squares = powers->squares + powers->recent % SI_TILE;
  for (unsigned r = 0; r < shape->run_count; r++, squares += SI_TILE)
    *squares += x[shape->runs[r].first] * x[shape->runs[r].first];
  for (unsigned o = 0; o < shape->targets; o++, squares += SI_TILE) {
    si_signal_power *target = &powers->targets[o];
    *squares += y[o] * y[o];
    target->least_step =
        si_least_step((y[o] - target->latest) * (y[o] - target->latest), target->least_step);
    target->latest = y[o];
  }
  powers->recent++;
}

bool si_power_is_loud(const si_signal_power *signal, double power) {
  return power > LOUD_SHARE * signal->peak;
}

/* Returns the epoch's energy. Its bulk is from the faintest of four interleaved parts, since
 * glitches seldom hit them all. An input that the outputs have not answered is `capped` at its
 * peak. */
static double take_energy(si_powers *powers, size_t index, bool capped) {
  si_signal_power *signal = &powers->runs[index];
  double *s = powers->squares + index * SI_TILE;
  const double parts[] = {s[0] + s[1], s[2] + s[3], s[4] + s[5], s[6] + s[7]};
  const double energy = (parts[0] + parts[1]) + (parts[2] + parts[3]);
  const double bulk = 4 * si_lesser(si_lesser(parts[0], parts[1]), si_lesser(parts[2], parts[3]));
  const double most = capped && signal->peak > 0 ? signal->peak * powers->recent : INFINITY;
  signal->energy += si_lesser(energy, most);
  signal->bulk_energy += si_lesser(bulk, most);
  memset(s, 0, SI_TILE * sizeof(double));
  return energy;
}

void si_powers_collect(si_powers *powers, si_noise *noise) {
  const si_shape *shape = powers->shape;
  const double per_frame = 1.0 / si_max(powers->recent, 1);
  for (unsigned r = 0; r < shape->run_count; r++)
    take_energy(powers, r, noise->has_glitch);
  for (unsigned o = 0; o < shape->targets; o++) {
    si_signal_power *target = &powers->targets[o];
    const double before = target->epoch_power;
    target->epoch_power = take_energy(powers, shape->run_count + o, false) * per_frame;
    si_noise_observe(noise, o, si_lesser(before, target->epoch_power), target->least_step);
  }
  powers->frames += powers->recent;
  powers->recent = 0;
}

/* Takes the geometric mean of the targets' noise. Returns whether the model explains any of them.
 */
static bool measure_noise(si_powers *powers, const si_noise *noise) {
  bool explained = false;
  double log_noise = 0;
  unsigned sounding = 0;
  for (unsigned o = 0; o < powers->shape->targets; o++) {
    const double power = powers->targets[o].power;
    const double level = noise->targets[o].fast;
    explained |= level < EXPLAINED_SHARE * power;
    if (power > 0) {
      log_noise += log(si_greater(level, power / SI_HIGHEST_SNR));
      sounding++;
    }
  }
  if (sounding)
    powers->noise = exp(log_noise / sounding);
  return explained;
}

void si_powers_close_window(si_powers *powers, const si_noise *noise) {
  si_signal_power *const end = powers->runs + signal_count(powers->shape);
  for (si_signal_power *signal = powers->runs; signal < end; signal++) {
    const double power = signal->energy / powers->frames;
    signal->power = si_lesser(power, signal->last_power);
    signal->last_power = power;
    signal->total += signal->energy;
    signal->bulk = si_lesser(signal->bulk_energy / powers->frames, signal->last_bulk);
    signal->last_bulk = signal->bulk_energy / powers->frames;
    signal->peak_bulk = si_greater(signal->bulk, signal->peak_bulk);
    signal->energy = signal->bulk_energy = 0;
  }
  powers->age += powers->frames;
  powers->frames = 0;
  /* Input that the output does not answer, such as a burst of interference, sets no peaks. */
  const bool explained = measure_noise(powers, noise);
  if (!explained && powers->trusted)
    return;
  const bool afresh = explained && !powers->trusted;
  const double scale = powers->noise > 0 ? powers->noise : INFINITY;
  for (si_signal_power *signal = powers->runs; signal < end; signal++) {
    signal->peak = si_greater(signal->power, afresh ? 0 : signal->peak);
    signal->peak_bulk = afresh ? signal->bulk : signal->peak_bulk;
    signal->peak_snr = si_greater(signal->power / scale, afresh ? 0 : signal->peak_snr);
  }
  powers->trusted = explained;
}

double si_powers_when_loud(const si_powers *powers, const si_signal_power *signal) {
  const double lowered = signal->peak_snr * powers->noise;
  return si_greater(signal->power, lowered > 0 ? si_lesser(lowered, signal->peak) : signal->peak);
}

static bool is_unexplained(const si_powers *powers, const si_noise *noise) {
  for (unsigned o = 0; o < powers->shape->targets; o++) {
    const si_signal_power *target = &powers->targets[o];
    if (si_power_is_loud(target, target->power) &&
        noise->targets[o].usual > LOUD_SHARE * target->power)
      return true;
  }
  return false;
}

/* A single burst sets no peak, but shows in the mean. */
static bool is_faint(const si_powers *powers, size_t r, si_block frames) {
  const si_shape *shape = powers->shape;
  const si_signal_power *signal = &powers->runs[r];
  if (frames.count == 0)
    return signal->power > 0 && !si_power_is_loud(signal, signal->power);
  const double power = si_run_energy(powers->kernels, shape, shape->runs[r], frames) /
                       (frames.count + si_lags(shape, shape->runs[r]) - 1);
  return power > 0 && power < LOUD_SHARE * si_greater(signal->total / powers->age, signal->peak);
}

bool si_powers_outlast_inputs(const si_powers *powers, const si_noise *noise, si_block frames) {
  if (!is_unexplained(powers, noise))
    return false;
  for (size_t r = 0; r < powers->shape->run_count; r++)
    if (is_faint(powers, r, frames))
      return true;
  return false;
}

bool si_powers_were_muted(const si_powers *powers) {
  for (unsigned o = 0; o < powers->shape->targets; o++)
    if (powers->targets[o].total > 0)
      return false;
  return powers->age > 2.0 * powers->shape->terms;
}

static double total_energy(const si_powers *powers, size_t signal) {
  double energy = powers->runs[signal].total + powers->runs[signal].energy;
  for (size_t lane = 0; lane < SI_TILE; lane++)
    energy += powers->squares[signal * SI_TILE + lane];
  return energy;
}

double si_powers_natural_gain(const si_powers *powers, size_t run, size_t target) {
  const si_shape *shape = powers->shape;
  const double input = total_energy(powers, run),
               output = total_energy(powers, shape->run_count + target);
  if (input > 0)
    return output / input;
  /* A signal that has stayed at its origin is measured from zero. */
  const double from = shape->term_origin[shape->runs[run].first], to = shape->target_origin[target];
  return si_finite_or_zero((output / (powers->age + powers->frames + powers->recent) + to * to) /
                           (from * from));
}

/* The first sound of an input that was silent is no glitch. */
double si_powers_largest_ordinary(const si_powers *powers, size_t run) {
  const si_signal_power *signal = &powers->runs[run];
  const double power = si_greater(signal->peak_bulk, signal->last_bulk);
  if (power == 0 && powers->age > 0)
    return INFINITY;
  return si_greater(EXCESSIVE_POWER * power, SI_RAISED * signal->answered);
}

void si_powers_accept(si_powers *powers, const double *x) {
  const si_shape *shape = powers->shape;
  for (unsigned r = 0; r < shape->run_count; r++)
    for (unsigned j = shape->runs[r].first; j < shape->runs[r].first + shape->runs[r].count; j++)
      powers->runs[r].answered = si_greater(x[j] * x[j], powers->runs[r].answered);
}

void si_powers_withdraw(si_powers *powers) {
  for (si_signal_power *run = powers->runs; run < powers->targets; run++)
    run->answered = 0;
}
