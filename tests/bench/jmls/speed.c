/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times the switching estimator through the C API, in 10 ms buffers at 48 kHz, beside the one-model
 * estimator on the same frames. The start, when the modes are being found, is included.
 *
 *   jmls-speed [part of a case's name] */
#include "expect.h"
#include "stopwatch.h"
#include "trials.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  RATE = 48000,
  BUFFER = RATE / 100,
  FRAMES = 20 * RATE,
  BUFFERS = FRAMES / BUFFER,
  REPEATS = 3
};

typedef struct {
  const char *name;
  plant_spec plant;
  trial_rule rule;
} speed_case;

static const speed_case cases[] = {
    {"Table 5, relative-error", {.kind = PLANT_TABLE5, .modes = 3, .snr = 30}, RULE_PAPER},
    {"Table 5", {.kind = PLANT_TABLE5, .modes = 3, .snr = 30}, RULE_DEFAULT},
    {"Table 5, 10% outliers",
     {.kind = PLANT_TABLE5, .modes = 3, .snr = 30, .outliers = 0.1},
     RULE_DEFAULT},
    {"modes=1, 90% outliers",
     {.kind = PLANT_EQUATION28, .modes = 1, .snr = 30, .outliers = 0.9},
     RULE_COUNT_GIVEN},
    {"4 modes of 8 taps",
     {.kind = PLANT_FIR, .modes = 4, .taps = 8, .dwell = 4800, .snr = 20},
     RULE_DEFAULT},
    {"4 modes of 64 taps",
     {.kind = PLANT_FIR, .modes = 4, .taps = 64, .dwell = 4800, .snr = 20},
     RULE_DEFAULT},
    {"4 modes of 64 taps, relative-error",
     {.kind = PLANT_FIR, .modes = 4, .taps = 64, .dwell = 4800, .snr = 20},
     RULE_PAPER},
    {"4 modes of 256 taps",
     {.kind = PLANT_FIR, .modes = 4, .taps = 256, .dwell = 24000, .snr = 20},
     RULE_DEFAULT},
};

/* The least time that each buffer took, sorted. Returns their sum. */
static double time_buffers(const plant_record *record, double *seconds, unsigned *modes) {
  double out[3 * BUFFER], total = 0;
  for (unsigned repeat = 0; repeat < REPEATS; repeat++) {
    sysident *ident = create(&record->settings);
    for (size_t b = 0; b < BUFFERS; b++) {
      const double start = thread_seconds();
      sysident_process(ident, record->frames + b * BUFFER * record->settings.layout.channels,
                       BUFFER, out);
      seconds[b] = fmin(thread_seconds() - start, repeat ? seconds[b] : INFINITY);
    }
    *modes = sysident_read_model(ident)->modes;
    sysident_destroy(ident);
  }
  for (size_t b = 0; b < BUFFERS; b++)
    total += seconds[b];
  sort_times(seconds, BUFFERS);
  return total;
}

int main(int argc, char **argv) {
  printf("%-36s %5s %9s %9s %8s %9s %9s %9s\n", "case", "modes", "ns/frame", "Mframes/s", "of core",
         "median ms", "worst ms", "one model");
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    if (argc > 1 && !strstr(cases[i].name, argv[1]))
      continue;
    plant_spec plant = cases[i].plant;
    plant.length = FRAMES;
    plant_record record = make_record(&plant, 1);
    apply_rule(&record, cases[i].rule, 1);
    record.settings.output = SYSIDENT_OUTPUT_RESIDUAL;
    record.settings.tuning.rate = RATE;
    double seconds[BUFFERS];
    unsigned modes;
    record.settings.switching.enabled = false;
    const double single = time_buffers(&record, seconds, &modes) / FRAMES;
    record.settings.switching.enabled = true;
    const double each = time_buffers(&record, seconds, &modes) / FRAMES;
    printf("%-36s %5u %9.0f %9.2f %7.1f%% %9.3f %9.3f %6.0f ns\n", cases[i].name, modes, each * 1e9,
           1e-6 / each, 100 * each * RATE, 1e3 * seconds[BUFFERS / 2], 1e3 * seconds[BUFFERS - 1],
           single * 1e9);
    free_record(&record);
  }
  return EXIT_SUCCESS;
}
