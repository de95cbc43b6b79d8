/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "long/agenda.h"

#include <assert.h>
#include <math.h>

/* The time that an element takes, over that of copying one. */
#define PRODUCT_COST 3.0
#define PASS_COST 3.0      /* of a transform's passes, */
#define LAST_PASS_COST 8.0 /* and of the one that does most of its levels */
#define SCALAR_COST 12.0   /* of a task that is no kernel */

void si_agenda_place(si_agenda *agenda, sysident_isa isa, size_t bins, size_t capacity,
                     si_arena *arena) {
  *agenda = (si_agenda){.kernels = SI_PICK_KERNELS(si_long_kernels, isa), .capacity = capacity};
  agenda->node_roots = si_arena_take(arena, si_node_roots(bins), sizeof(double));
  agenda->tile_roots = si_arena_take(arena, si_tile_roots(bins), sizeof(double));
  agenda->entries = si_arena_take(arena, capacity, sizeof(si_agenda_entry));
  if (agenda->entries)
    agenda->kernels->tabulate(agenda->node_roots, agenda->tile_roots, bins);
}

static void put_first_on_top(si_agenda *agenda) {
  for (size_t low = agenda->ordered, high = agenda->count; low + 1 < high; low++, high--) {
    const si_agenda_entry held = agenda->entries[low];
    agenda->entries[low] = agenda->entries[high - 1];
    agenda->entries[high - 1] = held;
  }
  agenda->ordered = agenda->count;
}

static double cost_of(const si_long_kernels *kernels, const si_task *task, size_t first) {
  if (task->run == kernels->forward)
    return first + task->bins >= task->length ? LAST_PASS_COST : PASS_COST;
  if (task->run == kernels->inverse)
    return first < task->bins ? LAST_PASS_COST : PASS_COST;
  if (task->run == kernels->invert)
    return PRODUCT_COST * task->index * task->index;
  if (task->context)
    return SCALAR_COST;
  return task->bins ? PRODUCT_COST : 1;
}

static void run_slice(si_agenda *agenda, const si_task *task) {
  const size_t first = agenda->done;
  const size_t end = task->length - first > SI_SLICE ? first + SI_SLICE : task->length;
  task->run(task, first, end);
  agenda->spent += (double)(end - first) * cost_of(agenda->kernels, task, first);
  agenda->done = end < task->length ? end : 0;
  if (agenda->done == 0)
    agenda->ordered = --agenda->count;
}

void si_agenda_run(si_agenda *agenda, double spent) {
  while (agenda->count > 0 && agenda->spent < spent) {
    put_first_on_top(agenda);
    const si_agenda_entry *next = &agenda->entries[agenda->count - 1];
    if (next->step) {
      agenda->ordered = --agenda->count;
      next->step(next->task.context, next->task.index);
    } else {
      run_slice(agenda, &next->task);
    }
  }
}

void si_agenda_finish(si_agenda *agenda) {
  si_agenda_run(agenda, INFINITY);
}

static void add(si_agenda *agenda, si_agenda_entry entry) {
  assert(agenda->count < agenda->capacity);
  agenda->entries[agenda->count++] = entry;
}

void si_add_task(si_agenda *agenda, si_task task) {
  if (task.length > 0)
    add(agenda, (si_agenda_entry){.task = task});
}

void si_add_step(si_agenda *agenda, si_step *step, void *context, unsigned index) {
  add(agenda, (si_agenda_entry){{.context = context, .index = index}, step});
}

void si_add_combination(si_agenda *agenda, size_t length, double keep, double *out, double scale,
                        const double *a) {
  if (a || keep != 1)
    si_add_task(agenda,
                (si_task){agenda->kernels->combine, length, out, a, .keep = keep, .scale = scale});
}

void si_add_dot(si_agenda *agenda, size_t length, double *sum, double scale, const double *a,
                const double *b) {
  si_add_task(agenda, (si_task){agenda->kernels->dot, length, sum, a, b, .scale = scale});
}

si_task si_transform_task(const si_agenda *agenda, size_t bins, double *values, bool inverse) {
  return (si_task){inverse ? agenda->kernels->inverse : agenda->kernels->forward,
                   si_transform_passes(bins) * bins,
                   values,
                   agenda->node_roots,
                   agenda->tile_roots,
                   .bins = bins};
}

void si_add_spectrum(si_agenda *agenda, size_t bins, double *out, const double *values,
                     size_t length) {
  si_add_copy(agenda, length, out, values);
  si_add_zeros(agenda, 2 * bins - length, out + length);
  si_add_forward(agenda, bins, out);
}

si_task si_product_task(si_task_function *kernel, size_t bins, double keep, double *out,
                        double sign, const double *a, const double *b) {
  return (si_task){kernel, bins, out, a, b, keep, sign / (double)bins, .bins = bins};
}
