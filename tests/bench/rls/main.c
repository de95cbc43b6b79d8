/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints the speed tables of docs/performance.md.
 *
 *   bench-rls                  all of them
 *   bench-rls TABLE [N ...]    one of them, at these numbers of regressors */
#include "bench.h"
#include "expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
  MOST_SIZES = 32
};

typedef struct {
  unsigned values[MOST_SIZES];
  size_t count;
} sizes;

static double time_job(const job *j, unsigned n, double *worst) {
  const workload w = workload_new(j, n);
  double time = 0;
  if (w.frames.frames)
    time = j->format ? time_element(j, n, w, worst) : time_library(j, n, w);
  free(w.frames.frames);
  return time;
}

/* The share of the peak counts the 1.5 n^2 multiply-adds of the textbook recursion. */
static void print_sizes(sizes list) {
  const double peak = measure_peak();
  printf("Peak: %.1f multiply-adds a nanosecond.\n\n", peak);
  puts("| Regressors | Peer, ns | Defaults, ns | Times the peer | Of peak | `robust=false`, ns |"
       " Element, ns | Times the peer |\n|--:|--:|--:|--:|--:|--:|--:|--:|");
  for (size_t i = 0; i < list.count; i++) {
    const unsigned n = list.values[i];
    double worst;
    const double peer = time_peers(n);
    const double ours = time_job(&(job){0}, n, &worst);
    const double plain = time_job(&(job){.plain = true}, n, &worst);
    const double element = time_job(&(job){.format = "F32LE"}, n, &worst);
    printf("| %u | %.1f | %.1f | %.2f | %.0f%% | %.1f | %.1f | %.2f |\n", n, peer, ours,
           peer / ours, 150.0 * n * n / ours / peak, plain, element, element ? peer / element : 0);
  }
}

static void print_complex(sizes list) {
  puts("| Complex taps | liquid-dsp, ns | Eigen or OpenBLAS, ns | Defaults, ns | Times the faster |"
       " With an offset, ns | `robust=false`, ns | Element, ns "
       "|\n|--:|--:|--:|--:|--:|--:|--:|--:|");
  for (size_t i = 0; i < list.count; i++) {
    const unsigned n = list.values[i];
    double worst, liquid;
    const double peer = time_complex_peers(n, &liquid);
    const double ours = time_job(&(job){.is_complex = true}, n, &worst);
    printf("| %u | %.0f | %.1f | %.1f | %.2f |", n, liquid, peer, ours, fmin(peer, liquid) / ours);
    printf(" %.1f |", time_job(&(job){.is_complex = true, .carrier_offset = 0.005}, n, &worst));
    printf(" %.1f |", time_job(&(job){.is_complex = true, .plain = true}, n, &worst));
    printf(" %.1f |\n", time_job(&(job){.is_complex = true, .format = "F32LE"}, n, &worst));
  }
}

/* Each cell is the time, and in brackets how many times as fast as the peer that is. */
static void print_jobs(const job *jobs, sizes list) {
  double peers[MOST_SIZES];
  printf("| Regressors |");
  for (size_t i = 0; i < list.count; i++)
    printf(" %u |", list.values[i]);
  printf("\n|---|");
  for (size_t i = 0; i < list.count; i++)
    printf("--:|");
  printf("\n| Peer |");
  for (size_t i = 0; i < list.count; i++)
    printf(" %.0f |", peers[i] = time_peers(list.values[i]));
  for (const job *j = jobs; j->name; j++) {
    printf("\n| %s |", j->name);
    for (size_t i = 0; i < list.count; i++) {
      double worst;
      const double time = time_job(j, list.values[i], &worst);
      if (time > 0)
        printf(" %.0f (%.1f) |", time, peers[i] / time);
      else
        printf(" |");
    }
  }
  puts("");
}

static void print_worst_buffers(sizes list) {
  const job live = {.format = "F32LE", .input = INPUT_SPEECH};
  const job silent = {.format = "F32LE", .input = INPUT_TONE};
  puts("| Regressors | Speech | Noise, then a tone |\n|--:|--:|--:|");
  for (size_t i = 0; i < list.count; i++) {
    double worst[2] = {0};
    time_job(&live, list.values[i], &worst[0]);
    time_job(&silent, list.values[i], &worst[1]);
    printf("| %u | %.2f | %.2f |\n", list.values[i], worst[0], worst[1]);
  }
}

