/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "measurement.h"

#include "elements.h"
#include "gstsysidentvalues.h"
#include "result.h"

#include <math.h>

#define PICTURE_REPORTS 100
#define MOST_EXACT_WITH_SETTINGS 1024
#define MOST_FITS 12
/* More taps were of use if they brought the noise down to this share. */
#define WORTH_WIDENING 0.99
#define MOST_GAIN 4.0 /* of a step of the drift, over what shows */
/* A prior with this share of what was played keeps the response small at the frequencies that were
 * not, such as those beyond a sweep's end. Least squares alone fills them with noise. */
#define RIDGE 1e-6

/* The element saw streams that were shifted to meet; reports give the lags of the files. */
static void take_report(GstStructure *report, gpointer user_data) {
  Measurement *job = user_data;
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

static void choose_window(Measurement *job) {
  if (!settings_find(job->options, "model-location"))
    job->window = window_choose(job->pair, job->options);
  if (settings_find(job->options, "delay"))
    job->window.first = job->window.origin;
}

GstElement *measurement_element(const Options *options, guint64 frames, guint taps, guint inputs,
                                double ridge) {
  GstElement *element = element_new("rlsident");
  g_object_set(element, "lambda", 1.0, "report-every",
               options->plot ? (guint)(frames / PICTURE_REPORTS) : G_MAXUINT, NULL);
  if (!settings_find(options, "model-location"))
    g_object_set(element, "taps", taps, NULL);
  /* The long engine refuses many settings, so with any it is chosen no sooner than by the element.
   */
  const guint most_exact = options->set ? MOST_EXACT_WITH_SETTINGS : WINDOW_MOST_EXACT;
  if (taps * inputs > most_exact && inputs <= SYSIDENT_MAX_LONG_INPUTS)
    gst_util_set_object_arg(G_OBJECT(element), "engine", "long");
  else if (ridge > 0 && g_strcmp0(settings_find(options, "engine"), "long") != 0)
    g_object_set(element, "initial-covariance", 1 / ridge, NULL);
  settings_apply(options, element);
  return element;
}

/* A file that was played had silence before it, without which a sweep would lose its start. */
guint measurement_silence(const Measurement *job) {
  return job->pair->one_file ? 0 : job->window.taps - 1;
}

static void fit(Measurement *job) {
  const Pair *pair = job->pair;
  const guint inputs = pair->played.channels, outputs = pair->recorded.channels;
  GstElement *element =
      measurement_element(job->options, MIN(pair->played.frames, pair->recorded.frames),
                          job->window.taps, inputs, RIDGE * job->window.energy);
  element_set_channels(element, "input-channels", 0, inputs);
  element_set_channels(element, "output-channels", inputs, outputs);

  g_autoptr(Runner) runner = runner_new(element, take_report, job);
  runner_add_input(runner, "sink", pair->rate, inputs + outputs, NULL);
  runner_start(runner);
  pair_feed(pair, runner, MAX(0, -job->window.first) - measurement_silence(job), job->window.first,
            job->window.taps);
}

/* Plays an excerpt through the fitted response. */
static void replay(Measurement *job) {
  sysident_measurement *replayed = &job->replayed;
  job->model = result_model(job->report);
  job->impulse = impulse_from_model(job->model);
  job->all_replayed = pair_excerpts(job->pair, job->window.origin + job->impulse->delay, G_MAXSIZE,
                                    &replayed->played, &replayed->recorded);
  const sysident_excerpt recorded = replayed->recorded;
  double *made = g_new(double, recorded.frames *recorded.channels);
  sysident_convolver *convolver = impulse_convolver(job->impulse);
  sysident_convolver_process(convolver, replayed->played.values, recorded.frames, made);
  sysident_convolver_destroy(convolver);
  replayed->predicted = (sysident_excerpt){made, recorded.frames, recorded.channels};
  replayed->taps = job->impulse->taps;
  const gsize paths = (gsize)job->impulse->outputs * job->impulse->inputs;
  double *response = g_new(double, paths * replayed->taps);
  for (gsize i = 0; i < paths * replayed->taps; i++)
    response[i] = job->impulse->values[i % replayed->taps * paths + i / replayed->taps];
  replayed->response = response;
  replayed->unsettled = MIN(replayed->taps, recorded.frames / 2);
  replayed->fitted_frames = (guint64)gst_sysident_get_number(job->report, "updates", 0);
}

sysident_excerpt measurement_settled(const Measurement *job, sysident_excerpt whole) {
  const gsize first = job->replayed.unsettled;
  return (sysident_excerpt){whole.values + first * whole.channels, whole.frames - first,
                            whole.channels};
}

static void assess(Measurement *job, gboolean denoises) {
  const gsize bins = impulse_bins(job->impulse), outputs = job->impulse->outputs;
  const gsize paths = outputs * job->impulse->inputs, values = paths * bins;
  job->assessment =
      (sysident_assessment){bins,
                            .coherence = g_new(double, outputs *bins),
                            .errors = g_new(double, values),
                            .losses = g_new(double, values),
                            .disturbed = g_new(double, outputs),
                            .offsets = g_new(double, outputs),
                            .denoised = g_new(double, denoises ? paths * job->impulse->taps : 0),
                            .lengths = g_new(sysident_length, denoises ? paths : 0)};
  sysident_error error;
  check_status(sysident_assess(&job->replayed, &job->assessment, &error), &error);
}

static void clear_replay(Measurement *job) {
  g_free((gpointer)job->replayed.played.values);
  g_free((gpointer)job->replayed.predicted.values);
  g_free((gpointer)job->replayed.recorded.values);
  g_free((gpointer)job->replayed.response);
  impulse_free(job->impulse);
  gst_sysident_model_free(job->model);
  g_free(job->assessment.coherence);
  g_free(job->assessment.errors);
  g_free(job->assessment.losses);
  g_free(job->assessment.disturbed);
  g_free(job->assessment.offsets);
  g_free(job->assessment.denoised);
  g_free(job->assessment.lengths);
}

void measurement_clear(Measurement *job) {
  clear_replay(job);
  g_clear_pointer(&job->report, gst_structure_free);
  scene_clear(&job->scene);
}

static gboolean correct_offsets(Measurement *job) {
  gboolean corrected = FALSE;
  for (guint i = 0; i < job->impulse->outputs && !job->model->layout.intercept; i++) {
    job->pair->offsets[i] += job->assessment.offsets[i];
    corrected |= job->assessment.offsets[i] != 0;
  }
  return corrected;
}

typedef struct {
  double shown, step;
} DriftStep;

/* The response takes up a part of any drift, so after the first correction the secant tells how
 * much more is needed than shows. */
static gboolean correct_drift(Measurement *job, DriftStep *last) {
  if (job->pair->one_file)
    return FALSE;
  const double shown = sysident_residual_drift(measurement_settled(job, job->replayed.predicted),
                                               measurement_settled(job, job->replayed.recorded));
  const double gain = last->step != 0 ? last->step / (last->shown - shown) : 1;
  *last = (DriftStep){shown, shown != 0 ? shown * CLAMP(gain, 1 / MOST_GAIN, MOST_GAIN) : 0};
  job->pair->drift += last->step;
  return shown != 0;
}

/* Of the longest path, or all the taps if no path stands above its noise. */
static sysident_length find_length(const Measurement *job) {
  sysident_length longest = {0};
  for (gsize path = 0; path < (gsize)job->impulse->outputs * job->impulse->inputs; path++) {
    longest.taps = MAX(longest.taps, job->assessment.lengths[path].taps);
    longest.cut_off |= job->assessment.lengths[path].cut_off;
  }
  longest.taps = longest.taps ? longest.taps : job->impulse->taps;
  return longest;
}

static double *first_taps(const Impulse *impulse, const double *values, guint taps) {
  const gsize paths = (gsize)impulse->outputs * impulse->inputs;
  double *kept = g_new(double, paths *taps);
  for (gsize i = 0; i < paths * taps; i++)
    kept[i] = values[i / taps * impulse->taps + i % taps];
  return kept;
}

/* Puts the denoised taps in the report, up to their end. */
static void denoise(Measurement *job, guint taps) {
  sysident_model model = job->model->model;
  g_autofree double *coefficients = first_taps(job->impulse, job->assessment.denoised, taps);
  g_autofree double *errors = first_taps(job->impulse, model.std_errors, taps);
  model.coefficients = coefficients;
  model.std_errors = errors;
  model.regressors = taps * job->impulse->inputs;
  job->model->layout.taps = taps;
  gst_sysident_report_set_layout(job->report, &job->model->layout, NULL);
  gst_sysident_report_set_model(job->report, &model, FALSE);
  result_drop_state(job->report);
  if (job->options->plot)
    scene_take(&job->scene, job->report);
  clear_replay(job);
  replay(job);
  assess(job, FALSE);
}

typedef struct {
  Window before; /* the last widening, */
  double noise;  /* and what was left then */
  gboolean was_cut_off, widened, done;
} LengthSearch;

static gboolean widen(Measurement *job, LengthSearch *search, guint taps, double noise) {
  const Window before = job->window;
  if (!window_lengthen(&job->window, job->pair, taps))
    return FALSE;
  *search = (LengthSearch){before, noise, find_length(job).cut_off, .widened = TRUE};
  return TRUE;
}

/* Noise can hide a room from the rough estimate. So if the fit leaves a doubt, a whole room is
 * fitted, and then what of it has turned out to be there. Returns whether to fit again. */
static gboolean correct_length(Measurement *job, LengthSearch *search) {
  const sysident_length length = find_length(job);
  const guint room = (guint)(WINDOW_ROOM_SECONDS * job->pair->rate);
  double noise = 0, disturbed = 0;
  for (guint i = 0; i < job->impulse->outputs; i++) {
    noise += job->model->model.noise[i];
    disturbed += job->assessment.disturbed[i];
  }
  const gboolean gained = !search->widened || noise < WORTH_WIDENING * search->noise;
  if (search->done)
    return FALSE;
  if (!gained && !search->was_cut_off) {
    job->window = search->before;
    return search->done = TRUE;
  }
  if (gained && (length.cut_off || disturbed > 0) &&
      widen(job, search, length.cut_off ? MAX(room, 2 * job->window.taps) : room, noise))
    return TRUE;
  return search->done = (search->widened || disturbed > 0) && job->all_replayed &&
                        window_shorten(&job->window, length.taps);
}

Measurement measurement_take(const Options *options, Pair *pair) {
  Measurement job = {.options = options, .pair = pair};
  const gboolean finds_length = !window_length_is_given(options) && pair->offset.found;
  DriftStep drift = {0};
  LengthSearch search = {0};
  choose_window(&job);
  for (guint fits = 1;; fits++, measurement_clear(&job)) {
    fit(&job);
    replay(&job);
    assess(&job, finds_length);
    if (fits == MOST_FITS)
      break;
    const gboolean shifted = correct_offsets(&job), drifted = correct_drift(&job, &drift);
    if (!(finds_length && correct_length(&job, &search)) && !shifted && !drifted)
      break;
  }
  /* Only the long engine has a coherence, and nothing but taps. The start of a sweep would not show
   * the noise at its later frequencies. */
  if (finds_length && job.model->model.coherence && job.all_replayed)
    denoise(&job, (guint)find_length(&job).taps);
  return job;
}
