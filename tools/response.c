/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident response: measures a response, and judges, prints and saves it. */
#include "console.h"
#include "elements.h"
#include "gstsysidentvalues.h"
#include "jobs.h"
#include "measurement.h"
#include "radio.h"
#include "result.h"

#include <math.h>

#define PPM 1e6
/* A response that leaves more than this of the recording unexplained is none. */
#define NO_FIT_DB 0.5
/* The standard errors, beside the response itself, from which it is too uncertain to trust. */
#define UNCERTAIN_DB (-10.0)
/* A sweep from 20 Hz to 20 kHz covers these, whatever its fades. Nobody misses what lies beyond. */
#define LOWEST_HEARD_HZ 25.0
#define HIGHEST_HEARD_HZ 19000.0
#define HIGHEST_AUDIO_RATE 192000
/* Noisy stretches are passed over if they are no more than this share of the recording. */
#define MOST_DISTURBED 0.25
/* A band whose variance they raise by this factor is worth measuring again. */
#define SPOILT 10.0

/* For each recorded channel, the dB by which the response's own output explains it. */
static double *measure_fit(const Measurement *job) {
  const sysident_excerpt recorded = measurement_settled(job, job->replayed.recorded);
  const sysident_excerpt made = measurement_settled(job, job->replayed.predicted);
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
static double *measure_reverberation(const Measurement *job) {
  const Impulse *impulse = job->impulse;
  double *times = g_new(double, (gsize)impulse->outputs * impulse->inputs);
  g_autofree double *curve = g_new(double, impulse->taps);
  for (gsize path = 0; path < (gsize)impulse->outputs * impulse->inputs; path++)
    times[path] =
        sysident_decay(job->replayed.response + path * impulse->taps, impulse->taps, curve) /
        impulse->rate;
  return times;
}

static double hertz_of(const Measurement *job, gsize bin) {
  return job->pair->rate * (double)bin / (2.0 * (double)(job->assessment.bins - 1));
}

/* The part of the taps' variance that can be heard, from the table's errors. Those take played
 * channels as unrelated, so they tell it only for one. */
static double audible_variance(const Measurement *job) {
  const gsize bins = job->assessment.bins;
  if (job->impulse->inputs > 1)
    return INFINITY;
  double sum = 0;
  for (gsize i = 0; i < bins * job->impulse->outputs; i++) {
    const double hertz = hertz_of(job, i % bins), error = job->assessment.errors[i];
    sum += hertz >= LOWEST_HEARD_HZ && hertz <= HIGHEST_HEARD_HZ ? error * error : 0;
  }
  return sum / (double)bins;
}

static double uncertainty_db(const Measurement *job) {
  const sysident_model *model = &job->model->model;
  double energy = 0, variance = 0;
  for (gsize i = 0; model->std_errors && i < (gsize)model->targets * model->regressors; i++) {
    energy += model->coefficients[i] * model->coefficients[i];
    variance += model->std_errors[i] * model->std_errors[i];
  }
  if (job->pair->rate >= 2 * HIGHEST_HEARD_HZ && job->pair->rate <= HIGHEST_AUDIO_RATE)
    variance = fmin(variance, audible_variance(job));
  return 10 * log10(variance / energy);
}

static void warn_of_spoilt_band(const Measurement *job) {
  const sysident_assessment *assessment = &job->assessment;
  const gsize bins = assessment->bins;
  gsize lowest = bins, highest = 0;
  for (gsize i = 0; i < bins * job->impulse->outputs * job->impulse->inputs; i++)
    if (assessment->losses[i] > SPOILT) {
      lowest = MIN(lowest, i % bins);
      highest = MAX(highest, i % bins);
    }
  if (lowest < bins)
    warn("The recording was disturbed while %.0f to %.0f Hz were playing, so the response is less "
         "certain there. Measure again, or play noise or several sweeps. If the loudspeaker "
         "distorts, play more softly.",
         hertz_of(job, lowest), hertz_of(job, highest));
}

/* The fit in dB that the engine's weights leave, if only a few stretches are noisy. */
static double undisturbed_fit(const Measurement *job, guint output) {
  const sysident_excerpt made = measurement_settled(job, job->replayed.predicted);
  const double disturbed = job->assessment.disturbed[output];
  const double level =
      sysident_compare(made.values + output, made.channels, &(double){0}, 0, made.frames).spread;
  return disturbed > 0 && disturbed <= MOST_DISTURBED
             ? 20 * log10(level / job->model->model.noise[output])
             : -INFINITY;
}

static void judge(const Measurement *job, const double *fits) {
  const Pair *pair = job->pair;
  const sysident_model *model = &job->model->model;
  double best = -INFINITY;
  for (guint i = 0; i < model->targets; i++)
    best = fmax(best, fmax(fits[i], undisturbed_fit(job, i)));
  window_warn_if_short(&job->window, pair, pow(10, -best / 10));
  if (best < NO_FIT_DB)
    fail("No response was found: what was played in \"%s\" explains nothing in \"%s\". They may be "
         "swapped, of different occasions, or more than %d minutes apart.",
         pair->played.name, pair->recorded.name, ALIGN_MINUTES);
  if (best < MEASUREMENT_POOR_FIT_DB)
    warn("The response explains little of the recording. There may be noise or distortion, the "
         "path may have changed, or a clock may have wandered.");
  else
    warn_of_spoilt_band(job);
  for (guint i = 0; i < model->targets && best >= MEASUREMENT_POOR_FIT_DB; i++)
    if (fmax(fits[i], undisturbed_fit(job, i)) < MEASUREMENT_POOR_FIT_DB)
      warn("The response explains little of ch%u, which may be silent or noisy.",
           job->impulse->inputs + i);
  if (uncertainty_db(job) > UNCERTAIN_DB)
    warn("The taps are uncertain: their standard errors come to %.0f dB of the response. It holds "
         "only at the frequencies that were played; white noise covers them all.",
         uncertainty_db(job));
}

static void say_result(const Measurement *job, const double *fits, const double *reverberation) {
  const Impulse *impulse = job->impulse;
  const Pair *pair = job->pair;
  const double ms = MS_PER_SECOND / pair->rate;
  const guint peak = impulse_peak(impulse);
  result_say_response(job->report, "The response", measurement_silence(job));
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
  for (guint i = 0; i < impulse->outputs; i++)
    if (undisturbed_fit(job, i) > fits[i] + MEASUREMENT_POOR_FIT_DB)
      say("Without the %.0f%% of ch%u that was disturbed, and counts for little, it is %.1f dB.\n",
          ceil(100 * job->assessment.disturbed[i]), impulse->inputs + i, undisturbed_fit(job, i));
}

static void run(const Options *options) {
  if (options->iq) {
    radio_run(options);
    return;
  }
  settings_check(options, (const char *[]){"rlsident", NULL});
  settings_refuse(options, (const char *[]){"feedback", "state-channels", NULL},
                  "an impulse response has only taps");
  g_autoptr(Pair) pair = pair_new(options);
  Measurement job = measurement_take(options, pair);

  const guint paths[] = {job.impulse->outputs, job.impulse->inputs};
  g_autofree double *fits = measure_fit(&job);
  g_autofree double *reverberation = measure_reverberation(&job);
  judge(&job, fits);
  gst_sysident_set_array(job.report, "fit", fits, 1, paths);
  gst_sysident_set_array(job.report, "reverberation-time", reverberation, 2, paths);
  gst_structure_set(job.report, "origin", G_TYPE_DOUBLE, (double)job.window.origin / pair->rate,
                    "drift", G_TYPE_DOUBLE, PPM * pair->drift, NULL);
  if (options->save)
    impulse_save(job.impulse, options->save);
  if (options->table)
    impulse_save_spectrum(job.impulse, &job.assessment, options->table);
  if (options->plot)
    scene_save(&job.scene, options->plot);
  say_result(&job, fits, reverberation);
  result_print_json(options, job.report);
  measurement_clear(&job);
}

const Job job_response = {
    .name = "response",
    .purpose = "Measures the impulse response from what was played to what was recorded.",
    .operands = "PLAYED [RECORDED]",
    .least_files = 1,
    .most_files = 2,
    .options = (const char *const[]){"length", "taps", "iq", "equaliser", "save", "table", NULL},
    .save_operand = "RESPONSE.wav",
    .save_help = "The response from lag 0, as floats at true gain; with --iq also .cf32 or .jsonl",
    .examples = "Either file may start first. In a single file, the first channel was played.\n"
                "--set takes the properties of rlsident.\n\n"
                "Examples:\n"
                "  sysident response sweep.wav recorded.flac --save path.wav --plot path.png\n"
                "  sysident response both.wav --taps 256 --table spectrum.csv\n"
                "  sysident response --iq 1e6 sent.cf32 received.cf32 --plot channel.png",
    .run = run,
};
