/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/form.h"

#include <string.h>

/* Of an input's range. A measured input wavers by less. */
#define LEAST_MOVE 0.15

si_form si_form_of(unsigned inputs, unsigned outputs, unsigned taps, unsigned order,
                   bool constant) {
  si_form form = {
      .inputs = inputs, .outputs = outputs, .taps = taps, .order = order, .constant = constant};
  form.channels = inputs + outputs;
  form.terms = inputs * taps + outputs * order + constant;
  form.history = si_max(order, taps ? taps - 1 : 0);
  form.depth = si_max(order, SYSIDENT_NOISE_LAGS);
  form.state_at = SI_PLANT_COLUMN + outputs * form.terms;
  form.noise_at = form.state_at + outputs * order;
  form.stride = si_round_up(form.noise_at + outputs * SYSIDENT_NOISE_LAGS, SI_TILE);
  return form;
}

void si_plant_place(si_plant *plant, const si_form *form, si_arena *arena) {
  plant->theta = si_arena_take(arena, form->stride, sizeof(double));
  plant->scales = si_arena_take(arena, form->outputs, sizeof(si_scales));
}

void si_plant_copy(const si_form *form, si_plant *to, const si_plant *from) {
  to->criterion = from->criterion;
  to->lags = from->lags;
  to->at_rest = from->at_rest;
  to->misfit = from->misfit;
  to->observed = from->observed;
  memmove(to->theta, from->theta, form->stride * sizeof(double));
  memmove(to->scales, from->scales, form->outputs * sizeof(si_scales));
}

void si_plant_take_terms(const si_form *form, si_plant *to, const si_plant *from) {
  to->observed = from->observed;
  memcpy(to->theta, from->theta, form->state_at * sizeof(double));
}

void si_plant_add(const si_form *form, si_plant *plant, const double *step, double size) {
  for (size_t column = SI_PLANT_COLUMN; column < form->stride; column++)
    if (column < form->state_at || column >= form->noise_at)
      plant->theta[column] += size * step[column];
}

void si_plant_archive(const si_form *form, si_plant *plant, si_archive *archive) {
  si_archive_count(archive, &plant->criterion, SI_PREDICTION_ERROR);
  si_archive_count(archive, &plant->lags, SYSIDENT_NOISE_LAGS);
  si_archive_flag(archive, &plant->at_rest);
  si_archive_flag(archive, &plant->misfit);
  si_archive_flag(archive, &plant->observed);
  si_archive_reals(archive, plant->theta, form->stride);
  for (unsigned o = 0; o < form->outputs; o++)
    SI_ARCHIVE_STRUCT(archive, &plant->scales[o]);
}

void si_record_drop(const si_form *form, si_record *record, unsigned rows) {
  record->values += (size_t)rows * form->channels;
  record->outliers += (size_t)rows * form->outputs;
  record->rows -= rows;
  record->from_start &= rows == 0;
  record->assumed -= si_min(record->assumed, rows);
}

unsigned si_record_last_move(const si_form *form, const si_record *record) {
  unsigned last = 0;
  for (size_t input = 0; input < form->inputs; input++) {
    const double *u = record->values + input;
    double low = INFINITY, high = -INFINITY, final = NAN;
    for (size_t row = 0; row < record->rows; row++) {
      final = isfinite(u[row * form->channels]) ? u[row * form->channels] : final;
      low = final < low ? final : low;
      high = final > high ? final : high;
    }
    for (unsigned row = record->rows; row-- > last;)
      if (fabs(u[(size_t)row * form->channels] - final) > LEAST_MOVE * (high - low))
        last = row + 1;
  }
  return last;
}

unsigned si_record_first_measured(const si_form *form, const si_record *record) {
  unsigned row = 0;
  while (row < record->rows && isnan(si_record_output(form, record, row, 0)))
    row++;
  return row;
}
