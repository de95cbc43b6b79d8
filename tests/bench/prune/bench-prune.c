/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The time that `prune` takes, over that of plain RLS on the same stream, start included. */
#include "expect.h"
#include "signals.h"
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const char *name;
  double active_share; /* 0: a dense response that fades into the noise */
  double memory;       /* in taps; 0 for the default */
  unsigned outputs;
} workload;

static const workload workloads[] = {
    {"sparse", 0.125, 0, 1},    {"half", 0.5, 0, 1},        {"fading", 0, 0, 1},
    {"sparse,4n", 0.125, 4, 1}, {"fading,4n", 0, 4, 1},     {"sparse x2", 0.125, 0, 2},
    {"fading x2", 0, 0, 2},     {"sparse x8", 0.125, 0, 8}, {"fading x8", 0, 0, 8},
};

static stream make_stream(const workload *load, unsigned taps, si_random *random) {
  const stream s = stream_new((size_t)fmax(64.0 * taps, 2e8 / taps / taps), 1 + load->outputs);
  add_noise(s, 0, 1, 0, random);
  for (unsigned o = 1; o <= load->outputs; o++) {
    double *response = load->active_share > 0
                           ? sparse_response(taps, (size_t)(load->active_share * taps), random)
                           : fading_response(taps, 60, random);
    add_filtered(s, 0, o, response, taps, 0, s.length);
    add_noise(s, o, 0.03, 0, random);
    free(response);
  }
  return s;
}

static double time_ratio(const workload *load, unsigned taps, si_random *random) {
  static const unsigned outputs[] = {1, 2, 3, 4, 5, 6, 7, 8};
  const stream s = make_stream(load, taps, random);
  sysident_settings settings = settings_for(s.channels, taps);
  settings.tuning.lambda = load->memory > 0 ? 1 - 1 / (load->memory * taps) : 0;
  settings.layout.outputs = (sysident_channels){outputs, load->outputs};
  settings.robust = false;
  double best[2] = {INFINITY, INFINITY};
  for (int attempt = 0; attempt < 6; attempt++) {
    settings.prune = attempt % 2;
    sysident *ident = create(&settings);
    const double start = thread_seconds();
    learn(ident, s);
    best[settings.prune] = fmin(best[settings.prune], thread_seconds() - start);
    sysident_destroy(ident);
  }
  free(s.frames);
  return best[1] / best[0];
}

/* The arguments are the numbers of taps to try. */
int main(int argc, char **argv) {
  static const char *const usual[] = {"32", "47", "64", "128", "256", "512"};
  const char *const *sizes = argc > 1 ? (const char *const *)argv + 1 : usual;
  const size_t count = argc > 1 ? (size_t)argc - 1 : COUNT_OF(usual);
  si_random random = {1};
  printf("taps");
  for (size_t w = 0; w < COUNT_OF(workloads); w++)
    printf(" %10s", workloads[w].name);
  for (size_t i = 0; i < count; i++) {
    const unsigned taps = (unsigned)strtoul(sizes[i], NULL, 10);
    printf("\n%4u", taps);
    for (size_t w = 0; w < COUNT_OF(workloads); w++)
      printf(" %10.2f", time_ratio(&workloads[w], taps, &random));
    fflush(stdout);
  }
  printf("\n");
  return 0;
}
