/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "plant/pulses.h"

#include "plant/screen.h"

enum {
  RESPONSE_ROWS = 2 * SI_BLOCK, /* after the plant's history */
  ROWS_BEFORE = 6 * SI_BLOCK,   /* which show the noise */
};

/* In chi-squared, beyond what the coefficients gain by chance. */
#define EVIDENCE 30.0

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

bool si_pulses_are_due(const si_pulses *pulses, unsigned rows) {
  return pulses->count > 0 &&
         rows > pulses->waiting[0].row + pulses->intake->form->history + RESPONSE_ROWS;
}

/* Returns false if that changes nothing: the intake has itself put back the start of a step. */
static bool exchange(si_pulses *pulses, double *values) {
  bool differs = false;
  for (si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++) {
    double *value = values + (size_t)p->row * pulses->intake->form->channels + p->input;
    const double held = *value;
    differs |= held != p->value;
    *value = p->value;
    p->value = held;
  }
  return differs;
}

static double deviance_of(si_fitter *fitter, si_plant *plant) {
  si_fit_clear(fitter, plant);
  plant->at_rest = false;
  return si_fit_output_error(fitter, plant);
}

static bool has_absurd_value(const si_pulses *pulses) {
  for (const si_pulse *p = pulses->waiting; p < pulses->waiting + pulses->count; p++)
    if (si_intake_is_absurd(pulses->intake, p->input, p->value))
      return true;
  return false;
}

static bool outputs_respond(si_pulses *pulses, si_fitter *fitter, si_plant *plant, double *values) {
  const si_form *form = fitter->form;
  if (!exchange(pulses, values))
    return false;
  si_screen_spikes(fitter);
  const double with = deviance_of(fitter, plant), frames = fitter->errors / form->outputs;
  const double colour = isfinite(with) ? si_fit_inflation(fitter, plant) : INFINITY;
  exchange(pulses, values);
  const double gain = frames * (deviance_of(fitter, plant) - with);
  const double clear = form->outputs * form->terms + EVIDENCE;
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
    exchange(pulses, values);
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
