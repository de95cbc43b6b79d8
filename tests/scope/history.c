/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "history.h"
#include "expect.h"

#include <math.h>

static void a_long_ramp_keeps_its_shape(void) {
  const guint reports = 1000000;
  History *history = history_new();
  for (guint report = 1; report <= reports; report++) {
    history_advance(history, report);
    history_put(history, 0, report);
  }
  EXPECT(history->rows > HISTORY_ROWS / 2 && history->rows <= HISTORY_ROWS, "%u rows",
         history->rows);
  EXPECT(history->time[history->rows - 1] == reports, "it does not end with the last report");
  for (guint row = 0; row < history->rows; row++) {
    double mean = ((row ? history->time[row - 1] : 0) + 1 + history->time[row]) / 2;
    double kept = history_series(history, 0)[row];
    EXPECT(fabs(kept - mean) < 1e-9 * mean, "row %u holds %g, not %g", row, kept, mean);
  }
  history_free(history);
}

static void a_late_series_is_blank_before_it_began(void) {
  History *history = history_new();
  for (guint report = 0; report < 4 * HISTORY_ROWS; report++) {
    history_advance(history, report);
    if (report >= 2 * HISTORY_ROWS)
      history_put(history, 1, report % 2 ? 7 : NAN);
  }
  for (guint row = 0; row < HISTORY_ROWS; row++) {
    double kept = history_series(history, 1)[row];
    EXPECT(row < HISTORY_ROWS / 2 ? isnan(kept) : kept == 7, "row %u holds %g", row, kept);
  }
  EXPECT(history_series(history, 2) == NULL, "a series that was never put exists");
  history_free(history);
}

int main(int argc, char **argv) {
  static const test_case cases[] = {TEST_CASE(a_long_ramp_keeps_its_shape),
                                    TEST_CASE(a_late_series_is_blank_before_it_began)};
  return run_tests(cases, COUNT_OF(cases), argc, argv);
}
