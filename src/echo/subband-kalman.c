/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Kalman filter in each band. Its state is the taps w, which follow a random walk. With x the
 * reference's latest frames and y the microphone:
 *
 *   w(t) = w(t - 1) + process noise of covariance Q (path.c)
 *   y    = w.x + near-end signal of variance v (near-end.c)
 *
 *   P += Q            g = P conj(x)         r = x.g        e = y - w.x
 *   w += g e / (r + v)                      P -= g g^H / (r + v)
 *
 * With Q = 0 that is RLS with the weight 1 / v. Departures: Q is diagonal, and stops at a cap on P;
 * P is block diagonal (block-covariance.c); only a share of g g^H is taken from it; and not every
 * frame is learnt from (selective-update.c). */
#include "echo/subband-kalman.h"

/* The prior falls as a dry room does, but no further over the whole tail than it can climb back. */
#define PRIOR_DB_PER_SECOND 180.0F
#define PRIOR_RANGE_DB 45.5F
/* From this share of the tail on, the bass falls at a share of that rate. */
#define BASS_KNEE 0.7F
#define BASS_DECAY_SHARE 0.55F
#define FIRST_COUPLING 0.8F
/* Taps learnt under too loose a prior hold some of the talker; they shrink by this power of it. */
#define TAP_SHRINK_EXPONENT 0.04F
/* Frames overlap, and the blocks of P ignore each other, so an update teaches less than it seems.
 */
#define DOWNDATE_SHARE 0.9F
#define MOST_UNCERTAINTY 1e4F
#define TINY 1e-20F

static void set_prior(si_echo_filter *filter) {
  const si_echo_plan *plan = filter->plan;
  const float step = fminf(PRIOR_DB_PER_SECOND * plan->period, PRIOR_RANGE_DB / (float)plan->taps);
  filter->decay = powf(10, -step / 10);
  const float first = (1 - filter->decay) / (1 - powf(filter->decay, (float)plan->taps));
  for (unsigned i = 0; i < plan->bass_terms; i++) {
    const unsigned tap = i / plan->references;
    const float early = fminf((float)tap, BASS_KNEE * (float)plan->taps);
    filter->prior[i] = filter->profile[i] = first * powf(filter->decay, (float)tap);
    filter->bass_prior[i] =
        first * powf(filter->decay, early + BASS_DECAY_SHARE * ((float)tap - early));
  }
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    filter->phasor[v].re = si_all(1);
    si_echo_filter_add_noise(filter, v, si_all(filter->coupling), 1);
  }
}

void si_echo_filter_place(si_echo_filter *filter, const si_echo_plan *plan, si_arena *arena) {
  *filter = (si_echo_filter){.plan = plan, .coupling = FIRST_COUPLING};
  si_echo_covariance_place(&filter->covariance, plan, arena);
  filter->taps = si_echo_take_spectra(plan, plan->bass_terms, arena);
  filter->phasor = si_echo_take_spectra(plan, 1, arena);
  filter->gain = si_arena_take(arena, plan->bass_terms, sizeof(si_complexes));
  filter->prior = si_arena_take(arena, plan->bass_terms, sizeof(float));
  filter->bass_prior = si_arena_take(arena, plan->bass_terms, sizeof(float));
  filter->profile = si_arena_take(arena, plan->bass_terms, sizeof(float));
  filter->energy = si_echo_take_reals(plan, arena);
  filter->uncertainty = si_echo_take_reals(plan, arena);
  filter->by_prior = si_echo_take_reals(plan, arena);
  filter->by_profile = si_echo_take_reals(plan, arena);
  if (arena->base)
    set_prior(filter);
}

SI_INLINE si_complexes dot(const si_complexes *a, const si_complexes *b, size_t count) {
  si_products sum = {0};
  for (size_t i = 0; i < count; i++)
    sum = si_accumulate(sum, a[i], b[i]);
  return si_plain_sum(sum);
}

si_complexes si_echo_filter_apply(const si_echo_filter *filter, size_t vector,
                                  const si_complexes *x) {
  const size_t terms = si_echo_terms(filter->plan, vector);
  return si_times(dot(si_echo_filter_taps(filter, vector), x, terms), filter->phasor[vector]);
}

void si_echo_filter_predict(const si_echo_filter *filter, const si_echo_ring *reference,
                            size_t offset, si_echo_frame *frame) {
  const si_echo_plan *plan = filter->plan;
  for (size_t v = 0; v < si_echo_vectors(plan); v++) {
    const si_complexes *x = si_echo_ring_at(reference, v, offset);
    frame->estimate[v] = si_echo_filter_apply(filter, v, x);
    /* The prior is exponential, so the weighted sum is a recursion. */
    si_floats reference_power = filter->decay * frame->reference_power[v];
    for (unsigned channel = 0; channel < plan->references; channel++)
      reference_power += filter->prior[0] * si_power(x[channel]);
    frame->reference_power[v] = reference_power;
    frame->expected_echo[v] = filter->energy[v] * reference_power;
    frame->residual_echo[v] = filter->uncertainty[v] * reference_power;
  }
}

