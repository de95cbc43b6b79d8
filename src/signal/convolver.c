/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Convolution by overlap-add: each block of each input is transformed once, and each output is
 *
 *   F^-1 [ sum over inputs of H X ] + the ring-out of the blocks before */
#include "signal/transform.h"

#include "util/fail.h"

#include <stdlib.h>
#include <string.h>

enum {
  LEAST_BLOCK = 4096
};

struct sysident_convolver {
  void *memory;
  size_t taps, block;
  unsigned outputs, inputs;
  si_transform transform;
  float complex *responses; /* [output][input][bin] */
  float complex *spectra;   /* [input][bin] */
  float complex *sum;       /* [bin] */
  float *ring_out;          /* [output][tap] */
};

static void place(void *object, si_arena *arena) {
  sysident_convolver *c = object;
  si_transform_place(&c->transform, c->taps + (c->taps > LEAST_BLOCK ? c->taps : LEAST_BLOCK),
                     arena);
  c->block = c->transform.size - c->taps;
  const uint64_t bins = c->transform.bins;
  c->responses = si_arena_take(arena, bins * c->inputs * c->outputs, sizeof *c->responses);
  c->spectra = si_arena_take(arena, bins * c->inputs, sizeof *c->spectra);
  c->sum = si_arena_take(arena, bins, sizeof *c->sum);
  c->ring_out = si_arena_take(arena, (uint64_t)c->taps * c->outputs, sizeof *c->ring_out);
}

sysident_status sysident_convolver_create(const double *response, size_t taps, unsigned outputs,
                                          unsigned inputs, sysident_convolver **convolver,
                                          sysident_error *error) {
  *convolver = NULL;
  const sysident_excerpt paths = {response, taps, outputs * inputs};
  sysident_status status = si_excerpt_check(paths, error);
  if (status)
    return status;
  sysident_convolver *c = malloc(sizeof *c);
  if (!c)
    return si_fail(error, SYSIDENT_ERROR_MEMORY, "Out of memory.");
  *c = (sysident_convolver){.taps = taps, .outputs = outputs, .inputs = inputs};
  status = si_arena_build(place, c, &c->memory, error);
  if (status) {
    free(c);
    return status;
  }
  for (unsigned path = 0; path < paths.channels; path++) {
    si_transform_load(&c->transform, paths, path, 1 / (double)c->transform.size);
    si_transform_forward(&c->transform, c->responses + path * c->transform.bins);
  }
  *convolver = c;
  return SYSIDENT_OK;
}

void sysident_convolver_destroy(sysident_convolver *convolver) {
  if (convolver)
    free(convolver->memory);
  free(convolver);
}

size_t sysident_convolver_block(const sysident_convolver *convolver) {
  return convolver->block;
}

static void write_output(sysident_convolver *c, unsigned output, size_t count, double *out) {
  const size_t bins = c->transform.bins;
  memset(c->sum, 0, bins * sizeof *c->sum);
  for (size_t input = 0; input < c->inputs; input++) {
    const float complex *response = c->responses + ((size_t)output * c->inputs + input) * bins;
    for (size_t k = 0; k < bins; k++)
      c->sum[k] += response[k] * c->spectra[input * bins + k];
  }
  si_transform_inverse(&c->transform, c->sum);

  float *time = c->transform.time, *ring_out = c->ring_out + output * c->taps;
  for (size_t t = 0; t < c->taps; t++)
    time[t] += ring_out[t];
  for (size_t t = 0; t < count; t++)
    out[t * c->outputs + output] = time[t];
  memcpy(ring_out, time + count, c->taps * sizeof *ring_out);
}

void sysident_convolver_process(sysident_convolver *convolver, const double *in, size_t count,
                                double *out) {
  sysident_convolver *c = convolver;
  for (size_t done = 0; done < count; done += c->block) {
    const sysident_excerpt block = {in + done * c->inputs,
                                    count - done < c->block ? count - done : c->block, c->inputs};
    for (unsigned input = 0; input < c->inputs; input++) {
      si_transform_load(&c->transform, block, input, 1);
      si_transform_forward(&c->transform, c->spectra + input * c->transform.bins);
    }
    for (unsigned output = 0; output < c->outputs; output++)
      write_output(c, output, block.frames, out + done * c->outputs);
  }
}
