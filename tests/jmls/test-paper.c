/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The relative-error rule against Table 1 of Chen, Bako and Lecoeuche, written out literally. */
#include "expect.h"
#include "literal.h"
#include "sim.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

enum {
  MODES = 3,
  ORDER = 3,
  EACH = ORDER * ORDER,
  LENGTH = 1500,
  RUNS = 100
};

static const plant_spec as_rows = {
    .kind = PLANT_TABLE5_ROWS, .modes = MODES, .length = LENGTH, .snr = 30};

typedef struct {
  double coefficients[MODES * EACH];
  double transition[MODES * MODES];
  double labels[LENGTH];
  double errors[LENGTH * ORDER];
} table1;

/* The largest eigenvalue of I + H H', from its characteristic cubic. */
static double squared_norm(const double *h) {
  double a[ORDER][ORDER] = {{0}}, mean = 0, spread = 0;
  for (int i = 0; i < ORDER; i++)
    for (int j = 0; j < ORDER; j++)
      for (int k = 0; k < ORDER; k++)
        a[i][j] += h[i * ORDER + k] * h[j * ORDER + k];
  for (int i = 0; i < ORDER; i++)
    mean += a[i][i] / ORDER;
  for (int i = 0; i < ORDER; i++) {
    a[i][i] -= mean;
    for (int j = 0; j < ORDER; j++)
      spread += a[i][j] * a[i][j] / 6;
  }
  const double determinant = a[0][0] * (a[1][1] * a[2][2] - a[1][2] * a[2][1]) -
                             a[0][1] * (a[1][0] * a[2][2] - a[1][2] * a[2][0]) +
                             a[0][2] * (a[1][0] * a[2][1] - a[1][1] * a[2][0]);
  const double cosine = fmax(-1, fmin(1, determinant / (2 * pow(spread, 1.5))));
  return 1 + mean + 2 * sqrt(spread) * cos(acos(cosine) / 3);
}

static size_t select_by_equation22(const literal *modes, const double *row) {
  size_t best = 0;
  double least = INFINITY, e[ORDER];
  for (size_t k = 0; k < MODES; k++) {
    literal_predict(&modes[k], row, row + ORDER, e);
    const double cost = (e[0] * e[0] + e[1] * e[1] + e[2] * e[2]) / squared_norm(modes[k].h);
    best = cost < least ? k : best;
    least = fmin(cost, least);
  }
  return best;
}

static void run_table1(const plant_record *data, const double *start, table1 *result) {
  literal modes[MODES];
  double leaving[MODES] = {0};
  *result = (table1){0};
  for (size_t k = 0; k < MODES; k++) {
    modes[k] = literal_new(ORDER, ORDER, (sysident_tuning){.lambda = 0.95, .eta = 1e-6}, 10);
    memcpy(modes[k].h, start + k * EACH, EACH * sizeof(double));
  }
  for (size_t t = 0, previous = 0; t < LENGTH; t++) {
    const double *row = data->frames + t * 2 * ORDER;
    const size_t mode = select_by_equation22(modes, row);
    literal_step(&modes[mode], row, row + ORDER, result->errors + t * ORDER);
    result->labels[t] = (double)mode;
    result->transition[previous * MODES + mode] += t > 0;
    leaving[previous] += t > 0;
    previous = mode;
  }
  for (size_t k = 0; k < MODES; k++) {
    memcpy(result->coefficients + k * EACH, modes[k].h, EACH * sizeof(double));
    for (size_t to = 0; to < MODES; to++)
      result->transition[k * MODES + to] =
          leaving[k] ? result->transition[k * MODES + to] / leaving[k] : to == k;
    literal_free(&modes[k]);
  }
}

static void draw_start(uint64_t seed, double *start) {
  si_random random = {seed};
  for (int i = 0; i < MODES * EACH; i++)
    start[i] = si_random_normal(&random);
}

/* The values come from an independent NumPy program, run on these frames from this start. */
static void the_literal_table_agrees_with_numpy(void) {
  const double last_rows[MODES][ORDER] = {
      {-1.579071624034, -1.01621965317, -1.019507516927},
      {-2.80490084839, -0.003312848061336, 0.002754014446566},
      {0.0005534342024673, 0.0005716077497827, -0.01641537319973}};
  const double first_row[MODES] = {0.2885085574572, 0.2322738386308, 0.479217603912};
  plant_record data = make_record(&as_rows, 1);
  double start[MODES * EACH];
  table1 result;
  draw_start(1, start);
  run_table1(&data, start, &result);
  for (size_t k = 0; k < MODES; k++)
    EXPECT(largest_difference(result.coefficients + (k + 1) * EACH - ORDER, last_rows[k], ORDER) <
               1e-10,
           "mode %zu", k);
  EXPECT(largest_difference(result.transition, first_row, MODES) < 1e-10, "transitions");
  free_record(&data);
}

static double compare_with_table1(plant_record *data, const table1 *expected, size_t buffer) {
  const stream frames = stream_of(data);
  data->settings.output = SYSIDENT_OUTPUT_MODE;
  sysident *labeller = create(&data->settings);
  data->settings.output = SYSIDENT_OUTPUT_RESIDUAL;
  sysident *ident = create(&data->settings);
  double *labels = process_in_buffers(labeller, frames, buffer);
  double *errors = process_in_buffers(ident, frames, buffer);
  const sysident_model *model = sysident_read_model(ident);
  double worst = largest_difference(labels, expected->labels, LENGTH);
  worst = fmax(worst, largest_difference(errors, expected->errors, COUNT_OF(expected->errors)));
  worst = fmax(worst, largest_difference(model->coefficients, expected->coefficients,
                                         COUNT_OF(expected->coefficients)));
  worst = fmax(worst, largest_difference(model->transition, expected->transition,
                                         COUNT_OF(expected->transition)));
  free(labels);
  free(errors);
  sysident_destroy(labeller);
  sysident_destroy(ident);
  return worst;
}

