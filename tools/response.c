/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident response: aligns what was played with what was recorded, has rlsident fit the lags that
 * hold the response, and checks the result by playing the sound through it. */
#include "console.h"
#include "elements.h"
#include "figure.h"
#include "gstsysidentvalues.h"
#include "impulse.h"
#include "jobs.h"
#include "result.h"
#include "window.h"

#include <math.h>

#define PICTURE_REPORTS 100
/* A prior with this share of what was played keeps the response small at the frequencies that were
 * not, such as those beyond a sweep's end. Least squares alone fills them with noise. */
#define RIDGE 1e-6
/* A response that leaves more than these of the recording unexplained is none, or a poor one. */
#define NO_FIT_DB 0.5
#define POOR_FIT_DB 10.0
/* The standard errors, beside the response itself, from which it is too uncertain to trust. */
#define UNCERTAIN_DB (-10.0)

typedef struct {
  const Options *options;
  const Pair *pair;
  Window window;
  GstStructure *report;
  Scene scene;
} Response;

/* The element saw streams that were shifted to meet; reports give the lags of the files. */
static void take_report(GstStructure *report, gpointer user_data) {
  Response *job = user_data;
  const gint64 shift = job->window.first - job->window.origin;
  if (shift) {
    const gint delay = (gint)gst_sysident_get_number(report, "delay", 0);
    gst_structure_set(report, "delay", G_TYPE_INT, delay + (gint)shift, NULL);
    result_drop_state(report);
  }
  result_keep_last(report, &job->report);
  if (job->options->plot)
    scene_take(&job->scene, report);
}

static void fit(Response *job) {
  const Pair *pair = job->pair;
  const guint inputs = pair->played.channels, outputs = pair->recorded.channels;
  GstElement *element = element_new("rlsident");
  const guint64 frames = MIN(pair->played.frames, pair->recorded.frames);
  g_object_set(element, "lambda", 1.0, "report-every",
               job->options->plot ? (guint)(frames / PICTURE_REPORTS) : G_MAXUINT, NULL);
  if (!settings_find(job->options, "model-location"))
    g_object_set(element, "taps", job->window.taps, NULL);
  if (job->window.energy > 0)
    g_object_set(element, "initial-covariance", 1 / (RIDGE * job->window.energy), NULL);
  settings_apply(job->options, element);
  element_set_channels(element, "input-channels", 0, inputs);
  element_set_channels(element, "output-channels", inputs, outputs);

  g_autoptr(Runner) runner = runner_new(element, take_report, job);
  runner_add_input(runner, "sink", pair->rate, inputs + outputs, NULL);
  runner_start(runner);
  /* A file that was played had silence before it, without which a sweep would lose its start. */
  const gint64 history = pair->one_file ? 0 : job->window.taps - 1;
  pair_feed(pair, runner, MAX(0, -job->window.first) - history, job->window.first,
            job->window.taps);
}

/* For each recorded channel, the dB by which the response's own output explains it. */
static double *measure_fit(const Response *job, const Impulse *impulse) {
  sysident_excerpt played, recorded;
  pair_excerpts(job->pair, job->window.origin + impulse->delay, &played, &recorded);
  g_autofree double *made = g_new(double, recorded.frames *recorded.channels);
  sysident_convolver *convolver = impulse_convolver(impulse);
  sysident_convolver_process(convolver, played.values, played.frames, made);
  sysident_convolver_destroy(convolver);

  double *fits = g_new(double, recorded.channels);
  const gsize first = MIN(impulse->taps, recorded.frames / 2) * recorded.channels;
  for (guint i = 0; i < recorded.channels; i++) {
    const sysident_score score =
        sysident_compare(recorded.values + first + i, recorded.channels, made + first + i,
                         recorded.channels, recorded.frames - first / recorded.channels);
    fits[i] = 20 * log10(fmax(score.spread, G_MINFLOAT) / fmax(score.error_spread, G_MINFLOAT));
  }
  g_free((gpointer)played.values);
  g_free((gpointer)recorded.values);
  return fits;
}

