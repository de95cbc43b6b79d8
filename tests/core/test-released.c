/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A program written to the headers of release 0.1.0, which uses every call and field of its
 * identifier. It must go on compiling and running as it is, so do not bring it up to date. */
#include "expect.h"

#include <math.h>
#include <sysident.h>

enum {
  ROWS = 200
};

static void a_stream_is_identified(void) {
  const unsigned input = 0, output = 1;
  sysident_settings settings = sysident_default_settings();
  settings.layout = (sysident_layout){.channels = 2,
                                      .inputs = {&input, 1},
                                      .outputs = {&output, 1},
                                      .states = {NULL, 0},
                                      .taps = 1,
                                      .delay = 1,
                                      .feedback = 0,
                                      .intercept = true};
  settings.tuning = (sysident_tuning){.lambda = 1,
                                      .eta = 0,
                                      .epsilon = 0,
                                      .beta = 0,
                                      .penalty = 0,
                                      .gamma_bar = 0,
                                      .rate = 100,
                                      .adapt = true};
  settings.switching = (sysident_switching){.enabled = false,
                                            .modes = 0,
                                            .max_modes = 1,
                                            .selection = SYSIDENT_SELECTION_LIKELIHOOD,
                                            .seed = 0};
  settings.robust = settings.prune = false;
  settings.initial_covariance = 0;
  settings.initial_coefficients = NULL;
  settings.initial_coefficient_count = 0;
  settings.output = SYSIDENT_OUTPUT_RESIDUAL;
  settings.isa = SYSIDENT_ISA_AUTO;

  unsigned targets;
  sysident *ident;
  sysident_error error;
  EXPECT(sysident_isa_available(settings.isa) && *sysident_isa_name(settings.isa), "no kernels");
  EXPECT(sysident_layout_check(&settings.layout, &targets, &error) == SYSIDENT_OK, "the layout");
  if (!EXPECT(sysident_create(&settings, &ident, &error) == SYSIDENT_OK, "%s", error.message))
    return;
  double frames[ROWS][2], residual[ROWS], residual_rms, output_rms;
  for (int t = 0; t < ROWS; t++) {
    frames[t][0] = sin(t * t);
    frames[t][1] = 3 * sin((t - 1) * (t - 1)) + 2;
  }
  frames[ROWS - 1][1] = NAN;
  sysident_process(ident, frames[0], ROWS, residual);
  EXPECT(residual[ROWS - 1] == 0, "a missing value gives %g", residual[ROWS - 1]);
  EXPECT(sysident_tune(ident, &settings.tuning, NULL) == SYSIDENT_OK, "the tuning");
  sysident_interrupt(ident);
  const sysident_model *model = sysident_read_model(ident);
  EXPECT(fabs(model->coefficients[0] - 3) + fabs(model->coefficients[1] - 2) < 1e-6, "the model");
  const sysident_counts counts = sysident_read_counts(ident);
  EXPECT(counts.frames == ROWS && counts.updates == ROWS - 2 && counts.outliers < ROWS &&
             counts.skipped == 1,
         "the counts");
  sysident_take_levels(ident, &residual_rms, &output_rms);
  EXPECT(residual_rms < output_rms, "the levels");
  const sysident_layout *layout = sysident_get_layout(ident);
  const sysident_term term = sysident_layout_regressor(layout, 0);
  EXPECT(term.kind == SYSIDENT_TERM_INPUT && term.channel == input && term.lag == 1 &&
             sysident_layout_target(layout, 0).channel == output &&
             sysident_layout_regressors(layout) == 2 &&
             sysident_layout_targets(layout) == targets && sysident_output_width(ident) == 1,
         "the terms");
  sysident_reset(ident);
  EXPECT(sysident_read_model(ident)->coefficients[0] == 0, "the reset");
  sysident_destroy(ident);
}

static void rows_are_predicted_from_a_given_model(void) {
  static const double coefficients[] = {2, -1}, row[] = {3, 4}, target[] = {0};
  const sysident_model start = {.modes = 1,
                                .targets = 1,
                                .regressors = 2,
                                .coefficients = coefficients,
                                .std_errors = NULL,
                                .noise = NULL,
                                .occupancy = NULL,
                                .transition = NULL,
                                .mode = -1};
  unsigned channels[3];
  sysident_settings settings = sysident_row_settings(2, 1, channels);
  settings.initial_model = &start;
  settings.tuning.adapt = false;
  settings.output = SYSIDENT_OUTPUT_PREDICTION;
  sysident *ident;
  if (!EXPECT(sysident_create(&settings, &ident, NULL) == SYSIDENT_OK, "refused"))
    return;
  double prediction;
  sysident_process_rows(ident, row, target, 1, &prediction);
  EXPECT(prediction == 2, "it predicts %g", prediction);
  sysident_destroy(ident);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {
      TEST_CASE(a_stream_is_identified),
      TEST_CASE(rows_are_predicted_from_a_given_model),
  };
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
