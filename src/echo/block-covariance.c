/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The covariance of a band's taps, and the one pass over it that an update needs.
 *
 * Taps are correlated with their neighbours, because frames overlap and speech is periodic, and
 * hardly with distant ones. So P is kept in blocks, and its cost grows only linearly with the tail.
 * The first block, where most of the echo lies, is the largest. */
#include "echo/block-covariance.h"

/* Raising each variance by this share at every pass outweighs rounding, so P stays positive. */
#define ROUNDING_MARGIN 1e-5F

enum {
  FIRST_BLOCK_TAPS = 22,
  BLOCK_TAPS = 15,
};

static unsigned first_column(const si_echo_plan *plan, unsigned term) {
  const unsigned tap = term / plan->references;
  if (tap < FIRST_BLOCK_TAPS)
    return 0;
  return (tap - (tap - FIRST_BLOCK_TAPS) % BLOCK_TAPS) * plan->references;
}

static size_t first_entry(const si_echo_covariance *covariance, size_t vector) {
  const size_t bass = si_echo_at_most((unsigned)vector, SI_ECHO_BASS_VECTORS);
  return bass * covariance->bass_entries + (vector - bass) * covariance->entries;
}

void si_echo_covariance_place(si_echo_covariance *covariance, const si_echo_plan *plan,
                              si_arena *arena) {
  *covariance = (si_echo_covariance){.plan = plan};
  covariance->first = si_arena_take(arena, plan->bass_terms, sizeof(unsigned));
  covariance->row = si_arena_take(arena, plan->bass_terms, sizeof(size_t));
  for (unsigned i = 0; i < plan->bass_terms; i++) {
    if (arena->base) {
      covariance->first[i] = first_column(plan, i);
      covariance->row[i] = covariance->bass_entries;
    }
    covariance->bass_entries += i + 1 - first_column(plan, i);
    if (i < plan->terms)
      covariance->entries = covariance->bass_entries;
  }
  covariance->values =
      si_arena_take(arena, first_entry(covariance, si_echo_vectors(plan)), sizeof(si_complexes));
  covariance->pending = si_echo_take_spectra(plan, plan->bass_terms, arena);
}

SI_INLINE si_floats add_noise(si_floats variance, const si_echo_process_noise *noise, size_t term) {
  const float prior = noise->prior[term];
  const float profile = noise->profile[term];
  const si_floats cap = si_larger(si_all(noise->least_cap * prior), noise->cap * (prior + profile));
  const si_floats wanted =
      noise->by_prior * prior + noise->by_profile * profile + ROUNDING_MARGIN * variance;
  return si_larger(variance, si_smaller(variance + wanted, cap));
}

void si_echo_covariance_update(si_echo_covariance *covariance, size_t vector, const si_complexes *x,
                               const si_echo_process_noise *noise, si_complexes *gain) {
  const size_t terms = si_echo_terms(covariance->plan, vector);
  const unsigned *first = covariance->first;
  const si_complexes *u = covariance->pending + vector * covariance->plan->bass_terms;
  const si_echo_process_noise added = *noise;
  si_complexes *entry = covariance->values + first_entry(covariance, vector);
  for (size_t i = 0; i < terms; i++, entry++) {
    const si_complexes minus_u = {-u[i].re, -u[i].im};
    const si_complexes conjugate_x = si_conjugate(x[i]);
    si_products sum = {0};
    for (size_t j = first[i]; j < i; j++, entry++) {
      const si_complexes value = si_add_product(*entry, minus_u, si_conjugate(u[j]));
      sum = si_accumulate(sum, value, x[j]);
      gain[j] = si_add_product(gain[j], si_conjugate(value), conjugate_x);
      *entry = value;
    }
    const si_floats variance = add_noise(entry->re - si_power(minus_u), &added, i);
    const si_complexes row = si_conjugate_sum(sum);
    entry->re = variance;
    gain[i] =
        (si_complexes){row.re + variance * conjugate_x.re, row.im + variance * conjugate_x.im};
  }
}

void si_echo_covariance_scale(si_echo_covariance *covariance, float factor) {
  const size_t vectors = si_echo_vectors(covariance->plan);
  si_scale_all(covariance->values, first_entry(covariance, vectors), factor);
  si_scale_all(covariance->pending, vectors * covariance->plan->bass_terms, sqrtf(factor));
}

/* NULL for an entry outside the blocks. */
static si_complexes *find_entry(const si_echo_covariance *covariance, size_t vector, int row,
                                int column) {
  if (column < 0 || row >= (int)si_echo_terms(covariance->plan, vector) ||
      column < (int)covariance->first[row])
    return NULL;
  return covariance->values + first_entry(covariance, vector) + covariance->row[row] +
         (unsigned)column - covariance->first[row];
}

/* The pending downdate holds only within the old blocks, so it is applied on the way. */
static void shift_vector(si_echo_covariance *covariance, size_t vector, int by) {
  const int terms = (int)si_echo_terms(covariance->plan, vector);
  si_complexes *u = covariance->pending + vector * covariance->plan->bass_terms;
  for (int step = 0; step < terms; step++) {
    const int row = by > 0 ? step : terms - 1 - step;
    for (int column = (int)covariance->first[row]; column <= row; column++) {
      const si_complexes *from = find_entry(covariance, vector, row + by, column + by);
      *find_entry(covariance, vector, row, column) =
          from ? si_minus(*from, si_times(u[row + by], si_conjugate(u[column + by])))
               : (si_complexes){0};
    }
  }
  memset(u, 0, (size_t)terms * sizeof *u);
}

void si_echo_covariance_shift(si_echo_covariance *covariance, int by) {
  for (size_t v = 0; v < si_echo_vectors(covariance->plan); v++)
    shift_vector(covariance, v, by);
}

void si_echo_covariance_archive(si_echo_covariance *covariance, si_archive *archive) {
  const size_t bass = SI_ECHO_BASS_VECTORS;
  si_echo_archive_spectra(archive, covariance->values, bass, covariance->bass_entries,
                          covariance->bass_entries);
  si_echo_archive_spectra(archive, covariance->values + first_entry(covariance, bass),
                          si_echo_vectors(covariance->plan) - bass, covariance->entries,
                          covariance->entries);
  si_echo_archive_terms(archive, covariance->pending, covariance->plan);
}
