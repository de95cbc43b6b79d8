#include "guard.h"

#include "sparsity.h"

#include <string.h>

/* P may be this many times what white input would give. The model then keeps about 20 dB through
 * any pause, at 40 dB of signal-to-noise ratio. */
#define LOOSEST_INFLATION 1e4
#define GROWTH_ALLOWED 30.0
/* Until 2n frames have been seen, forgetting rightly inflates what they have yet to reach. */
#define GROWTH_ALLOWED_AT_FIRST 1e6
/* Past this, rounding would swamp the well-excited directions. */
#define NUMERICAL_INFLATION 1e12
#define GROWTH_BETWEEN_CHECKS 1.5
/* An entry goes this far under its ceiling, so that it is not back at the next check. */
#define HEADROOM 4.0
/* The model explains a target if the noise is under this share of its power. */
#define EXPLAINED_SHARE 0.5
/* A term is excited while it has this share of its peak power. */
#define EXCITED_SHARE 0.01
/* A run's coefficients are undetermined if their variances sum to this share of its natural gain,
 * and they lie within this many standard errors of zero. */
#define UNDETERMINED_SHARE 0.01
#define INSIGNIFICANT_SCORE 4.0

void si_guard_place(si_guard *guard, const si_shape *shape, si_arena *arena) {
  *guard = (si_guard){.shape = shape};
  guard->runs = si_arena_take(arena, shape->run_count, sizeof(si_signal_power));
  guard->targets = si_arena_take(arena, shape->targets, sizeof(si_signal_power));
  guard->lowest = si_arena_take(arena, shape->terms, sizeof(double));
  guard->determined = si_arena_take(arena, shape->terms, sizeof(bool));
  guard->column = si_arena_take(arena, shape->padded, sizeof(double));
  guard->steps = si_arena_take(arena, shape->targets, sizeof(double));
}

void si_guard_reset(si_guard *guard) {
  const si_shape *shape = guard->shape;
  memset(guard->runs, 0, shape->run_count * sizeof(si_signal_power));
  memset(guard->targets, 0, shape->targets * sizeof(si_signal_power));
  memset(guard->determined, 0, shape->terms * sizeof(bool));
  for (unsigned j = 0; j < shape->terms; j++)
    guard->lowest[j] = INFINITY;
  guard->frames = guard->age = guard->peak_weight = guard->noise = 0;
  guard->checked_decay = 1;
  guard->trusted = false;
}

void si_guard_observe_block(si_guard *guard, const si_kernels *kernels, si_block block) {
  const si_shape *shape = guard->shape;
  for (unsigned r = 0; r < shape->run_count; r++)
    guard->runs[r].energy +=
        kernels->energy(block.base + shape->term_at[shape->runs[r].first], block.count, 0);
  for (unsigned o = 0; o < shape->targets; o++)
    guard->targets[o].energy += kernels->energy(block.base + shape->target_at[o], block.count, 0);
  guard->frames += block.count;
}

void si_guard_observe_row(si_guard *guard, const double *x, const double *y) {
  const si_shape *shape = guard->shape;
  for (unsigned r = 0; r < shape->run_count; r++)
    guard->runs[r].energy += x[shape->runs[r].first] * x[shape->runs[r].first];
  for (unsigned o = 0; o < shape->targets; o++)
    guard->targets[o].energy += y[o] * y[o];
  guard->frames++;
}

bool si_guard_is_due(const si_guard *guard, const si_covariance *p, const si_rules *rules) {
  return guard->frames > 0 && (p->decay * GROWTH_BETWEEN_CHECKS < guard->checked_decay ||
                               guard->frames >= rules->default_memory);
}

static void close_window(si_signal_power *signals, unsigned count, double frames) {
  for (si_signal_power *signal = signals; signal < signals + count; signal++) {
    const double power = signal->energy / frames;
    signal->power = si_lesser(power, signal->last_power);
    signal->last_power = power;
    signal->energy = 0;
  }
}

static void raise_peaks(si_signal_power *signals, unsigned count, double noise, bool afresh) {
  for (si_signal_power *signal = signals; signal < signals + count; signal++) {
    signal->peak = si_greater(signal->power, afresh ? 0 : signal->peak);
    signal->peak_snr = si_greater(signal->power / noise, afresh ? 0 : signal->peak_snr);
  }
}

/* Input that the output does not answer, such as a burst of interference, sets no peaks. */
static void measure_powers(si_guard *guard, const si_noise *noise) {
  const si_shape *shape = guard->shape;
  close_window(guard->runs, shape->run_count, guard->frames);
  close_window(guard->targets, shape->targets, guard->frames);
  bool explained = false;
  double log_noise = 0;
  unsigned sounding = 0;
  for (unsigned o = 0; o < shape->targets; o++) {
    const double power = guard->targets[o].power;
    const double level = noise->targets[o].level;
    explained |= level < EXPLAINED_SHARE * power;
    if (power > 0) {
      log_noise += log(si_greater(level, power / LOOSEST_INFLATION));
      sounding++;
    }
  }
  if (sounding)
    guard->noise = exp(log_noise / sounding);
  if (explained || !guard->trusted) {
    const double scale = guard->noise > 0 ? guard->noise : INFINITY;
    raise_peaks(guard->runs, shape->run_count, scale, explained && !guard->trusted);
    raise_peaks(guard->targets, shape->targets, scale, explained && !guard->trusted);
    guard->trusted |= explained;
  }
}

