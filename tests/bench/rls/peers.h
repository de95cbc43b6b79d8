/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Textbook RLS on the fastest linear algebra there is, to time beside ours. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct peer peer;

typedef enum {
  PEER_EIGEN,
  PEER_OPENBLAS,
  PEER_LIQUID, /* complex, and in single precision */
  PEER_KINDS,
} peer_kind;

peer *peer_create(peer_kind kind, bool is_complex, int taps, double lambda,
                  double initial_covariance);
void peer_destroy(peer *filter);

/* Frame t's regressor is input[t ... t + taps - 1], oldest first. Complex values are pairs. */
void peer_process(peer *filter, const double *input, const double *output, size_t count,
                  double *errors);

#ifdef __cplusplus
}
#endif
