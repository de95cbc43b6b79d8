/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The settings of an estimator, with the automatic ones worked out. Estimators read them through a
 * pointer, so a change reaches all the modes of a switching model at once. */
#pragma once

#include "sysident-ident.h"

typedef enum {
  SI_POLICY_SAFE,    /* with every safeguard */
  SI_POLICY_LITERAL, /* a paper's recursion to the digit, kept only from overflowing */
} si_policy;

/* Exponential forgetting, and what follows from its factor. */
typedef struct {
  double lambda;  /* in (0, 1] */
  double memory;  /* frames: 1 / (1 - lambda), but no more than the default memory */
  unsigned epoch; /* the most frames between epoch updates: a power of 2, up to SI_BLOCK */
} si_forgetting;

typedef struct {
  si_policy policy;
  si_forgetting forgetting; /* the given one, or the default memory's */
  double eta;
  double epsilon;
  double beta;
  double penalty;
  double gamma_bar;
  double initial_covariance; /* 0: no prior */
  double default_memory;     /* frames: max(1000, 32 n, rate) */
  double period;             /* seconds between frames */
  sysident_noise_model noise_model;
  bool robust;
  bool prune;
  bool adapt;
  bool switching;
  bool tunes_memory; /* the data choose the forgetting (robust/memory.h) */
  bool is_swept;     /* a complex input is one slow sweep so far (carrier/sweep.h) */
} si_params;

si_forgetting si_params_forgetting(const si_params *params, double lambda);

/* Checks the tuning and takes it in. On failure the parameters are unchanged. */
sysident_status si_params_tune(si_params *params, const sysident_tuning *tuning, unsigned terms,
                               sysident_error *error);

/* Whether two tunings of the same settings come to the same. */
bool si_params_agree(const si_params *a, const si_params *b);

/* Whether frames get the default weight, which eta replaces. */
static inline bool si_params_weigh_by_noise(const si_params *params) {
  return params->robust && params->eta == 0;
}

/* Whether a setting is in force that only the equation-error recursion knows. */
static inline bool si_params_need_recursion(const si_params *params) {
  return params->eta > 0 || params->epsilon > 0 || params->beta > 0 || params->gamma_bar != 0 ||
         params->prune || params->initial_covariance > 0 || params->switching;
}

/* Whether a noise model is to be fitted, where the layout allows one. */
static inline bool si_params_model_noise(const si_params *params) {
  return !si_params_need_recursion(params) && params->noise_model != SYSIDENT_NOISE_NONE &&
         (params->robust || params->noise_model != SYSIDENT_NOISE_AUTO);
}
