/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "engine/params.h"

#include "kernels/shape.h"

#include "util/fail.h"

#include <math.h>

#define LEAST_DEFAULT_MEMORY 1000.0
/* A memory of 32 n frames adds 1/64, or 0.07 dB, to the residual's power. */
#define DEFAULT_MEMORY_PER_TERM 32.0
/* Forgetting between two epoch updates. A block loses as many digits as this has. */
#define STRONGEST_EPOCH_DECAY 0.01
/* Smaller values act the same, and would underflow. */
#define SMALLEST_LAMBDA 1e-6
#define SMALLEST_ETA 1e-100
#define LARGEST_VALUE 1e100

static sysident_status check_tuning(const sysident_tuning *tuning, bool prune,
                                    sysident_error *error) {
  const struct {
    const char *name;
    double value;
  } amounts[] = {{"eta", tuning->eta},
                 {"epsilon", tuning->epsilon},
                 {"beta", tuning->beta},
                 {"penalty", tuning->penalty},
                 {"period", tuning->period}};
  if (!(tuning->lambda >= 0 && tuning->lambda <= 1))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "lambda is %g. Give a forgetting factor above 0 and up to 1, or 0 for the "
                   "automatic one.",
                   tuning->lambda);
  for (size_t i = 0; i < sizeof amounts / sizeof amounts[0]; i++)
    if (!(amounts[i].value >= 0 && amounts[i].value <= LARGEST_VALUE))
      return si_fail(error, SYSIDENT_ERROR_SETTINGS, "%s is %g. Give a value from 0 to %g.",
                     amounts[i].name, amounts[i].value, LARGEST_VALUE);
  if (!(tuning->gamma_bar >= 0) && tuning->gamma_bar != SYSIDENT_GAMMA_AUTO)
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "gamma-bar is %g. Give a threshold above 0, 0 to update on every frame, or -1 "
                   "to follow the noise.",
                   tuning->gamma_bar);
  if (prune && (tuning->epsilon > 0 || tuning->beta > 0))
    return si_fail(error, SYSIDENT_ERROR_SETTINGS,
                   "prune and %s are rival ways to a sparse model. Set only one of them.",
                   tuning->epsilon > 0 ? "epsilon" : "beta");
  return SYSIDENT_OK;
}

static unsigned longest_epoch(double lambda) {
  unsigned epoch = 1;
  for (double decay = lambda * lambda; epoch < SI_BLOCK && decay >= STRONGEST_EPOCH_DECAY;
       epoch *= 2)
    decay *= decay;
  return epoch;
}

si_forgetting si_params_forgetting(const si_params *params, double lambda) {
  return (si_forgetting){.lambda = lambda,
                         .memory = 1 / fmax(1 - lambda, 1 / params->default_memory),
                         .epoch = longest_epoch(lambda)};
}

sysident_status si_params_tune(si_params *params, const sysident_tuning *tuning, unsigned terms,
                               sysident_error *error) {
  const sysident_status status = check_tuning(tuning, params->prune, error);
  if (status != SYSIDENT_OK)
    return status;
  params->default_memory =
      fmax(fmax(LEAST_DEFAULT_MEMORY, DEFAULT_MEMORY_PER_TERM * terms), tuning->rate);
  params->forgetting =
      si_params_forgetting(params, tuning->lambda > 0 ? fmax(tuning->lambda, SMALLEST_LAMBDA)
                                                      : 1 - 1 / params->default_memory);
  params->eta = tuning->eta > 0 ? fmax(tuning->eta, SMALLEST_ETA) : 0;
  params->epsilon = tuning->epsilon;
  params->beta = tuning->beta;
  params->penalty = tuning->penalty;
  params->gamma_bar = tuning->gamma_bar;
  params->adapt = tuning->adapt;
  params->period = tuning->period > 0 ? tuning->period : 1.0 / si_max(tuning->rate, 1);
  /* The papers give their own weights and a P(0). A prior alone turns no safeguard off. */
  const bool own_weight = si_params_weigh_by_noise(params);
  params->policy =
      !own_weight && params->initial_covariance > 0 ? SI_POLICY_LITERAL : SI_POLICY_SAFE;
  params->tunes_memory = own_weight && tuning->lambda == 0 && !params->switching;
  return SYSIDENT_OK;
}

bool si_params_agree(const si_params *a, const si_params *b) {
  return a->forgetting.lambda == b->forgetting.lambda && a->tunes_memory == b->tunes_memory &&
         a->eta == b->eta && a->epsilon == b->epsilon && a->beta == b->beta &&
         a->penalty == b->penalty && a->gamma_bar == b->gamma_bar &&
         a->default_memory == b->default_memory && a->adapt == b->adapt;
}