void si_echo_filter_update(si_echo_filter *filter, size_t vector, const si_complexes *x,
                           const si_echo_frame *frame, si_floats variance, si_floats misalignment) {
  const size_t terms = si_echo_terms(filter->plan, vector);
  const si_echo_process_noise noise = {
      .prior = vector < SI_ECHO_BASS_VECTORS ? filter->bass_prior : filter->prior,
      .profile = filter->profile,
      .by_prior = filter->by_prior[vector],
      .by_profile = filter->by_profile[vector],
      .cap = filter->energy[vector] + misalignment,
      .least_cap = filter->coupling,
  };
  si_complexes *gain = filter->gain;
  si_echo_covariance_update(&filter->covariance, vector, x, &noise, gain);

  const si_floats residual_echo = si_larger(dot(x, gain, terms).re, si_all(0));
  const si_floats weight = 1 / (residual_echo + variance);
  const si_floats root = si_root(DOWNDATE_SHARE * weight);
  const si_complexes step =
      si_times(si_scaled(frame->error[vector], weight), si_conjugate(filter->phasor[vector]));
  si_complexes *taps = si_echo_filter_taps(filter, vector);
  si_complexes *pending = filter->covariance.pending + vector * filter->plan->bass_terms;
  si_floats energy = {0};
  for (size_t i = 0; i < terms; i++) {
    const si_complexes tap = si_add_product(taps[i], gain[i], step);
    pending[i] = si_scaled(gain[i], root);
    taps[i] = tap;
    energy += si_power(tap);
  }
  filter->energy[vector] = energy;
  filter->uncertainty[vector] =
      si_smaller(residual_echo / (frame->reference_power[vector] + TINY), si_all(MOST_UNCERTAINTY));
  filter->by_prior[vector] = filter->by_profile[vector] = si_all(0);
}

void si_echo_filter_measure_profile(si_echo_filter *filter) {
  const size_t terms = filter->plan->bass_terms;
  const size_t vectors = filter->plan->speech_bands / SI_FLOAT_LANES;
  float total = TINY;
  for (size_t i = 0; i < terms; i++) {
    si_floats energy = {0};
    for (size_t v = 0; v < (i < filter->plan->terms ? vectors : SI_ECHO_BASS_VECTORS); v++)
      energy += si_power(si_echo_filter_taps(filter, v)[i]);
    filter->profile[i] = si_total(energy);
    total += filter->profile[i];
  }
  for (size_t i = 0; i < terms; i++)
    filter->profile[i] /= total;
}

void si_echo_filter_scale_taps(si_echo_filter *filter, float factor) {
  const size_t vectors = si_echo_vectors(filter->plan);
  si_scale_all(filter->taps, vectors * filter->plan->bass_terms, factor);
  for (size_t v = 0; v < vectors; v++)
    filter->energy[v] *= factor * factor;
}

void si_echo_filter_set_coupling(si_echo_filter *filter, float coupling) {
  const float factor = coupling / filter->coupling;
  if (factor < 1) {
    si_echo_covariance_scale(&filter->covariance, factor);
    si_echo_filter_scale_taps(filter, powf(factor, TAP_SHRINK_EXPONENT));
  }
  for (size_t v = 0; v < si_echo_vectors(filter->plan); v++) {
    if (factor < 1) {
      filter->uncertainty[v] *= factor;
      filter->by_prior[v] *= factor;
      filter->by_profile[v] *= factor;
    } else {
      si_echo_filter_add_noise(filter, v, si_all(coupling - filter->coupling), 1);
    }
  }
  filter->coupling = coupling;
}

void si_echo_filter_shift(si_echo_filter *filter, int frames) {
  const si_echo_plan *plan = filter->plan;
  const int by = frames * (int)plan->references;
  for (size_t v = 0; v < si_echo_vectors(plan); v++)
    si_shift_all(si_echo_filter_taps(filter, v), si_echo_terms(plan, v), by);
  si_echo_covariance_shift(&filter->covariance, by);
  si_echo_filter_measure_profile(filter);
}

void si_echo_filter_archive(si_echo_filter *filter, si_archive *archive) {
  const si_echo_plan *plan = filter->plan;
  si_echo_covariance_archive(&filter->covariance, archive);
  si_echo_archive_terms(archive, filter->taps, plan);
  si_echo_archive_spectra(archive, filter->phasor, si_echo_vectors(plan), 1, 1);
  si_archive_floats(archive, filter->profile, plan->bass_terms);
  si_archive_floats(archive, &filter->coupling, 1);
  si_echo_archive_reals(archive, filter->energy, plan);
  si_echo_archive_reals(archive, filter->uncertainty, plan);
  si_echo_archive_reals(archive, filter->by_prior, plan);
  si_echo_archive_reals(archive, filter->by_profile, plan);
}
