/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "bench.h"
#include "expect.h"
#include "recordings.h"

#include <complex.h>
#include <stdlib.h>

#define NOISE 0.003
#define LEVEL 0.1
/* Rough cost of a frame in nanoseconds, which only sizes the runs. */
#define GUESS(n) (15 + 0.025 * (n) * (n))
#define STRETCH_NANOSECONDS 8e6

enum {
  STRETCHES = 9,
  PLANT_TAPS = 8,
  SPARSE_SPACING = 8,
};

unsigned job_buffer(const job *j) {
  return j->buffer ? j->buffer : RATE / 100;
}

sysident_settings job_settings(const job *j, unsigned regressors) {
  static unsigned indices[SYSIDENT_MAX_CHANNELS];
  const unsigned outputs = j->outputs ? j->outputs : 1;
  sysident_settings settings =
      sysident_row_settings(j->terms >= TERMS_STATIC ? regressors : 1, outputs, indices);
  if (j->terms < TERMS_STATIC) {
    settings.layout.feedback = j->terms == TERMS_ARX ? regressors / 2 : 0;
    settings.layout.taps = regressors - settings.layout.feedback;
  }
  const double penalty = settings.tuning.penalty;
  settings.tuning = j->tuning;
  settings.tuning.penalty = penalty;
  settings.tuning.adapt = true;
  settings.tuning.rate = RATE;
  settings.robust = !j->plain;
  settings.prune = j->prune;
  settings.isa = BENCH_ISA;
  settings.layout.is_complex = j->is_complex;
  settings.layout.channels *= sysident_layout_parts(&settings.layout);
  settings.engine = SYSIDENT_ENGINE_EXACT;
  return settings;
}

static void write_input(const job *j, workload w, unsigned inputs, si_random *random) {
  const stream s = w.frames;
  for (size_t t = 0; t < s.length; t++)
    for (unsigned c = 0; c < inputs; c++)
      *stream_at(s, t, c) = 3 * LEVEL * (si_random_uniform(random) - 0.5);
  for (size_t t = w.start / 4; t < s.length && j->input >= INPUT_SILENCE; t++)
    *stream_at(s, t, 0) = j->input == INPUT_TONE ? LEVEL * sin(0.13 * (double)t) : 0;
  if (j->input == INPUT_SPEECH) {
    const recording speech = load_wav("speech/vctk_p286_48k.wav", RATE);
    for (size_t t = 0; t < s.length; t++)
      *stream_at(s, t, 0) = speech.samples[t % speech.length];
    free(speech.samples);
  }
}

static void write_received(stream s, unsigned taps, double offset, si_random *random) {
  double *response = random_response(taps, random);
  for (unsigned part = 0; part < 2; part++) {
    add_filtered(s, part, 2 + part, response, taps, 0, s.length);
    add_noise(s, 2 + part, NOISE * LEVEL, 0, random);
  }
  for (size_t t = 0; t < s.length; t++)
    *(double complex *)stream_at(s, t, 2) *= cexp(I * (1 + 2 * M_PI * offset * (double)t));
  free(response);
}

workload workload_new(const job *j, unsigned regressors) {
  if (j->input == INPUT_SPEECH && !have_recordings())
    return (workload){0};
  const sysident_layout layout = job_settings(j, regressors).layout;
  const unsigned buffer = job_buffer(j);
  workload w = {.start = 4 * (size_t)regressors + 2000,
                .stretch = (size_t)fmin(
                    STRETCH_NANOSECONDS / GUESS(regressors * sysident_layout_parts(&layout)), RATE),
                .stretches = STRETCHES};
  /* Anti-windup and prune work now and then, so a stretch must span a good part of a memory. */
  if (j->input != INPUT_NOISE || j->prune)
    w = (workload){.start = j->input >= INPUT_SILENCE ? 12 * RATE : RATE,
                   .stretch = (size_t)2 * RATE,
                   .stretches = 2};
  w.start += buffer - w.start % buffer;
  w.stretch += buffer - w.stretch % buffer;
  w.frames = stream_new(w.start + w.stretches * w.stretch, layout.channels);
  si_random random = {regressors};
  write_input(j, w, sysident_layout_parts(&layout) * layout.inputs.count, &random);
  const unsigned taps = j->prune || layout.taps < PLANT_TAPS ? layout.taps : PLANT_TAPS;
  if (j->is_complex) {
    write_received(w.frames, taps, j->carrier_offset, &random);
    return w;
  }
  for (unsigned c = layout.inputs.count; c < layout.channels; c++) {
    double *response = random_response(taps, &random);
    for (unsigned i = 0; i < taps && j->sparse_plant; i++)
      response[i] *= i % SPARSE_SPACING == 0;
    add_filtered(w.frames, 0, c, response, taps, 0, w.frames.length);
    add_noise(w.frames, c, NOISE * LEVEL, 0, &random);
    free(response);
  }
  return w;
}