/* The peak, lowered by as much as the noise has fallen since: a smaller gain is not a pause. */
static double loud_power(const si_guard *guard, const si_signal_power *signal) {
  const double lowered = signal->peak_snr * guard->noise;
  return si_greater(signal->power, lowered > 0 ? si_lesser(lowered, signal->peak) : signal->peak);
}

/* One check's view of the estimator. Variances are in the stored P's unit. */
typedef struct {
  si_covariance *p;
  double *coefficients;
  const si_noise *noise;
  double white;   /* the variance of the run in hand if it were white and loud; 0 if never heard */
  double loosest; /* its first ceiling */
  double growth;  /* turns the lowest values into the second ceiling */
  double useless; /* its variance when undetermined; infinite if it is not to be pulled to zero */
} inspection;

static double useless_variance(const si_guard *guard, const inspection *check, unsigned r) {
  const si_signal_power *run = &guard->runs[r];
  if (!(run->power > EXCITED_SHARE * run->peak))
    return INFINITY;
  double variance = 0;
  for (unsigned o = 0; o < guard->shape->targets; o++) {
    const double gain = loud_power(guard, &guard->targets[o]) / loud_power(guard, run);
    const double each = UNDETERMINED_SHARE * gain / guard->shape->runs[r].count;
    variance = si_greater(each / si_noise_variance_factor(check->noise, NULL, o), variance);
  }
  return si_greater(variance, check->loosest);
}

static bool is_insignificant(const si_guard *guard, const inspection *check, unsigned term,
                             double variance) {
  for (size_t o = 0; o < guard->shape->targets; o++) {
    const double deviation = sqrt(variance * si_noise_variance_factor(check->noise, NULL, o));
    if (fabs(check->coefficients[o * guard->shape->padded + term]) >
        INSIGNIFICANT_SCORE * deviation)
      return false;
  }
  return true;
}

/* A measurement of one coefficient that takes its variance from `variance` to `goal`. */
static void measure_term(si_guard *guard, const inspection *check, unsigned term, double variance,
                         double goal, bool at_zero) {
  const si_shape *shape = guard->shape;
  si_symmetric *matrix = &check->p->matrix;
  const double inverse = (1 - si_greater(goal / variance, SI_LEAST_SHRINKAGE)) / variance;
  si_symmetric_column(matrix, term, guard->column);
  if (at_zero) {
    for (size_t o = 0; o < shape->targets; o++)
      guard->steps[o] = -check->coefficients[o * shape->padded + term];
    matrix->kernels->add_outer(shape, check->coefficients, guard->steps, inverse, guard->column);
  }
  si_symmetric_downdate(matrix, guard->column, sqrt(inverse));
}

static bool check_term(si_guard *guard, const inspection *check, unsigned term) {
  const double variance = si_symmetric_get(&check->p->matrix, term, term);
  if (!(variance > 0 && variance < INFINITY))
    return false;
  guard->lowest[term] = si_lesser(variance / check->p->decay, guard->lowest[term]);
  guard->determined[term] |= variance * HEADROOM * HEADROOM < check->loosest;
  double ceiling = si_greater(check->loosest, check->growth * guard->lowest[term]);
  if (check->white > 0)
    ceiling = si_lesser(ceiling, NUMERICAL_INFLATION * check->white);
  if (variance > check->useless && !guard->determined[term] &&
      is_insignificant(guard, check, term, variance))
    measure_term(guard, check, term, variance, si_lesser(check->useless, ceiling) / HEADROOM, true);
  else if (variance > ceiling)
    measure_term(guard, check, term, variance, ceiling / HEADROOM, false);
  return true;
}

bool si_guard_check(si_guard *guard, si_covariance *p, double *coefficients, const si_noise *noise,
                    const si_rules *rules) {
  const si_shape *shape = guard->shape;
  measure_powers(guard, noise);
  guard->age += guard->frames;
  guard->frames = 0;
  guard->checked_decay = p->decay;
  if (p->factored_left || !(noise->weight > 0))
    return true;
  guard->peak_weight = si_greater(noise->weight * p->decay, guard->peak_weight);
  const bool begun = guard->age > 2.0 * shape->terms;
  const bool may_pull = begun && rules->lambda < 1 && rules->initial_covariance == 0;
  /* S-RLS scales small terms down on purpose. */
  const double discard = rules->epsilon > 0 ? SI_DISCARD_FLOOR * SI_DISCARD_FLOOR : 1;
  inspection check = {.p = p, .coefficients = coefficients, .noise = noise};
  check.growth =
      (begun ? GROWTH_ALLOWED : GROWTH_ALLOWED_AT_FIRST) * guard->peak_weight / noise->weight;
  bool sound = true;
  for (unsigned r = 0; r < shape->run_count; r++) {
    const double power = loud_power(guard, &guard->runs[r]) * discard;
    check.white = power > 0 ? 1 / (noise->weight * power) : 0;
    check.loosest = LOOSEST_INFLATION * check.white;
    check.useless = may_pull ? useless_variance(guard, &check, r) : INFINITY;
    const si_run run = shape->runs[r];
    for (unsigned j = run.first; sound && j < run.first + run.count; j++)
      sound = !p->awake[j] || check_term(guard, &check, j);
  }
  return sound;
}
