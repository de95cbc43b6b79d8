/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/pulses.h"

#include "plant/screen.h"

enum {
  ROWS_BEFORE = 6 * SI_BLOCK, /* which show the noise */
};

void si_pulses_note(si_pulses *pulses, unsigned row) {
  for (unsigned input = 0; input < pulses->intake->form->inputs; input++) {
    const double value = pulses->intake->inputs[input].withheld;
    if (!isnan(value) && pulses->count < SI_MOST_PULSES)
      pulses->waiting[pulses->count++] = (si_pulse){row, input, value};
  }
}

void si_pulses_slide(si_pulses *pulses, unsigned rows) {
  unsigned kept = 0;
  for (const si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++)
    if (p->row >= rows)
      pulses->waiting[kept++] = (si_pulse){p->row - rows, p->input, p->value};
  pulses->count = kept;
}

void si_pulses_dismiss(si_pulses *pulses, unsigned input) {
  unsigned kept = 0;
  for (const si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++)
    if (p->input != input)
      pulses->waiting[kept++] = *p;
  pulses->count = kept;
}

bool si_pulses_are_due(const si_pulses *pulses, unsigned rows) {
  return pulses->count > 0 &&
         rows > pulses->waiting[0].row + si_response_rows(pulses->intake->form);
}

static double *cell_of(const si_pulses *pulses, const si_pulse *p, double *values) {
  return values + (size_t)p->row * pulses->intake->form->channels + p->input;
}

unsigned si_pulses_withheld(const si_pulses *pulses, double *values) {
  unsigned count = 0;
  for (const si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++)
    count += *cell_of(pulses, p, values) != p->value;
  return count;
}

void si_pulses_exchange(si_pulses *pulses, double *values) {
  for (si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++) {
    double *value = cell_of(pulses, p, values);
    const double held = *value;
    *value = p->value;
    p->value = held;
  }
}

static bool has_absurd_value(const si_pulses *pulses) {
  for (const si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++)
    if (si_intake_is_absurd(pulses->intake, p->input, p->value))
      return true;
  return false;
}

static bool outputs_respond(si_pulses *pulses, si_fitter *fitter, si_plant *plant, double *values) {
  const si_form *form = fitter->form;
  if (si_pulses_withheld(pulses, values) == 0)
    return false;
  si_pulses_exchange(pulses, values);
  si_screen_spikes(fitter);
  const double with = si_fit_afresh(fitter, plant), frames = fitter->errors / form->outputs;
  const double colour = isfinite(with) ? si_fit_inflation(fitter, plant) : INFINITY;
  si_pulses_exchange(pulses, values);
  const double gain = frames * (si_fit_afresh(fitter, plant) - with);
  const double clear = form->outputs * form->terms + SI_BEYOND_CHANCE;
  if (has_absurd_value(pulses))
    return gain > colour * clear;
  return gain >= 0 || (isfinite(gain) && -gain < si_fit_inflation(fitter, plant) * clear);
}

bool si_pulses_judge(si_pulses *pulses, si_fitter *fitter, si_plant *plant) {
  double *values = fitter->record.values;
  const unsigned first = pulses->waiting[0].row;
  si_record_drop(fitter->form, &fitter->record, first - si_min(first, ROWS_BEFORE));
  const bool respond = outputs_respond(pulses, fitter, plant, values);
  for (const si_pulse *p = pulses->waiting; respond && p < pulses->waiting + pulses->count; p++)
    si_intake_admit(pulses->intake, p->input, p->value);
  if (respond)
    si_pulses_exchange(pulses, values);
  pulses->count = 0;
  return respond;
}

void si_pulses_archive(si_pulses *pulses, unsigned rows, si_archive *archive) {
  si_archive_count(archive, &pulses->count, rows ? SI_MOST_PULSES : 0);
  for (si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++) {
    si_archive_count(archive, &p->row, rows - 1);
    si_archive_count(archive, &p->input, pulses->intake->form->inputs - 1);
    si_archive_real(archive, &p->value);
  }
}
