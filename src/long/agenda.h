/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Work that is written as straight code, and done a slice at a time while frames go by.
 *
 * The calls below only add tasks. A step is a task that adds more when its turn comes, ahead of all
 * that still wait, so it can use the results of those before it. Slices are always cut in the same
 * places, so no result depends on when they run. */
#pragma once

#include "long/arithmetic.h"
#include "util/arena.h"

typedef void si_step(void *context, unsigned index);

typedef struct {
  si_task task;
  si_step *step;
} si_agenda_entry;

typedef struct {
  const si_long_kernels *kernels;
  double *node_roots, *tile_roots;
  si_agenda_entry *entries; /* a stack, whose top is next */
  size_t count, capacity;
  size_t ordered; /* entries from here on have just been added, and are still first to last */
  size_t done;    /* of the top task's length */
  double spent;   /* a running count of the work, in elements */
} si_agenda;

/* For transforms of up to `bins`, and up to `capacity` tasks that wait. */
void si_agenda_place(si_agenda *agenda, sysident_isa isa, size_t bins, size_t capacity,
                     si_arena *arena);

/* Works until `spent` reaches this, or nothing is left. */
void si_agenda_run(si_agenda *agenda, double spent);
void si_agenda_finish(si_agenda *agenda);

void si_add_task(si_agenda *agenda, si_task task);
void si_add_step(si_agenda *agenda, si_step *step, void *context, unsigned index);

/* out = keep out + scale a */
void si_add_combination(si_agenda *agenda, size_t length, double keep, double *out, double scale,
                        const double *a);

static inline void si_add_copy(si_agenda *agenda, size_t length, double *out, const double *a) {
  si_add_combination(agenda, length, 0, out, 1, a);
}

static inline void si_add_zeros(si_agenda *agenda, size_t length, double *out) {
  si_add_combination(agenda, length, 0, out, 0, NULL);
}

/* *sum += scale a'b */
void si_add_dot(si_agenda *agenda, size_t length, double *sum, double scale, const double *a,
                const double *b);

si_task si_transform_task(const si_agenda *agenda, size_t bins, double *values, bool inverse);

static inline void si_add_forward(si_agenda *agenda, size_t bins, double *values) {
  si_add_task(agenda, si_transform_task(agenda, bins, values, false));
}

static inline void si_add_inverse(si_agenda *agenda, size_t bins, double *values) {
  si_add_task(agenda, si_transform_task(agenda, bins, values, true));
}

/* The spectrum of `length` values and zeros after them. */
void si_add_spectrum(si_agenda *agenda, size_t bins, double *out, const double *values,
                     size_t length);

/* out = keep out + sign a b / bins, by one of the kernels for spectra. An inverse transform of it
 * has the right scale. */
si_task si_product_task(si_task_function *kernel, size_t bins, double keep, double *out,
                        double sign, const double *a, const double *b);

static inline void si_run_task(si_task task) {
  task.run(&task, 0, task.length);
}
