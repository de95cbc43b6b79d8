/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Times the C API and its peers. */
#include "bench.h"
#include "expect.h"
#include "stopwatch.h"

#include <stdio.h>
#include <stdlib.h>

typedef void (*process_function)(void *subject, size_t first, size_t count);

static double fastest_stretch(workload w, process_function process, void *subject) {
  double best = INFINITY;
  process(subject, 0, w.start);
  for (size_t i = 0; i < w.stretches; i++) {
    const double began = thread_seconds();
    process(subject, w.start + i * w.stretch, w.stretch);
    best = fmin(best, thread_seconds() - began);
  }
  return 1e9 * best / (double)w.stretch;
}

typedef struct {
  sysident *ident;
  stream frames;
  double *rows, *targets; /* NULL unless the job gives rows */
  size_t buffer;
  double *out;
} library_run;

static void process_library(void *subject, size_t first, size_t count) {
  const library_run *run = subject;
  const sysident_layout *layout = sysident_get_layout(run->ident);
  for (size_t t = first; t < first + count; t += run->buffer) {
    if (run->rows)
      sysident_process_rows(run->ident, run->rows + t * layout->inputs.count,
                            run->targets + t * layout->outputs.count, run->buffer, run->out);
    else
      sysident_process(run->ident, stream_at(run->frames, t, 0), run->buffer, run->out);
  }
}

static double *copy_channels(stream s, unsigned first, unsigned count) {
  double *copy = allocate(s.length * count, sizeof(double));
  for (size_t t = 0; t < s.length; t++)
    for (unsigned c = 0; c < count; c++)
      copy[t * count + c] = *stream_at(s, t, first + c);
  return copy;
}

double time_library(const job *j, unsigned regressors, workload w) {
  const sysident_settings settings = job_settings(j, regressors);
  const unsigned outputs = sysident_layout_parts(&settings.layout) * settings.layout.outputs.count;
  library_run run = {.ident = create(&settings),
                     .frames = w.frames,
                     .buffer = job_buffer(j),
                     .out = allocate((size_t)job_buffer(j) * outputs, sizeof(double))};
  if (j->terms == TERMS_ROWS) {
    run.rows = copy_channels(w.frames, 0, regressors);
    run.targets = copy_channels(w.frames, regressors, outputs);
  }
  const double time = fastest_stretch(w, process_library, &run);
  sysident_destroy(run.ident);
  free(run.rows);
  free(run.targets);
  free(run.out);
  return time;
}

#ifdef HAVE_PEERS
#include "peers.h"

#define PEER_LAMBDA 0.9999
#define PEER_COVARIANCE 100.0

typedef struct {
  peer *filter;
  size_t parts;
  double *input, *output, *errors;
} peer_run;

static void process_peer(void *subject, size_t first, size_t count) {
  const peer_run *run = subject;
  const size_t at = run->parts * first;
  peer_process(run->filter, run->input + at, run->output + at, count, run->errors + at);
}

/* The library's errors with the peers' settings, from the first frame that has a whole history. */
static double *expected_errors(unsigned taps, stream s) {
  sysident_settings settings = job_settings(&(job){.is_complex = s.channels == 4}, taps);
  settings.robust = false;
  settings.tuning.lambda = PEER_LAMBDA;
  settings.initial_covariance = PEER_COVARIANCE;
  sysident *ident = create(&settings);
  double *errors = process_in_buffers(ident, s, s.length);
  sysident_destroy(ident);
  return errors;
}

/* liquid-dsp takes n^3 a frame, and has a start of its own, so it runs briefly and unchecked. */
static double time_peer(peer_kind kind, unsigned regressors, bool is_complex) {
  const size_t history = regressors - 1;
  peer_run run = {.filter =
                      peer_create(kind, is_complex, (int)regressors, PEER_LAMBDA, PEER_COVARIANCE),
                  .parts = is_complex ? 2 : 1};
  workload w = workload_new(&(job){.buffer = 1, .is_complex = is_complex}, regressors);
  /* Their speed does not depend on the data, so they need no start. */
  w.start = 0;
  w.stretch = w.stretch / (kind == PEER_LIQUID ? 10 * regressors : 3) + 1;
  const size_t count = w.stretches * w.stretch;
  double *expected = expected_errors(regressors, stream_part(w.frames, 0, history + count));
  run.input = copy_channels(w.frames, 0, run.parts);
  run.output = copy_channels(stream_part(w.frames, history, history + count), run.parts, run.parts);
  run.errors = allocate(run.parts * count, sizeof(double));
  const double time = fastest_stretch(w, process_peer, &run);
  if (kind != PEER_LIQUID &&
      largest_difference(run.errors, expected + run.parts * history, run.parts * count) > 1e-8) {
    fprintf(stderr, "A peer's results differ from ours at %u taps.\n", regressors);
    exit(EXIT_FAILURE);
  }
  peer_destroy(run.filter);
  free(expected);
  free(run.input);
  free(run.output);
  free(run.errors);
  free(w.frames.frames);
  return time;
}

double time_peers(unsigned regressors) {
  return fmin(time_peer(PEER_EIGEN, regressors, false),
              time_peer(PEER_OPENBLAS, regressors, false));
}

double time_complex_peers(unsigned taps, double *liquid) {
  *liquid = time_peer(PEER_LIQUID, taps, true);
  return fmin(time_peer(PEER_EIGEN, taps, true), time_peer(PEER_OPENBLAS, taps, true));
}

#else

double time_peers(unsigned regressors) {
  (void)regressors;
  return 0;
}

double time_complex_peers(unsigned taps, double *liquid) {
  *liquid = 0;
  return time_peers(taps);
}

#endif
