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

void si_echo_covariance_place(si_echo_covariance *covariance, const si_echo_plan *plan,
                              si_arena *arena) {
  *covariance = (si_echo_covariance){.terms = plan->terms, .vectors = si_echo_vectors(plan)};
  covariance->first = si_arena_take(arena, plan->terms, sizeof(unsigned));
  covariance->row = si_arena_take(arena, plan->terms, sizeof(size_t));
  for (unsigned i = 0; i < plan->terms; i++) {
    if (arena->base) {
      covariance->first[i] = first_column(plan, i);
      covariance->row[i] = covariance->entries;
    }
    covariance->entries += i + 1 - first_column(plan, i);
  }
  covariance->values = si_echo_take_spectra(plan, covariance->entries, arena);
  covariance->pending = si_echo_take_spectra(plan, plan->terms, arena);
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
  const size_t terms = covariance->terms;
  const unsigned *first = covariance->first;
  const si_complexes *u = covariance->pending + vector * terms;
  const si_echo_process_noise added = *noise;
  si_complexes *entry = covariance->values + vector * covariance->entries;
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
  si_scale_all(covariance->values, covariance->vectors * covariance->entries, factor);
  si_scale_all(covariance->pending, covariance->vectors * covariance->terms, sqrtf(factor));
}

/* NULL for an entry outside the blocks. */
static si_complexes *find_entry(const si_echo_covariance *covariance, si_complexes *values, int row,
                                int column) {
  if (column < 0 || row >= (int)covariance->terms || column < (int)covariance->first[row])
    return NULL;
  return values + covariance->row[row] + (unsigned)column - covariance->first[row];
}

/* The pending downdate holds only within the old blocks, so it is applied on the way. */
static void shift_vector(si_echo_covariance *covariance, size_t vector, int by) {
  const int terms = (int)covariance->terms;
  si_complexes *values = covariance->values + vector * covariance->entries;
  si_complexes *u = covariance->pending + vector * covariance->terms;
  for (int step = 0; step < terms; step++) {
    const int row = by > 0 ? step : terms - 1 - step;
    for (int column = (int)covariance->first[row]; column <= row; column++) {
      const si_complexes *from = find_entry(covariance, values, row + by, column + by);
      *find_entry(covariance, values, row, column) =
          from ? si_minus(*from, si_times(u[row + by], si_conjugate(u[column + by])))
               : (si_complexes){0};
    }
  }
  memset(u, 0, covariance->terms * sizeof *u);
}

void si_echo_covariance_shift(si_echo_covariance *covariance, int by) {
  for (size_t v = 0; v < covariance->vectors; v++)
    shift_vector(covariance, v, by);
}

void si_echo_covariance_archive(si_echo_covariance *covariance, si_archive *archive) {
  const size_t entries = covariance->entries;
  const size_t terms = covariance->terms;
  si_echo_archive_spectra(archive, covariance->values, covariance->vectors, entries, entries);
  si_echo_archive_spectra(archive, covariance->pending, covariance->vectors, terms, terms);
}
