/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The element sees the two files aligned, and without the offset that the search found. It follows
 * the rest, and its reports are put back into the files' terms. */
#include "radio.h"

#include "cf32.h"
#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "measurement.h"
#include "result.h"

#include <complex.h>
#include <math.h>

#define CHANNELS 4 /* the I and Q of two signals */
#define RAW_ENDINGS "cf32|fc32|cfile|raw"
#define AUDIO_ENDINGS "wav|flac"
#define MOST_FITS 3
#define FRAMES_PER_TAP 2 /* with fewer, the taps fit the noise */

typedef struct {
  const Options *options;
  guint rate;
  Cf32 sent, received;
  sysident_link link;
  gint64 origin; /* the lag between the files that reports call 0 */
  GstStructure *report;
  sysident_link_assessment assessment;
  Scene scene;
} Radio;

static void check_usage(const Options *options) {
  settings_check(options, (const char *[]){"rlsident", NULL});
  settings_refuse(options,
                  (const char *[]){"feedback", "state-channels", "input-channels",
                                   "output-channels", "delay", "target-delay", "complex",
                                   "model-location", "output", NULL},
                  "with --iq the command finds the lags, and fits taps from one file to the other");
  if (!options->files[1])
    fail_usage("--iq takes two files: what was sent, and what was received.");
  if (options->equaliser && options->save &&
      has_ending(options->save->name, AUDIO_ENDINGS "|" RAW_ENDINGS))
    fail_usage("An equaliser is saved as a model, with its offset and delay, so \"%s\" should end "
               "in .jsonl.",
               options->save->name);
}

static void find_link(Radio *job) {
  const Options *options = job->options;
  const guint taps = options_taps(options, job->rate, SYSIDENT_MAX_LONG_REGRESSORS / IQ_PARTS);
  sysident_link *link = &job->link;
  sysident_error error;
  check_status(
      sysident_find_link(link->sent, link->received, options->equaliser ? 0 : taps, link, &error),
      &error);
  if (!link->found)
    fail(
        "No response was found: what was sent in \"%s\" explains nothing in \"%s\". They may be of "
        "different occasions or rates, I and Q may be swapped, or the carrier may be off by more "
        "than 1%% of the rate.",
        job->sent.name, job->received.name);
  if (options->equaliser)
    check_status(sysident_invert_link(link, taps, &error), &error);
  if (link->frames < FRAMES_PER_TAP * link->taps)
    fail("The files have too few samples in common for %zu taps. Ask for fewer.", link->taps);
  /* A longer delay than a second is a receiver that was started first. */
  const bool together = link->lag >= 0 && link->lag <= MIN((gint64)job->rate, SYSIDENT_MAX_DELAY);
  job->origin = together && !link->is_equaliser ? 0 : link->lag;
}

/* Frames from the one at which a symbol was sent to the one at which the equaliser gives it. */
static gint64 capture_delay(const Radio *job) {
  return -job->link.lag;
}

/* The same in what follows the capture: from the first symbol after the sequence, if that is still
 * to come, and otherwise from each symbol's strongest arrival. */
static gint64 following_delay(const Radio *job) {
  const sysident_link *link = &job->link;
  const gint64 delay = (gint64)job->sent.frames + capture_delay(job) - (gint64)job->received.frames;
  const gint64 own = capture_delay(job) - link->arrival;
  return delay >= own - (gint64)link->taps && delay >= 0 ? MIN(delay, SYSIDENT_MAX_DELAY) : own;
}

/* An equaliser's own offset undoes the received signal's, which is the one that people are shown.
 */
static GstStructure *shown_report(const Radio *job, const GstStructure *report) {
  GstStructure *shown = gst_structure_copy(report);
  if (job->link.is_equaliser)
    gst_structure_set(shown, "carrier-offset", G_TYPE_DOUBLE,
                      0 - gst_sysident_get_number(report, "carrier-offset", 0), NULL);
  return shown;
}

static void draw_report(Radio *job, const GstStructure *report) {
  g_autoptr(GstStructure) shown = shown_report(job, report);
  scene_take(&job->scene, shown);
}

