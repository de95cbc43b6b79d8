/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "refit/spikes.h"

#include "rls/screen.h"

#include <string.h>

/* A spike steps this many times as far as all but the largest fifth of its signal's steps, which is
 * 6 deviations for Gaussian noise. Steps, unlike values, also show it in a smooth signal. */
#define SPIKE_RATIO 5.0
#define LARGE_STEPS_PER 5
/* A frame of this variance is as good as left out. */
#define LEFT_OUT 1e6

/* An output answers a spike if it steps this many times as far as its median step: 8 deviations. */
#define ANSWER_RATIO 12.0

/* Goes through the spikes of one part of a run's signal. */
typedef struct {
  const si_store *store;
  si_range range;
  si_run run;
  const double *line;
  si_range places; /* that the run's lags read */
  unsigned next;
  double usual;          /* step; 0 if there are no spikes */
  const double *medians; /* [m]: of the targets' steps */
} search;

/* Writes the sizes of a line's steps, and returns how many there are. */
static size_t list_steps(const double *line, si_range places, double *steps) {
  size_t count = 0;
  for (size_t place = places.from + 1; place < places.end; place++)
    steps[count++] = fabs(line[place] - line[place - 1]);
  return count;
}

/* An input that is switched or held steps seldom. */
static size_t drop_zeros(double *steps, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    steps[kept] = steps[i];
    kept += steps[i] > 0;
  }
  return kept;
}

static const double *target_line(const si_store *store, size_t o) {
  return store->values + store->shape.target_at[o];
}

static void find_medians(const si_residuals *room, si_range range) {
  si_store_next(room->store, &range.from, range.end);
  for (size_t o = 0; o < room->store->shape.targets; o++) {
    const size_t count = list_steps(target_line(room->store, o), range, room->scratch);
    room->errors[o] = count ? si_order_statistic(room->scratch, count, count / 2) : 0;
  }
}

static unsigned searched_lines(const si_shape *shape) {
  return si_parts(shape) * (shape->run_count - shape->constant);
}

static search begin_search(const si_residuals *room, si_range range, unsigned line) {
  const si_store *store = room->store;
  const si_shape *shape = &store->shape;
  const si_run run = shape->runs[line / si_parts(shape)];
  si_store_next(store, &range.from, range.end);
  const si_range places = {range.from - (si_lags(shape, run) - 1), range.end};
  search found = {
      store,  range,       run, store->values + shape->term_at[run.first + line % si_parts(shape)],
      places, places.from, 0,   room->errors};
  const size_t count = drop_zeros(room->scratch, list_steps(found.line, places, room->scratch));
  const size_t large = 2 + count / LARGE_STEPS_PER; /* one spike makes two steps */
  if (count <= 2 * large)
    return found;
  const double usual = si_order_statistic(room->scratch, count, count - 1 - large);
  for (size_t i = count - large; i < count; i++)
    found.usual = room->scratch[i] > SPIKE_RATIO * usual ? usual : found.usual;
  return found;
}

/* The frames whose lags read these places. */
static si_range readers(const search *found, si_range places) {
  const unsigned end = places.end - 1 + si_lags(&found->store->shape, found->run);
  return (si_range){si_max(places.from, found->range.from), si_min(end, found->range.end)};
}

static bool is_answered(const search *found, si_range frames) {
  for (size_t o = 0; o < found->store->shape.targets; o++) {
    const double *line = target_line(found->store, o);
    for (size_t place = frames.from + 1; place <= frames.end && place < found->range.end; place++)
      if (fabs(line[place] - line[place - 1]) > ANSWER_RATIO * found->medians[o])
        return true;
  }
  return false;
}

/* The height, in usual steps, by which these places stand out from both neighbours. A spike steps
 * out and back, and an edge does not. */
static double height_of(const search *found, si_range spike) {
  const double *line = found->line;
  const double in = spike.from > found->places.from ? line[spike.from] - line[spike.from - 1] : NAN;
  const double out = spike.end < found->places.end ? line[spike.end - 1] - line[spike.end] : NAN;
  return in * out < 0 ? 0 : fmin(fabs(in), fabs(out)) / found->usual;
}

/* Finds the next spike that no output answers, and the frames that read it. Returns its height, or
 * 0 after the last. */
static double next_spike(search *found, si_range *frames) {
  while (found->usual > 0 && found->next < found->places.end) {
    const unsigned place = found->next++;
    for (si_range spike = {place, place + 1};
         spike.end <= si_min(place + SI_WIDEST_GLITCH, found->places.end); spike.end++) {
      const double height = height_of(found, spike);
      *frames = readers(found, spike);
      if (height > SPIKE_RATIO && !is_answered(found, *frames))
        return height;
    }
  }
  return 0;
}

bool si_has_trusted_spikes(const si_residuals *room, si_range range) {
  const si_store *store = room->store;
  const si_shape *shape = &store->shape;
  find_medians(room, range);
  for (unsigned line = 0; line < searched_lines(shape); line++) {
    search found = begin_search(room, range, line);
    for (si_range frames; next_spike(&found, &frames) > 0;)
      for (unsigned place = frames.from; place < frames.end; place++)
        if (store->variances[place] > 0 && store->variances[place] < SI_TRIM_LIMIT)
          return true;
  }
  return false;
}

static void leave_out(const si_store *store, si_range frames, double variance, double *variances) {
  for (unsigned place = frames.from; place < frames.end; place++)
    variances[place] = store->variances[place] > 0
                           ? si_greater(si_lesser(variance, SI_LARGEST_SQUARE), variances[place])
                           : 0;
}

void si_leave_out_spikes(const si_residuals *room, si_range range, double *variances,
                         double *sizes) {
  const si_store *store = room->store;
  const si_shape *shape = &store->shape;
  find_medians(room, range);
  memset(sizes, 0, shape->terms * sizeof(double));
  memcpy(variances + range.from, store->variances + range.from,
         (range.end - range.from) * sizeof(double));
  for (unsigned line = 0; line < searched_lines(shape); line++) {
    search found = begin_search(room, range, line);
    si_range frames = {0};
    double height;
    while ((height = next_spike(&found, &frames)) > 0) {
      leave_out(store, frames, LEFT_OUT * height * height, variances);
      for (unsigned j = found.run.first; j < found.run.first + found.run.count; j++)
        sizes[j] = found.usual;
    }
  }
}
