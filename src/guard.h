/* The wind-up guard.
 *
 * Forgetting inflates P wherever the input brings nothing new: in silence, beside a tone, above a
 * band limit. Left alone it overflows, and long before that the noise drives the model astray. So
 * each diagonal entry has a ceiling, the larger of
 *
 *   LOOSEST_INFLATION / (weight of the remembered frames x the term's power when it was loud)
 *   GROWTH_ALLOWED x the lowest value that the entry has had.
 *
 * An entry above it is brought down by a made-up measurement of that coefficient at its present
 * value, which holds the model where it is. The second bound leaves ill-conditioned but steady
 * problems alone, so on well-excited input the recursion stays exactly the literal one.
 *
 * A coefficient that the data never determined has no value worth holding. It is measured at zero
 * instead, which keeps a response clean outside the band of its input. */
#pragma once

#include "covariance.h"
#include "noise.h"

typedef struct {
  double energy;     /* since the last check */
  double last_power; /* between the two checks before */
  double power;      /* the lesser of those two, so that one wild sample does not count */
  double peak;
  double peak_snr; /* the peak of power over the noise */
} si_signal_power;

typedef struct {
  const si_shape *shape;
  si_signal_power *runs;    /* [runs] */
  si_signal_power *targets; /* [m] */
  double *lowest;           /* [n]: of P's diagonal */
  bool *determined;         /* [n]: the entry has been well below its ceiling */
  double *column;           /* [padded] */
  double *steps;            /* [m] */
  double frames;            /* since the last check */
  double age;               /* frames before it */
  double checked_decay;     /* P's decay at the last check */
  double peak_weight;       /* of the remembered frames */
  double noise;             /* power of the targets' noise */
  bool trusted;             /* the peaks date from when the model explained the output */
} si_guard;

void si_guard_place(si_guard *guard, const si_shape *shape, si_arena *arena);
void si_guard_reset(si_guard *guard);

/* Observe the frames that are learnt from. */
void si_guard_observe_block(si_guard *guard, const si_kernels *kernels, si_block block);
void si_guard_observe_row(si_guard *guard, const double *x, const double *y);

/* Whether P may have grown enough since the last check to need another. */
bool si_guard_is_due(const si_guard *guard, const si_covariance *p, const si_rules *rules);

/* Brings P under its ceilings. False if it turns out to be broken. */
bool si_guard_check(si_guard *guard, si_covariance *p, double *coefficients, const si_noise *noise,
                    const si_rules *rules);
