/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The carrier of bursts. The phase from one to the next gives the frequency only up to a multiple
 * of their rate, and the slope within one is too rough to tell which. So all are taken together.
 * With p the prediction of a response, and E its energy,
 *
 *   C_b(f) = sum over burst b of y conj(p) exp(-2 pi i f t),
 *
 * three carriers explain the energy A^2 / E. Each must clearly beat the one before:
 *
 *   a steady one                        A = max over f of |sum of C_b(f)|
 *   one frequency, but any phases       A = max over f of sum of |C_b(f)|
 *   any frequencies and phases          A = sum of max over f of |C_b(f)| */
#include "signal/iq.h"

#include <stdlib.h>

enum {
  SHORTEST_GAP = 64, /* frames */
  LONGEST_BURST = 2 * SI_PROBE_FRAMES,
  PARTS = 16,     /* of a burst, over each of which the carrier hardly turns */
  FIRST_FEW = 64, /* bursts, over which a steady carrier is sought at every frequency */
};

#define REACH 2.0     /* cycles over a burst */
#define OWN_COST 1.0  /* of a burst's own phase or frequency: twice what chance gains */
#define CHANCE 8.0    /* and of having any */
#define FAINTEST 1e-5 /* of the energy: the parts of a burst resolve no less */

typedef struct {
  int64_t first, end;          /* sent frames */
  double complex parts[PARTS]; /* of C at the link's frequency */
  double frequency;            /* above the link's */
} burst;

typedef struct {
  burst *bursts;
  size_t count;
  double frames, heard, energy; /* in the bursts; the last two of y and p */
} train;

static bool is_silent(const sysident_link *link, int64_t t) {
  return si_norm(si_link_sent(link, t)) <= link->silence;
}

int64_t si_gap_before(const sysident_link *link, int64_t t) {
  int64_t frames = 0;
  while (frames < SI_WIDEST_SURVEY && is_silent(link, t - frames - 1))
    frames++;
  return frames < SHORTEST_GAP ? 0 : frames;
}

/* Moves on to the next burst before `end`. False if there is none. */
static bool find_next(const sysident_link *link, int64_t end, burst *b) {
  for (b->first = b->end; b->first < end && is_silent(link, b->first);)
    b->first++;
  for (int64_t t = b->end = b->first; t < end && t < b->end + SHORTEST_GAP; t++)
    b->end = is_silent(link, t) ? b->end : t + 1;
  return b->first < end;
}

int64_t si_longest_burst(const sysident_link *link, int64_t first, int64_t end) {
  int64_t frames = 0;
  for (burst b = {.end = first}; find_next(link, end, &b);)
    frames = si_later(b.end - b.first, frames);
  return frames;
}

/* Returns their count, or 0 if any is too long to be steady. `bursts` may be NULL. */
static size_t list_bursts(const sysident_link *link, burst *bursts) {
  const int64_t end = si_earlier(link->sent_end, (int64_t)link->received.frames - link->arrival);
  size_t count = 0;
  for (burst b = {.end = si_later(link->sent_first, -link->arrival)}; find_next(link, end, &b);
       count++) {
    if (b.end - b.first > LONGEST_BURST)
      return 0;
    if (bursts)
      bursts[count] = b;
  }
  return count;
}

static void place(void *object, si_arena *arena) {
  train *all = object;
  all->bursts = si_arena_take(arena, all->count, sizeof *all->bursts);
}

static double length_of(const burst *b) {
  return (double)(b->end - b->first);
}

static double middle_of(const burst *b) {
  return (double)(b->first + b->end - 1) / 2;
}

static void correlate(train *all, const sysident_link *link, const double complex *response) {
  for (burst *b = all->bursts; b < all->bursts + all->count; b++) {
    const int64_t length = b->end - b->first;
    for (int64_t k = 0, t = b->first + link->arrival; k < length; k++, t++) {
      const double complex p = si_link_predict(link, response, t), y = si_iq_at(link->received, t);
      b->parts[(2 * k + 1) * PARTS / (2 * length)] +=
          y * conj(p * si_turn(link->frequency * (double)t));
      all->heard += si_norm(y);
      all->energy += si_norm(p);
    }
    all->frames += (double)length;
  }
}

/* C, with t counted from the middle. */
static double complex sum_at(const burst *b, double frequency) {
  const double cycles = frequency * length_of(b) / PARTS;
  const double complex step = si_turn(-cycles);
  double complex sum = 0;
  for (size_t k = PARTS; k-- > 0;)
    sum = sum * step + b->parts[k];
  return sum * si_turn(cycles * (PARTS - 1) / 2);
}

/* These two return -A. */

static double with_any_phases(void *context, double frequency) {
  const train *some = context;
  double sum = 0;
  for (const burst *b = some->bursts; b < some->bursts + some->count; b++)
    sum += cabs(sum_at(b, frequency));
  return -sum;
}

