/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/suspects.h"

#include "robust/scale.h"

enum {
  MOST_ROUNDS = 32,       /* a normal signal's level takes 6 */
  MEDIAN_ROWS = 512,      /* are enough for a start */
  PRIME_STRIDE = 1000003, /* between them, which scatters them over any record */
};

/* A level reaches this many deviations. */
#define REACH 4.0
/* The next level has at least this many times the spread. */
#define WIDER 1.25
/* Suspects with less than this share of the others' energy shrink a gain by no more than that. */
#define HARMLESS 0.01
/* Jumps to zero stand out at this many times those to both values beside it, and this many more. */
#define JUMP_RATIO 1.5
#define FEWEST_JUMPS 8.0
/* Of the output's mean square, before the jumps. */
#define FROM_NEARBY 0.5

typedef struct {
  double excess, nearest; /* the energy of the values beyond a level, and their least distance */
} census;

/* Makes the level's moments those of the values within it. */
static census take_census(const si_form *form, const si_record *record, size_t input,
                          si_level *level) {
  census found = {.nearest = INFINITY};
  level->count = 0;
  double sum = 0, squares = 0, steps = 0, pairs = 0, before = NAN;
  for (size_t row = 0; row < record->rows; row++) {
    const double distance = record->values[row * form->channels + input] - level->mean;
    const bool within = fabs(distance) <= level->limit;
    if (within) {
      level->count++;
      sum += distance;
      squares += distance * distance;
      steps += isnan(before) ? 0 : (distance - before) * (distance - before);
      pairs += !isnan(before);
    } else if (!isnan(distance)) {
      found.excess += distance * distance;
      found.nearest = si_lesser(fabs(distance), found.nearest);
    }
    before = within ? distance : NAN;
  }
  const double shift = sum / fmax(level->count, 1);
  level->mean += shift;
  level->spread = fmax(squares / fmax(level->count, 1) - shift * shift, 0);
  level->roughness = steps / fmax(pairs, 1);
  return found;
}

/* Lets the limit grow until it takes in no more values: a forward search (Hadi, 1992). */
static census grow(const si_form *form, const si_record *record, size_t input, si_level *level) {
  census found = {0};
  for (unsigned round = 0; round < MOST_ROUNDS; round++) {
    const double before = round ? level->count : 0;
    found = take_census(form, record, input, level);
    level->limit = fmax(level->limit, REACH * sqrt(level->spread));
    if (level->count <= before || found.excess == 0)
      break;
  }
  if (!(found.excess > HARMLESS * level->count * level->spread))
    level->limit = INFINITY;
  return found;
}

si_level si_level_widen(const si_form *form, const si_record *record, size_t input,
                        si_level level) {
  const double spread = level.spread;
  while (isfinite(level.limit) && !(level.spread > WIDER * spread)) {
    si_level copy = level;
    level.limit = fmax(take_census(form, record, input, &copy).nearest, REACH * level.limit);
    grow(form, record, input, &level);
  }
  return level;
}

si_level si_level_of(const si_form *form, const si_record *record, size_t input, double *scratch) {
  size_t count = 0;
  for (size_t i = 0; i < si_min(record->rows, MEDIAN_ROWS); i++) {
    const size_t row = record->rows > MEDIAN_ROWS ? i * PRIME_STRIDE % record->rows : i;
    scratch[count] = record->values[row * form->channels + input];
    count += !isnan(scratch[count]);
  }
  if (count == 0)
    return (si_level){.limit = INFINITY};
  si_level level = {.mean = si_order_statistic(scratch, count, count / 2)};
  for (size_t i = 0; i < count; i++)
    scratch[i] = fabs(scratch[i] - level.mean);
  level.limit = si_order_statistic(scratch, count, count / 2);
  grow(form, record, input, &level);
  /* An input that is constant without its suspects could not speak against them. */
  return level.limit == 0 ? si_level_widen(form, record, input, level) : level;
}

unsigned si_level_clean(const si_form *form, const si_record *record, size_t input,
                        const si_level *level, double filling) {
  unsigned count = 0;
  double before = NAN;
  for (size_t row = 0; row < record->rows; row++) {
    double *value = record->values + row * form->channels + input;
    const bool suspect = si_level_excludes(level, *value);
    if (suspect) {
      const double after = row + 1 < record->rows ? value[form->channels] : NAN;
      const bool lone = !isnan(before + after) && !si_level_excludes(level, after);
      *value = lone ? si_level_bridge(level, before, after) : filling;
    }
    count += suspect;
    before = suspect ? NAN : *value;
  }
  return count;
}

static double count_jumps(const si_form *form, const si_record *record, size_t output, double to) {
  double count = 0;
  for (size_t row = 1; row < record->rows; row++)
    count += si_record_output(form, record, row, output) == to &&
             si_record_output(form, record, row - 1, output) != to;
  return count;
}

bool si_output_jumps_to(const si_form *form, const si_record *record, size_t output, double zero) {
  if (count_jumps(form, record, output, zero) < FEWEST_JUMPS)
    return false;
  double below = -INFINITY, above = INFINITY, count = 0, energy = 0, jumps = 0, jumped = 0;
  for (size_t row = 0; row + 1 < record->rows; row++) {
    const double y = si_record_output(form, record, row, output), square = (y - zero) * (y - zero);
    if (!(square > 0))
      continue;
    below = y < zero ? fmax(y, below) : below;
    above = y > zero ? fmin(y, above) : above;
    count++;
    energy += square;
    const bool jumps_next = si_record_output(form, record, row + 1, output) == zero;
    jumps += jumps_next;
    jumped += jumps_next * square;
  }
  const double beside =
      count_jumps(form, record, output, below) + count_jumps(form, record, output, above);
  return jumps > JUMP_RATIO * beside + FEWEST_JUMPS &&
         jumped / jumps > FROM_NEARBY * energy / count;
}