static void take_report(GstStructure *report, gpointer user_data) {
  Radio *job = user_data;
  const sysident_link *link = &job->link;
  const double offset = gst_sysident_get_number(report, "carrier-offset", 0);
  gst_structure_set(report, "carrier-offset", G_TYPE_DOUBLE, offset + link->frequency * job->rate,
                    "delay", G_TYPE_INT, (gint)(link->lag - job->origin), "target-delay",
                    G_TYPE_INT, link->is_equaliser ? (gint)following_delay(job) : 0, NULL);
  result_drop_state(report);
  result_keep_last(report, &job->report);
  if (job->options->plot)
    draw_report(job, report);
}

static void fit(Radio *job) {
  const sysident_link *link = &job->link;
  const gsize history = link->taps - 1, total = history + link->frames;
  GstElement *element = measurement_element(job->options, total, (guint)link->taps, 1, link->ridge);
  g_object_set(element, "complex", TRUE, NULL);
  g_autoptr(Runner) runner = runner_new(element, take_report, job);
  runner_add_input(runner, "sink", job->rate, CHANNELS, NULL);
  runner_start(runner);
  g_autofree double *frames = g_new(double, (gsize)CHUNK_FRAMES *CHANNELS);
  for (gsize done = 0; done < total; done += CHUNK_FRAMES) {
    const gsize count = MIN(CHUNK_FRAMES, total - done);
    sysident_link_frames(link, link->start + (gint64)done - (gint64)history, count, frames);
    runner_push(runner, 0, frames, count);
    runner_pull(runner, NULL, done ? CHUNK_FRAMES : 0, IQ_PARTS);
    show_progress("Fitting", done, total);
  }
  runner_finish(runner);
}

static void assess(Radio *job, const sysident_model *model) {
  const gsize bins = 2 * (impulse_bins(&(Impulse){.taps = model->regressors}) - 1);
  job->assessment = (sysident_link_assessment){bins, g_new(double, IQ_PARTS *bins),
                                               g_new(double, bins), .errors = g_new(double, bins)};
  sysident_error error;
  check_status(sysident_assess_link(&job->link, model->coefficients, model->coefficients_imag,
                                    &job->assessment, &error),
               &error);
}

/* A channel gets the carrier's phase at the start of what was sent, and an equaliser that just
 * after the capture. The element's taps are for the frame after its last. */
static double wanted_turn(const Radio *job, const sysident_model *model) {
  const sysident_link *link = &job->link;
  if (!link->is_equaliser)
    return job->assessment.first_phase -
           2 * G_PI * link->frequency * (double)(link->start - job->origin);
  const gint64 next = link->start + (gint64)link->frames;
  const gint64 ahead = (gint64)job->received.frames + link->lag - next;
  return 2 * G_PI *
         (link->frequency * (double)next + *model->carrier_offset / job->rate * (double)ahead);
}

static void turn_taps(Radio *job, const sysident_model *model, double angle) {
  g_autofree double *parts = g_new(double, IQ_PARTS *(gsize)model->regressors);
  sysident_model turned = *model;
  turned.coefficients = parts;
  turned.coefficients_imag = parts + model->regressors;
  for (gsize k = 0; k < model->regressors; k++) {
    const double complex tap =
        (model->coefficients[k] + I * model->coefficients_imag[k]) * cexp(I * angle);
    parts[k] = creal(tap);
    parts[model->regressors + k] = cimag(tap);
  }
  gst_sysident_report_set_model(job->report, &turned, FALSE);
}

static void describe_capture(Radio *job) {
  gst_structure_set(job->report, CAPTURE_CHECKSUM, G_TYPE_STRING, job->received.checksum,
                    CAPTURE_FRAMES, G_TYPE_UINT64, job->received.frames, CAPTURE_DELAY, G_TYPE_INT,
                    (gint)capture_delay(job), NULL);
  const sysident_excerpt capture = job->link.received;
  const gsize frames = MIN(job->link.taps - 1, capture.frames);
  if (frames > 0 && capture.frames == job->received.frames) /* or its end was not read */
    gst_sysident_set_array(job->report, CAPTURE_TAIL,
                           capture.values + IQ_PARTS * (capture.frames - frames), 2,
                           (guint[]){(guint)frames, IQ_PARTS});
}

