/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "estimator/estimator.h"

#include "prune/pruner.h"
#include "rls/update.h"

void si_estimator_place(si_estimator *estimator, bool prune, const si_shape *shape,
                        const si_params *params, const si_kernels *kernels, si_arena *arena) {
  *estimator = (si_estimator){.learner = prune ? &si_pruned_learner : &si_dense_learner};
  si_rls_place(&estimator->rls, shape, params, kernels, arena);
  if (estimator->learner->place)
    estimator->wrapper = estimator->learner->place(&estimator->rls, arena);
}

void si_estimator_reset(si_estimator *estimator, const si_start *start) {
  si_rls_reset(&estimator->rls, start);
  if (estimator->learner->reset)
    estimator->learner->reset(estimator->wrapper, &estimator->rls);
}

void si_estimator_exchange(si_estimator *estimator, si_rls *other) {
  si_rls *rls = &estimator->rls;
  const si_rls old = *rls;
  *rls = *other;
  *other = old;
  si_rls_read_from(other, rls->shape);
  si_rls_read_from(rls, old.shape);
  other->replays = rls->replays;
  rls->replays = old.replays;
  rls->updates = old.updates;
  rls->noise.outliers = old.noise.outliers;
  if (estimator->learner->reset)
    estimator->learner->reset(estimator->wrapper, rls);
}

void si_estimator_archive(si_estimator *estimator, si_archive *archive) {
  si_rls_archive(&estimator->rls, archive);
  if (estimator->learner->archive)
    estimator->learner->archive(estimator->wrapper, &estimator->rls, archive);
  si_archive_count(archive, &estimator->clock, SI_BLOCK - 1);
  archive->failed |= estimator->rls.innovations.count > estimator->clock;
}

void si_estimator_predict(const si_estimator *estimator, const double *x, const double *y,
                          double *errors) {
  const si_rls *rls = &estimator->rls;
  rls->kernels->row_errors(rls->shape, si_estimator_coefficients(estimator), x, y, errors);
}

void si_estimator_learn(si_estimator *estimator, const double *x, const double *y,
                        const double *errors) {
  si_rls *rls = &estimator->rls;
  if (!rls->params->adapt)
    return;
  if (si_squared_norm(errors, 1, rls->shape->targets) > si_rls_threshold(rls))
    estimator->learner->learn_row(estimator->wrapper, rls, x, y, errors);
  else
    si_rls_pass_over(rls, errors, 1);
  si_powers_observe_row(&rls->antiwindup.powers, x, y);
  si_estimator_advance(estimator, 1);
}

unsigned si_estimator_room(const si_estimator *estimator) {
  const unsigned epoch = estimator->learner->epoch(&estimator->rls);
  return epoch - (estimator->clock & (epoch - 1));
}

bool si_estimator_advance(si_estimator *estimator, unsigned frames) {
  si_rls *rls = &estimator->rls;
  estimator->clock = (estimator->clock + frames) % SI_BLOCK;
  if (rls->innovations.count == 0 || (estimator->clock & (estimator->learner->epoch(rls) - 1)))
    return false;
  estimator->learner->end_epoch(estimator->wrapper, rls);
  return true;
}

void si_estimator_read(si_estimator *estimator, const si_estimate *estimate) {
  estimator->learner->read(estimator->wrapper, &estimator->rls, estimate);
}