/* How far the literal recursion itself moves when its start changes in the last bit. The weight
 * 1 / |e| can amplify that a hundred million times in a run that misses a mode. */
static double sensitivity(const plant_record *data, const double *start, const table1 *expected) {
  double nudged[MODES * EACH];
  table1 other;
  for (int i = 0; i < MODES * EACH; i++)
    nudged[i] = nextafter(start[i], INFINITY);
  run_table1(data, nudged, &other);
  return largest_difference(other.errors, expected->errors, COUNT_OF(other.errors));
}

static void labels_errors_and_models_are_the_literal_ones(void) {
  const size_t buffers[] = {1, 7, 160, LENGTH};
  double worst = 0;
  for (unsigned seed = 0; seed < RUNS; seed++) {
    plant_record data = make_record(&as_rows, varied_seed(seed));
    double start[MODES * EACH];
    table1 expected;
    draw_start(varied_seed(seed), start);
    run_table1(&data, start, &expected);
    apply_rule(&data, RULE_PAPER, 0);
    data.settings.initial_coefficients = start;
    data.settings.initial_coefficient_count = COUNT_OF(start);
    double difference = 0;
    for (sysident_isa isa = SYSIDENT_ISA_BASELINE; isa <= SYSIDENT_ISA_AVX512; isa++) {
      data.settings.isa = isa;
      if (sysident_isa_available(isa))
        difference = fmax(difference,
                          compare_with_table1(&data, &expected, buffers[seed % COUNT_OF(buffers)]));
    }
    const double rounding = sensitivity(&data, start, &expected);
    EXPECT(difference < fmax(1e-8, 10 * rounding), "seed %u differs by %g", seed, difference);
    if (rounding > 1e-9)
      note("seed %u: differs by %.1e, and from itself by %.1e", seed, difference, rounding);
    else
      worst = fmax(difference, worst);
    free_record(&data);
  }
  note("other runs differ by %.1e at most", worst);
}

/* From state channels and a random start, as in the paper. Its own means are up to 0.06 off, since
 * they include the runs that miss a mode. */
static void table6_is_reproduced_from_state_channels(void) {
  const plant_spec plant = {.kind = PLANT_TABLE5, .modes = MODES, .length = LENGTH, .snr = 30};
  double means[MODES * EACH] = {0}, transition[MODES][MODES] = {{0}}, chain = 0;
  unsigned found = 0;
  for (unsigned seed = 0; seed < RUNS; seed++) {
    plant_record data = make_record(&plant, varied_seed(FIRST_SEED + seed));
    apply_rule(&data, RULE_PAPER, seed);
    sysident *ident = create(&data.settings);
    free(feed(ident, &data));
    const sysident_model *model = sysident_read_model(ident);
    int indices[MODES];
    double errors[MODES];
    match_modes(&data, model, indices, errors);
    found += errors[0] < 0.1 && errors[1] < 0.1 && errors[2] < 0.1;
    for (int k = 0; k < MODES; k++) {
      for (int i = 0; i < EACH; i++)
        means[k * EACH + i] += model->coefficients[indices[k] * EACH + i] / RUNS;
      for (int to = 0; to < MODES; to++)
        transition[k][to] +=
            (model->transition[indices[k] * MODES + indices[to]] - data.transition[k][to]) / RUNS;
    }
    sysident_destroy(ident);
    free_record(&data);
  }
  for (size_t k = 0; k < MODES; k++) {
    const double *h = means + k * EACH;
    note("H%zu: %.4f %.4f %.4f; %.4f %.4f %.4f; %.4f %.4f %.4f", k + 1, h[0], h[1], h[2], h[3],
         h[4], h[5], h[6], h[7], h[8]);
    for (int to = 0; to < MODES; to++)
      chain = fmax(chain, fabs(transition[k][to]));
  }
  const double bias = largest_difference(means, si_sim_table_5, COUNT_OF(means));
  note("all modes in %u of %d runs; means within %.4f, transitions within %.4f", found, RUNS, bias,
       chain);
  EXPECT(found >= 94 && bias < 0.06 && chain < 0.05, "Table 6 is not reproduced");
}

static void transitions_are_counted_by_source(void) {
  const plant_spec plant = {
      .kind = PLANT_TABLE5, .modes = MODES, .length = LENGTH, .snr = 30, .cyclic = true};
  const trial_marks marks = run_trials(&plant, RULE_PAPER, 0.1, FIRST_SEED, RUNS);
  EXPECT(marks.transition < 0.2, "off by %.3f, where the reversed chain is off by 0.7",
         marks.transition);
}

static void the_seed_picks_the_start(void) {
  double first[3];
  for (uint32_t run = 0; run < 3; run++) {
    plant_record data = make_record(&as_rows, 1);
    apply_rule(&data, RULE_PAPER, run / 2);
    sysident *ident = create(&data.settings);
    first[run] = sysident_read_model(ident)->coefficients[0];
    sysident_destroy(ident);
    free_record(&data);
  }
  EXPECT(first[0] == first[1] && first[1] != first[2], "%g, %g, %g", first[0], first[1], first[2]);
}

int main(int argc, char **argv) {
  const test_case cases[] = {
      TEST_CASE(the_literal_table_agrees_with_numpy),
      TEST_CASE(labels_errors_and_models_are_the_literal_ones),
      TEST_CASE(table6_is_reproduced_from_state_channels),
      TEST_CASE(transitions_are_counted_by_source),
      TEST_CASE(the_seed_picks_the_start),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
