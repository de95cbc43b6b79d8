/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CPU time of the search, and frames a second with a noise model. */
#include "expect.h"
#include "plants.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
  STREAM_ROWS = 1000000,
  BUFFER_ROWS = 250,
};

static double seconds_since(clock_t start) {
  return (double)(clock() - start) / CLOCKS_PER_SEC;
}

/* Returns the longest time that a buffer took. */
static double stream(const sysident_settings *settings, const double *frames) {
  double out[BUFFER_ROWS], worst = 0;
  sysident *ident = identify(settings, frames, 0, NULL);
  for (size_t row = 0; row < STREAM_ROWS; row += BUFFER_ROWS) {
    const clock_t start = clock();
    sysident_process(ident, frames + 2 * row, BUFFER_ROWS, out);
    worst = fmax(worst, seconds_since(start));
  }
  sysident_destroy(ident);
  return worst;
}

static void time_plant(const plant *p) {
  double *frames = plant_log(p, FAULT_NONE, STREAM_ROWS, 0);
  double *times = allocate(PLANT_ROWS, sizeof *times);
  sysident_structure structure = {.order = SYSIDENT_FIND,
                                  .dead_time = SYSIDENT_FIND,
                                  .intercept = true,
                                  .robust = true,
                                  .dead_times = &(unsigned){0}};
  clock_t start = clock();
  sysident_find_structure(&(sysident_log){frames, times, PLANT_ROWS, 2}, 1, &structure, NULL);
  const double search = seconds_since(start);
  sysident_settings settings = plant_settings(p);
  settings.layout.taps = settings.layout.feedback = 4;
  start = clock();
  const double worst = stream(&settings, frames);
  printf("%-14s search of %d rows: %.2f s; order 4: %.1f million frames a second, worst buffer "
         "%.0f ms\n",
         p->name, PLANT_ROWS, search, 1e-6 * STREAM_ROWS / seconds_since(start), 1e3 * worst);
  free(frames);
  free(times);
}

int main(void) {
  for (size_t i = 0; i < PLANT_COUNT; i++)
    time_plant(&PLANTS[i]);
  return 0;
}
