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
#define MOST_FITS 5
#define MOST_GAIN 4.0
#define PPM 1e6
/* Above this many regressors rlsident takes its long engine, which has a prior of its own. */
#define MOST_WITH_RIDGE 1024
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
  Pair *pair;
  Window window;
  GstStructure *report;
  GstSysidentModel *model;
  Impulse *impulse;
  sysident_measurement replayed;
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

static void choose_window(Response *job) {
  if (!settings_find(job->options, "model-location"))
    job->window = window_choose(job->pair, job->options);
  if (settings_find(job->options, "delay"))
    job->window.first = job->window.origin;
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
  if (job->window.energy > 0 && job->window.taps * inputs <= MOST_WITH_RIDGE)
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

/* Plays an excerpt through the fitted response. */
static void replay(Response *job) {
  sysident_measurement *replayed = &job->replayed;
  job->model = result_model(job->report);
  job->impulse = impulse_from_model(job->model);
  pair_excerpts(job->pair, job->window.origin + job->impulse->delay, &replayed->played,
                &replayed->recorded);
  const sysident_excerpt recorded = replayed->recorded;
  double *made = g_new(double, recorded.frames *recorded.channels);
  sysident_convolver *convolver = impulse_convolver(job->impulse);
  sysident_convolver_process(convolver, replayed->played.values, recorded.frames, made);
  sysident_convolver_destroy(convolver);
  replayed->predicted = (sysident_excerpt){made, recorded.frames, recorded.channels};
  replayed->taps = job->impulse->taps;
  replayed->unsettled = MIN(replayed->taps, recorded.frames / 2);
  replayed->fitted_frames = (guint64)gst_sysident_get_number(job->report, "updates", 0);
}

static sysident_excerpt settled_part(const Response *job, sysident_excerpt whole) {
  const gsize first = job->replayed.unsettled;
  return (sysident_excerpt){whole.values + first * whole.channels, whole.frames - first,
                            whole.channels};
}

static void clear_fit(Response *job) {
  g_free((gpointer)job->replayed.played.values);
  g_free((gpointer)job->replayed.predicted.values);
  g_free((gpointer)job->replayed.recorded.values);
  impulse_free(job->impulse);
  gst_sysident_model_free(job->model);
  g_clear_pointer(&job->report, gst_structure_free);
  scene_clear(&job->scene);
}

/* The response takes up a part of any drift, so after the first correction the secant tells how
 * much more is needed than shows. */
static void fit_on_one_clock(Response *job) {
  double shown_before = 0, step = 0;
  for (guint fits = 1;; fits++) {
    fit(job);
    replay(job);
    const double shown = job->pair->one_file
                             ? 0
                             : sysident_residual_drift(settled_part(job, job->replayed.predicted),
                                                       settled_part(job, job->replayed.recorded));
    if (shown == 0 || fits == MOST_FITS)
      return;
    step = shown * (fits > 1 ? CLAMP(step / (shown_before - shown), 1 / MOST_GAIN, MOST_GAIN) : 1);
    shown_before = shown;
    job->pair->drift += step;
    clear_fit(job);
  }
}

/* For each recorded channel, the dB by which the response's own output explains it. */
static double *measure_fit(const Response *job) {
  const sysident_excerpt recorded = settled_part(job, job->replayed.recorded);
  const sysident_excerpt made = settled_part(job, job->replayed.predicted);
  double *fits = g_new(double, recorded.channels);
  for (guint i = 0; i < recorded.channels; i++) {
    const sysident_score score =
        sysident_compare(recorded.values + i, recorded.channels, made.values + i, recorded.channels,
                         recorded.frames);
    fits[i] = 20 * log10(fmax(score.spread, G_MINFLOAT) / fmax(score.error_spread, G_MINFLOAT));
  }
  return fits;
}

/* [output][input], in seconds; 0 where there is none. */
static double *measure_reverberation(const Response *job) {
  const Impulse *impulse = job->impulse;
  const sysident_model *model = &job->model->model;
  double *times = g_new(double, (gsize)impulse->outputs * impulse->inputs);
  g_autofree double *curve = g_new(double, impulse->taps);
  for (gsize path = 0; path < (gsize)impulse->outputs * impulse->inputs; path++)
    times[path] = sysident_decay(model->coefficients + path / impulse->inputs * model->regressors +
                                     path % impulse->inputs * impulse->taps,
                                 impulse->taps, curve) /
                  impulse->rate;
  return times;
}

static void save_table_and_picture(Response *job) {
  const Options *options = job->options;
  const guint shape[] = {job->impulse->outputs, impulse_bins(job->impulse)};
  g_autofree double *coherence = g_new(double, (gsize)shape[0] * shape[1]);
  g_autofree double *errors = g_new(double, (gsize)shape[0] * shape[1] * job->impulse->inputs);
  const sysident_assessment assessment = {shape[1], coherence, errors};
  sysident_error error;
  check_status(sysident_assess(&job->replayed, &assessment, &error), &error);
  if (options->table)
    impulse_save_spectrum(job->impulse, &assessment, options->table);
  if (options->plot) {
    gst_sysident_set_array(job->scene.report, "coherence", coherence, 2, shape);
    scene_save(&job->scene, options->plot);
  }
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
         "swapped, of different occasions, or more than %d minutes apart.",
         pair->played.name, pair->recorded.name, ALIGN_MINUTES);
  if (best < POOR_FIT_DB)
    warn("The response explains little of the recording. There may be noise or distortion, the "
         "path may have changed, or a clock may have wandered.");
  if (uncertainty_db(model) > UNCERTAIN_DB)
    warn("The taps are uncertain: their standard errors come to %.0f dB of the response. It holds "
         "only at the frequencies that were played; white noise covers them all.",
         uncertainty_db(model));
}

static void say_result(const Response *job, const double *fits, const double *reverberation) {
  const Impulse *impulse = job->impulse;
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
  if (pair->drift != 0)
    say("The recorder's clock runs %.2f ppm %s than the player's, which has been allowed for.\n",
        PPM * fabs(pair->drift), pair->drift > 0 ? "faster" : "slower");
  for (guint path = 0; path < impulse->outputs * impulse->inputs; path++)
    if (reverberation[path] > 0)
      say("Reverberation time from ch%u to ch%u: %.2f s.\n", path % impulse->inputs,
          impulse->inputs + path / impulse->inputs, reverberation[path]);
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
  const double rough_drift = pair->drift;
  choose_window(&job);
  fit_on_one_clock(&job);
  /* What was left of the drift hid the response's tail. */
  if (pair->drift != rough_drift && !window_length_is_given(options)) {
    clear_fit(&job);
    choose_window(&job);
    fit_on_one_clock(&job);
  }

  const guint paths[] = {job.impulse->outputs, job.impulse->inputs};
  g_autofree double *fits = measure_fit(&job);
  g_autofree double *reverberation = measure_reverberation(&job);
  judge(pair, &job.model->model, fits);
  gst_sysident_set_array(job.report, "fit", fits, 1, paths);
  gst_sysident_set_array(job.report, "reverberation-time", reverberation, 2, paths);
  gst_structure_set(job.report, "origin", G_TYPE_DOUBLE, (double)job.window.origin / pair->rate,
                    "drift", G_TYPE_DOUBLE, PPM * pair->drift, NULL);
  if (options->save)
    impulse_save(job.impulse, options->save);
  if (options->table || options->plot)
    save_table_and_picture(&job);
  say_result(&job, fits, reverberation);
  result_print_json(options, job.report);
  clear_fit(&job);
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