static const job rules[] = {
    {.name = "Defaults"},
    {"`robust=false`", .plain = true},
    {"`eta`", .tuning = {.eta = 1e-6}},
    {"`epsilon`", .tuning = {.epsilon = 1e-6}},
    {"`beta`", .tuning = {.beta = 5}},
    {"`gamma-bar`, 5% updates", .tuning = {.gamma_bar = 5.9e-4}},
    {"`prune`, sparse plant", .prune = true, .sparse_plant = true},
    {"`prune`, dense plant", .prune = true},
    {0},
};

static const job terms[] = {
    {.name = "FIR"},
    {"ARX", .terms = TERMS_ARX},
    {"Static", .terms = TERMS_STATIC},
    {"Ready-made rows", .terms = TERMS_ROWS},
    {"2 outputs", .outputs = 2},
    {"8 outputs", .outputs = 8},
    {0},
};

static const job buffers[] = {
    {"1 frame", .buffer = 1},
    {"16 frames", .buffer = 16},
    {"160 frames", .buffer = 160},
    {"441 frames", .buffer = 441},
    {"480 frames", .buffer = 480},
    {"65536 frames", .buffer = 65536},
    {0},
};

static const job inputs[] = {
    {.name = "White noise"},
    {"Speech", .input = INPUT_SPEECH},
    {"Silence", .input = INPUT_SILENCE},
    {"Tone", .input = INPUT_TONE},
    {0},
};

static const job elements[] = {
    {.name = "C API"},
    {"S16", .format = "S16LE"},
    {"S32", .format = "S32LE"},
    {"F32", .format = "F32LE"},
    {"F64", .format = "F64LE"},
    {"F32, a report in each buffer", .format = "F32LE", .report_every = 480},
    {"F32, buffers of 16", .format = "F32LE", .buffer = 16},
    {"F32, buffers of 160", .format = "F32LE", .buffer = 160},
    {0},
};

static const struct {
  const char *name;
  void (*print)(sizes list);
  const job *jobs;
} tables[] = {
    {"sizes", print_sizes, NULL}, {"rules", NULL, rules},
    {"terms", NULL, terms},       {"buffers", NULL, buffers},
    {"inputs", NULL, inputs},     {"complex", print_complex, NULL},
    {"element", NULL, elements},  {"worst-buffer", print_worst_buffers, NULL},
};

/* Some are drawn anew on each run, so that nothing gets tuned to the list. */
static sizes usual_sizes(bool all) {
  si_random random = {(uint64_t)time(NULL)};
  sizes list = all ? (sizes){{2, 3, 4, 8, 12, 15, 16, 24, 32, 48, 64, 100, 128, 256, 512, 768, 1024,
                              2048, 4096},
                             19}
                   : (sizes){{3, 15, 32, 64, 256}, 5};
  for (int drawn = all ? 4 : 1; drawn > 0; drawn--)
    list.values[list.count++] = (unsigned)(17 * pow(all ? 80 : 25, si_random_uniform(&random)));
  return list;
}

int main(int argc, char **argv) {
  sizes given = {0};
  for (int i = 2; i < argc && given.count < MOST_SIZES; i++)
    given.values[given.count++] = (unsigned)strtoul(argv[i], NULL, 10);
  setvbuf(stdout, NULL, _IONBF, 0);
  bool found = false;
  for (size_t i = 0; i < COUNT_OF(tables); i++) {
    if (argc > 1 && strcmp(argv[1], tables[i].name) != 0)
      continue;
    found = true;
    printf("\n## %s\n\n", tables[i].name);
    const sizes list = given.count ? given : usual_sizes(tables[i].print == print_sizes);
    if (tables[i].jobs)
      print_jobs(tables[i].jobs, list);
    else
      tables[i].print(list);
  }
  for (size_t i = 0; i < COUNT_OF(tables) && !found; i++)
    fprintf(stderr, "%s %s\n", i ? "                 " : "The tables are:  ", tables[i].name);
  return found ? EXIT_SUCCESS : EXIT_FAILURE;
}
