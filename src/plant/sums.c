/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/sums.h"

#include "plant/normal.h"
#include "robust/whiteness.h"

#include <string.h>

enum {
  MATRICES = 2 + SI_WATCHES
};

/* The matrices lie in a row, so that a level of gathering takes the first few. */
static size_t cells(const si_form *form, si_gathering level) {
  const size_t matrices[] = {0, 1, 2, MATRICES};
  return matrices[level] * form->stride * form->stride;
}

static void point(const si_form *form, si_sums *sums) {
  sums->meat = sums->gram + cells(form, SI_GATHER_NORMAL);
  sums->watches = sums->gram + cells(form, SI_GATHER_CORRELATIONS);
}

void si_sums_place(si_sums *sums, const si_form *form, si_arena *arena) {
  sums->gram = si_arena_take(arena, cells(form, SI_GATHER_WATCHES), sizeof(double));
  sums->tallies = si_arena_take(arena, form->outputs, sizeof(si_tally));
  if (sums->gram)
    point(form, sums);
}

void si_sums_clear(const si_form *form, si_sums *sums, si_gathering level) {
  point(form, sums);
  memset(sums->gram, 0, cells(form, level) * sizeof(double));
  memset(sums->tallies, 0, form->outputs * sizeof(si_tally));
  memset(sums->watched, 0, sizeof sums->watched);
  sums->fitted = 0;
}

void si_sums_copy(const si_form *form, si_sums *to, const si_sums *from, si_gathering level) {
  point(form, to);
  memcpy(to->gram, from->gram, cells(form, level) * sizeof(double));
  memcpy(to->tallies, from->tallies, form->outputs * sizeof(si_tally));
  memcpy(to->watched, from->watched, sizeof to->watched);
  to->fitted = from->fitted;
}

void si_sums_archive(const si_form *form, si_sums *sums, si_archive *archive) {
  si_archive_reals(archive, sums->gram, cells(form, SI_GATHER_WATCHES));
  for (unsigned o = 0; o < form->outputs; o++)
    SI_ARCHIVE_STRUCT(archive, &sums->tallies[o]);
  si_archive_reals(archive, sums->watched, SI_WATCHES);
  si_archive_real(archive, &sums->fitted);
}

static void scale(double *values, size_t count, double factor) {
  for (size_t i = 0; i < count; i++)
    values[i] *= factor;
}

void si_sums_forget(const si_form *form, si_sums *sums, double kept) {
  scale(sums->gram, cells(form, SI_GATHER_CORRELATIONS), kept);
  scale((double *)sums->tallies, form->outputs * sizeof(si_tally) / sizeof(double), kept);
  sums->fitted *= kept;
}

void si_sums_add_watched(const si_form *form, si_sums *sums, const double *gram, unsigned frames,
                         double errors) {
  const size_t count = cells(form, SI_GATHER_NORMAL);
  for (unsigned watch = 0; watch < SI_WATCHES; watch++) {
    const double kept = 1 - frames / si_watch_memory(watch);
    double *to = si_sums_watch(form, sums, watch);
    for (size_t i = 0; i < count; i++)
      to[i] = kept * to[i] + gram[i];
    sums->watched[watch] = kept * sums->watched[watch] + errors;
  }
}

void si_sums_shift(const si_form *form, si_sums *sums, const double *step, si_gathering level) {
  si_gram_shift(form, sums->gram, step);
  for (unsigned watch = 0; level == SI_GATHER_WATCHES && watch < SI_WATCHES; watch++)
    si_gram_shift(form, si_sums_watch(form, sums, watch), step);
}

void si_sums_drop_state(const si_form *form, si_sums *sums, si_gathering level) {
  sums->fitted +=
      si_gram_drop_state(form, sums->gram, level >= SI_GATHER_CORRELATIONS ? sums->meat : NULL);
  for (unsigned watch = 0; level == SI_GATHER_WATCHES && watch < SI_WATCHES; watch++)
    sums->watched[watch] -= si_gram_drop_state(form, si_sums_watch(form, sums, watch), NULL);
}

double si_sums_errors(const si_form *form, const si_sums *sums) {
  double errors = 0;
  for (unsigned o = 0; o < form->outputs; o++)
    errors += sums->tallies[o].frames;
  return errors;
}

bool si_is_white(const double *correlation, double frames) {
  si_whiteness test = {.energy = correlation[0], .frames = frames, .squared_frames = frames};
  memcpy(test.lagged, correlation + 1, sizeof test.lagged);
  return si_whiteness_passes(&test);
}
