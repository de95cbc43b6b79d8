/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/learner.h"

#include "rls/update.h"

static const double *coefficients(const void *self, const si_rls *rls) {
  (void)self;
  return si_rls_coefficients(rls);
}

static unsigned learn_tiles(void *self, si_rls *rls, si_block block, double *errors) {
  (void)self;
  const double *recorded = rls->innovations.errors + rls->innovations.count;
  const unsigned learnt = si_rls_learn_tiles(rls, block);
  si_copy_errors(rls->shape->targets, errors, recorded, learnt);
  return learnt;
}

static void learn_row(void *self, si_rls *rls, const double *x, const double *y,
                      const double *errors) {
  (void)self;
  si_rls_learn_row(rls, x, y, errors, errors);
}

static void end_epoch(void *self, si_rls *rls) {
  (void)self;
  si_rls_end_epoch(rls, rls->coefficients);
}

static void read_estimate(void *self, si_rls *rls, const si_estimate *estimate) {
  (void)self;
  si_rls_read(rls, estimate);
}

const si_learner si_dense_learner = {.coefficients = coefficients,
                                     .epoch = si_rls_epoch,
                                     .takes_tile = si_rls_takes_tile,
                                     .learn_tiles = learn_tiles,
                                     .learn_row = learn_row,
                                     .end_epoch = end_epoch,
                                     .read = read_estimate};