static void complete_report(Radio *job) {
  g_autoptr(GstSysidentModel) model = result_model(job->report);
  assess(job, &model->model);
  turn_taps(job, &model->model, wanted_turn(job, &model->model));
  gst_sysident_set_array(job->report, "fit", &job->assessment.fit, 1, &(guint){1});
  if (job->link.is_equaliser)
    describe_capture(job);
  else
    gst_structure_set(job->report, "origin", G_TYPE_DOUBLE, (double)job->origin / job->rate, NULL);
}

/* Direct-conversion receivers add one. An equaliser will meet it again, and so is left with it. */
static gboolean remove_constant(Radio *job) {
  const double *constant = job->assessment.constant;
  if (job->link.is_equaliser || (constant[0] == 0 && constant[1] == 0))
    return FALSE;
  note("\"%s\" has a constant (DC) offset, which was left out.", job->received.name);
  double *values = (double *)job->link.received.values;
  for (gsize i = 0; i < IQ_PARTS * job->link.received.frames; i++)
    values[i] -= constant[i % IQ_PARTS];
  return TRUE;
}

static void clear_fit(Radio *job) {
  g_free(job->assessment.gains);
  g_free(job->assessment.coherence);
  g_free(job->assessment.errors);
  gst_clear_structure(&job->report);
  scene_clear(&job->scene);
}

static void save_taps(const GstSysidentModel *model, const Output *output) {
  g_autoptr(Impulse) impulse = impulse_from_model(model);
  if (has_ending(output->name, AUDIO_ENDINGS)) {
    impulse_save(impulse, output);
    return;
  }
  impulse_absorb_delay(impulse);
  cf32_append(output, impulse->values, impulse->taps);
}

static void save(Radio *job) {
  const Options *options = job->options;
  g_autoptr(GstSysidentModel) model = result_model(job->report);
  if (options->save && has_ending(options->save->name, AUDIO_ENDINGS "|" RAW_ENDINGS))
    save_taps(model, options->save);
  else
    result_save(options->save, job->report);
  if (options->table)
    impulse_save_iq_spectrum(&job->assessment, job->rate, model->layout.delay,
                             wanted_turn(job, &model->model), options->table);
  if (options->plot) {
    draw_report(job, job->report);
    scene_save(&job->scene, options->plot);
  }
}

static void say_result(const Radio *job) {
  const sysident_link *link = &job->link;
  const double copies = (double)(link->sent_end - link->sent_first) / (double)link->period;
  g_autoptr(GstStructure) shown = shown_report(job, job->report);
  result_say_response(shown, link->is_equaliser ? "The equaliser" : "The response", 0);
  say("\nWhat was sent arrives at sample %" G_GINT64_FORMAT " of \"%s\". %zu tap%s at %u Hz were "
      "fitted to %zu samples.\n",
      link->arrival, job->received.name, COUNTED(link->taps), job->rate, link->frames);
  if (round(copies) > 1)
    say("The sequence of %zu samples was received %.0f times.\n", link->period, copies);
  if (job->origin && !link->is_equaliser)
    say("The files did not start together. Lag 0 is sample %" G_GINT64_FORMAT " of the capture.\n",
        job->origin);
  say("Fit: what the %s leaves unexplained is %.1f dB below what was %s.\n",
      link->is_equaliser ? "equaliser" : "response", job->assessment.fit,
      link->is_equaliser ? "sent" : "received");
  if (job->assessment.fit < MEASUREMENT_POOR_FIT_DB)
    warn("The taps explain little. There may be noise, distortion or fading, or the two sample "
         "clocks may differ.");
}

void radio_run(const Options *options) {
  check_usage(options);
  Radio job = {options, (guint)options->iq, .sent = cf32_open(options->files[0], 0)};
  job.received = cf32_open(options->files[1], 0);
  job.link.sent = cf32_excerpt(&job.sent);
  job.link.received = cf32_excerpt(&job.received);
  for (guint fits = 1;; fits++, clear_fit(&job)) {
    find_link(&job);
    fit(&job);
    complete_report(&job);
    if (fits == MOST_FITS || !remove_constant(&job))
      break;
  }
  save(&job);
  say_result(&job);
  result_print_json(options, job.report);
  cf32_close(&job.sent);
  cf32_close(&job.received);
  g_free((gpointer)job.link.sent.values);
  g_free((gpointer)job.link.received.values);
  clear_fit(&job);
}
