/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Anti-windup by covariance limiting.
 *
 * Forgetting inflates P wherever the input brings nothing new: in silence, beside a tone, above a
 * band limit. Left alone it overflows, and long before that the noise drives the model astray. So
 * each diagonal entry has a ceiling, the larger of
 *
 *   the inflation allowed / (weight of the remembered frames x the term's power when it was loud)
 *   GROWTH_ALLOWED x the lowest value that the entry has had.
 *
 * An entry above it is brought down by a pseudo-measurement of that coefficient at its present
 * value, which holds the model where it is. The second bound leaves ill-conditioned but steady
 * problems alone, so on well-excited input the recursion stays exactly the literal one.
 *
 * A run of coefficients that the data never determined has no value worth holding. It gets a prior
 * instead, of zero or of the model before a change, as wide as its natural gain, which keeps a
 * response clean outside the band of its input. */
#pragma once

#include "rls/covariance.h"
#include "robust/power.h"

typedef struct {
  const si_shape *shape;
  si_powers powers;             /* whose windows end at the checks */
  double *lowest;               /* [n]: of P's diagonal */
  bool *determined;             /* [runs]: the data have pinned its coefficients down */
  double *column;               /* [padded] */
  double *unit;                 /* [padded]: zero between uses */
  double *steps;                /* [m] */
  double checked_decay;         /* P's decay at the last check */
  bool underexcited;            /* at the last check, the input had yet to determine some run */
  double *prior_mean;           /* [m][padded]: where undetermined coefficients are pulled to */
  double unexplained;           /* frames for which a loud target has had no loud input */
  unsigned pseudo_measurements; /* a running count */
  double peak_weight;           /* of the remembered frames */

} si_antiwindup;

void si_antiwindup_place(si_antiwindup *antiwindup, const si_shape *shape,
                         const si_kernels *kernels, si_arena *arena);

/* Forgets what it knows of P, and keeps the powers. */
void si_antiwindup_reset(si_antiwindup *antiwindup);

void si_antiwindup_archive(si_antiwindup *antiwindup, si_archive *archive);

/* The recursion, as a check sees it. Variances are in the stored P's unit. */
typedef struct {
  si_covariance *p;
  double *coefficients;
  const double *anchor; /* [m][padded]: where coefficients are held; it may be they themselves */
  const si_noise *noise;
  const si_params *params;
  const si_forgetting *forgetting;
} si_inspection;

/* Ends P's factored start. Coefficients that it left diffuse and meaningless are pulled to their
 * prior mean. */
void si_antiwindup_end_start(si_antiwindup *antiwindup, const si_inspection *check);

/* Whether P may have grown enough since the last check to need another. */
bool si_antiwindup_is_due(const si_antiwindup *antiwindup, const si_covariance *p,
                          const si_params *params);

/* Brings P under its ceilings. False if it turns out to be broken. */
bool si_antiwindup_check(si_antiwindup *antiwindup, const si_inspection *check);

/* Forgets the powers too: what was taken for a pause has turned out to be the plant's new input. */
void si_antiwindup_release(si_antiwindup *antiwindup);

/* Whether the data are known to have pinned every run down. */
bool si_antiwindup_is_determined(const si_antiwindup *antiwindup);