static double with_one_phase(void *context, double frequency) {
  const train *some = context;
  double complex sum = 0;
  for (const burst *b = some->bursts; b < some->bursts + some->count; b++)
    sum += sum_at(b, frequency) * si_turn(-frequency * middle_of(b));
  return -cabs(sum);
}

/* Gives these bursts one frequency. Returns A. */
static double share_frequency(train some) {
  double longest = 0;
  for (size_t i = 0; i < some.count; i++)
    longest = fmax(length_of(&some.bursts[i]), longest);
  const double frequency = si_best_frequency(with_any_phases, &some, longest, 0,
                                             fmin(REACH / longest, SI_WIDEST_OFFSET));
  for (size_t i = 0; i < some.count; i++)
    some.bursts[i].frequency = frequency;
  return -with_any_phases(&some, frequency);
}

/* The one nearest to the frequency that they share, from ever more of them. */
static double steady_frequency(train all) {
  double frequency = all.bursts->frequency;
  for (train some = {.bursts = all.bursts}; some.count < all.count;) {
    const bool is_first = some.count == 0;
    some.count =
        (size_t)si_earlier(is_first ? FIRST_FEW : 2 * (int64_t)some.count, (int64_t)all.count);
    const double span = middle_of(&some.bursts[some.count - 1]) - middle_of(some.bursts);
    const double reach = (is_first ? (double)(some.count - 1) : 1) / (2 * span);
    frequency = si_best_frequency(with_one_phase, &some, span, frequency, reach);
  }
  return frequency;
}

/* Whether a carrier with one more unknown for each burst is clearly likelier. */
static bool is_clearly_better(const train *all, double freer, double plainer) {
  const double least = FAINTEST * all->heard, count = (double)all->count;
  const double ratio = fmax(all->heard - plainer * plainer / all->energy, least) /
                       fmax(all->heard - freer * freer / all->energy, least);
  return (all->frames - count) * log(ratio) > OWN_COST * count + CHANCE;
}

/* Of a burst's own carrier at the sent frame `t`. */
static double cycles_at(const burst *b, int64_t t) {
  return carg(sum_at(b, b->frequency)) / (2 * M_PI) + b->frequency * ((double)t - middle_of(b));
}

/* Turns each burst onto the carrier of the last, which is the one that a payload goes on with. Most
 * of a gap goes with the burst before it, whose echoes it holds. */
static void fill_turns(train all, sysident_link *link) {
  link->turn_count = (size_t)si_earlier((int64_t)all.count, SYSIDENT_MAX_TURNS);
  const burst *last = all.bursts + all.count - 1, *b = last + 1 - link->turn_count;
  if (b > all.bursts)
    link->sent_first = b->first;
  for (size_t i = 0; i < link->turn_count; i++, b++) {
    const int64_t t = b->first - (i ? (b->first - b[-1].end) / 3 : 0);
    link->turns[i] = (sysident_turn){t + link->arrival, cycles_at(last, t) - cycles_at(b, t),
                                     last->frequency - b->frequency};
  }
}

double complex si_link_turn(const sysident_link *link, int64_t t) {
  const sysident_turn *turn = link->turns;
  for (size_t count = link->turn_count; count > 1; count -= count / 2)
    turn += turn[count / 2].first <= t ? count / 2 : 0;
  return link->turn_count ? si_turn(turn->cycles + turn->frequency * (double)(t - turn->first)) : 1;
}

/* Returns A. */
static double part_frequencies(train all) {
  double sum = 0;
  for (size_t i = 0; i < all.count; i++)
    sum += share_frequency((train){all.bursts + i, .count = 1});
  return sum;
}

/* Sets the link's frequency. Returns false if the bursts have been left with their own phases. */
static bool is_steady(train all, sysident_link *link) {
  const double own = part_frequencies(all), shared = share_frequency(all);
  const double frequency = steady_frequency(all);
  const bool parted = is_clearly_better(&all, own, shared);
  if (parted)
    part_frequencies(all);
  const bool steady = !parted && !is_clearly_better(&all, shared, -with_one_phase(&all, frequency));
  link->frequency += steady ? frequency : all.bursts[all.count - 1].frequency;
  return steady;
}

sysident_status si_follow_bursts(sysident_link *link, const double complex *response,
                                 sysident_error *error) {
  link->turn_count = 0;
  train all = {.count = list_bursts(link, NULL)};
  link->has_bursts = all.count > 1;
  if (!link->has_bursts)
    return SYSIDENT_OK;
  void *memory = NULL;
  const sysident_status status = si_arena_build(place, &all, &memory, error);
  if (status)
    return status;
  list_bursts(link, all.bursts);
  correlate(&all, link, response);
  if (!is_steady(all, link))
    fill_turns(all, link);
  free(memory);
  return SYSIDENT_OK;
}