static double uncertainty_db(const sysident_model *model) {
  double energy = 0, variance = 0;
  for (gsize i = 0; model->std_errors && i < (gsize)model->targets * model->regressors; i++) {
    energy += model->coefficients[i] * model->coefficients[i];
    variance += model->std_errors[i] * model->std_errors[i];
  }
  return 10 * log10(variance / energy);
}

static void judge(const Pair *pair, const sysident_model *model, const double *fits) {
  double best = -INFINITY;
  for (guint i = 0; i < model->targets; i++)
    best = fmax(best, fits[i]);
  if (best < NO_FIT_DB)
    fail("No response was found: what was played in \"%s\" explains nothing in \"%s\". They may be "
         "swapped, of different occasions, more than %d minutes apart, or on two clocks.",
         pair->played.name, pair->recorded.name, ALIGN_MINUTES);
  if (best < POOR_FIT_DB)
    warn("The response explains little of the recording. There may be noise or distortion, the "
         "path may have changed, or player and recorder may run on two clocks.");
  if (uncertainty_db(model) > UNCERTAIN_DB)
    warn("The taps are uncertain: their standard errors come to %.0f dB of the response. It holds "
         "only at the frequencies that were played; white noise covers them all.",
         uncertainty_db(model));
}

static void say_result(const Response *job, const Impulse *impulse, const double *fits) {
  const Pair *pair = job->pair;
  const double ms = MS_PER_SECOND / pair->rate;
  const guint peak = impulse_peak(impulse);
  result_say_model(job->report);
  say("\nThe response peaks at lag %u (%.2f ms). %u taps (%.1f ms) at %u Hz were fitted from lag "
      "%u.\n",
      peak, peak * ms, impulse->taps, impulse->taps * ms, pair->rate, impulse->delay);
  if (job->window.origin)
    say("The files did not start together. Lag 0 is %.5f s %s in the recording.\n",
        fabs((double)job->window.origin) / pair->rate,
        job->window.origin < 0 ? "earlier" : "later");
  for (guint i = 0; i < impulse->outputs; i++)
    say("Fit of ch%u: what the response leaves unexplained is %.1f dB below the recording.\n",
        impulse->inputs + i, fits[i]);
}

static void run(const Options *options) {
  settings_check(options, (const char *[]){"rlsident", NULL});
  settings_refuse(options, (const char *[]){"feedback", "state-channels", NULL},
                  "an impulse response has only taps");
  g_autoptr(Pair) pair = pair_new(options);
  Response job = {.options = options, .pair = pair};
  if (!settings_find(options, "model-location"))
    job.window = window_choose(pair, options);
  if (settings_find(options, "delay"))
    job.window.first = job.window.origin;
  fit(&job);

  g_autoptr(GstSysidentModel) model = result_model(job.report);
  g_autoptr(Impulse) impulse = impulse_from_model(model);
  g_autofree double *fits = measure_fit(&job, impulse);
  judge(pair, &model->model, fits);
  gst_sysident_set_array(job.report, "fit", fits, 1, &impulse->outputs);
  gst_structure_set(job.report, "origin", G_TYPE_DOUBLE, (double)job.window.origin / pair->rate,
                    NULL);
  if (options->save)
    impulse_save(impulse, options->save);
  if (options->table)
    impulse_save_spectrum(impulse, options->table);
  if (options->plot)
    scene_save(&job.scene, options->plot);
  say_result(&job, impulse, fits);
  result_print_json(options, job.report);
  scene_clear(&job.scene);
  gst_structure_free(job.report);
}

const Job job_response = {
    .name = "response",
    .purpose = "Measures the impulse response from what was played to what was recorded.",
    .operands = "PLAYED [RECORDED]",
    .least_files = 1,
    .most_files = 2,
    .options = (const char *const[]){"length", "taps", "save", "table", NULL},
    .save_operand = "RESPONSE.wav",
    .save_help = "The response from lag 0, as floats at true gain",
    .examples = "Either file may start first. In a single file, the first channel was played.\n"
                "--set takes the properties of rlsident.\n\n"
                "Examples:\n"
                "  sysident response sweep.wav recorded.flac --save path.wav --plot path.png\n"
                "  sysident response both.wav --taps 256 --table spectrum.csv",
    .run = run,
};
