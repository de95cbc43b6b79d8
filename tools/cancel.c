/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sysident cancel. The canceller hears three stretches in one stream, and only the last is kept:
 *
 *   training   the first seconds of echo, so that the path is known from the first sample
 *   lead-in    the reference from just before the microphone's start, with learning held
 *   the whole recording */
#include "align.h"
#include "audioout.h"
#include "canceller.h"
#include "console.h"
#include "elements.h"
#include "figure.h"
#include "fractional.h"
#include "gstsysidentvalues.h"
#include "jobs.h"
#include "result.h"
#include "runner.h"

#include <math.h>
#include <string.h>

#define TRAINING_SECONDS 15
#define HELD_LATENCIES 2     /* until the filter bank has forgotten the lead-in */
#define SETTLING_SECONDS 3   /* before which the drift is not yet known */
#define MIRRORED_LATENCIES 8 /* longer than that, and within a chunk */
#define PER_MILLION 1e-6
/* A fraction of a frame of delay is taken away in steps so small that the canceller follows them.
 */
#define FRACTION_STEP 0.004
/* The echo is put this far into the range of delays, so that it has room to drift either way. */
#define DELAY_SHARE 0.4
/* Sound crosses a room in less. */
#define CROSSTALK_SECONDS 0.04
/* Mains of 50 and of 60 Hz both repeat ten times a second, with next to no change. */
#define HUM_PERIODS_PER_SECOND 10
#define HUM_PERIODS 20
#define HUM_CHANGE 0.03
/* Below this, nothing was removed that a listener would notice. */
#define LEAST_ERLE_DB 0.5

typedef struct {
  const Options *options;
  AudioFile microphone, reference;
  Offset offset;
  gboolean one_take;
  gint64 shift;    /* frames by which the reference is delayed */
  double fraction; /* of a frame, by which it is delayed as well */
  Canceller *canceller;
  AudioWriter *writer;
  double *heard, *played, *clean; /* a chunk of each */
  guint64 pushed, pulled;
  guint64 kept_from;           /* the stream's frame at which the recording starts */
  double drift, drift_reports; /* the mean in ppm, and of how many */
  guint64 drift_until;         /* later reports may or may not have come when it is used */
  double heard_energy, clean_energy;
  GstStructure *report;
  Scene scene;
} Cancel;

/* Makes a report speak of the two files, and not of the stream. */
static void take_report(GstStructure *report, gpointer user_data) {
  Cancel *job = user_data;
  const guint rate = job->microphone.rate;
  const guint64 end = (guint64)gst_sysident_get_number(report, "offset", 0);
  if (end > (guint64)SETTLING_SECONDS * rate && end <= job->drift_until) {
    job->drift_reports++;
    job->drift += (gst_sysident_get_number(report, "drift", 0) - job->drift) / job->drift_reports;
  }
  if (end <= job->kept_from)
    return;
  const guint64 before =
      job->report ? (guint64)gst_sysident_get_number(job->report, "offset", 0) : 0;
  const guint64 offset = end - job->kept_from;
  const GstClockTime time = gst_util_uint64_scale_round(before, GST_SECOND, rate);
  const double delay = gst_sysident_get_number(report, "delay", 0);
  gst_structure_set(
      report, "offset", G_TYPE_UINT64, offset, "timestamp", G_TYPE_UINT64, time, "stream-time",
      G_TYPE_UINT64, time, "running-time", G_TYPE_UINT64, time, "duration", G_TYPE_UINT64,
      gst_util_uint64_scale_round(offset - before, GST_SECOND, rate), "delay", G_TYPE_DOUBLE,
      delay == 0 ? MS_PER_SECOND * job->offset.lag
                 : delay + MS_PER_SECOND * (double)job->shift / rate,
      NULL);
  result_keep_last(report, &job->report);
  if (job->options->plot)
    scene_take(&job->scene, report);
}

static double energy(const double *values, gsize count) {
  double sum = 0;
  for (gsize i = 0; i < count; i++)
    sum += isfinite(values[i]) ? values[i] * values[i] : 0;
  return sum;
}

/* Takes the output up to the stream's frame `end`. */
static void collect(Cancel *job, guint64 end) {
  const guint channels = job->microphone.channels;
  while (job->pulled < end) {
    const gsize frames =
        canceller_pull(job->canceller, job->clean, MIN(end - job->pulled, CHUNK_FRAMES));
    if (frames == 0)
      fail("The canceller stopped before the end of \"%s\".", job->microphone.name);
    const gsize dropped = MIN(frames, job->kept_from - MIN(job->pulled, job->kept_from));
    job->clean_energy += energy(job->clean + dropped * channels, (frames - dropped) * channels);
    audio_write(job->writer, job->clean + dropped * channels, frames - dropped);
    job->pulled += frames;
  }
}

/* Feeds up to `count` frames from the microphone's frame `start` on. */
static void feed(Cancel *job, gint64 start, guint64 count) {
  const guint rate = job->microphone.rate;
  g_autoptr(AudioReader) microphone = audio_open(&job->microphone, (AudioView){rate, start, FALSE});
  g_autoptr(FractionalReader) reference =
      fractional_open(&job->reference, rate, start - job->shift);
  for (gsize frames; (frames = audio_read(microphone, job->heard, MIN(count, CHUNK_FRAMES))) > 0;
       count -= frames) {
    fractional_read(reference, job->played, frames, job->fraction);
    canceller_push(job->canceller, job->heard, job->played, frames);
    if (job->pushed >= job->kept_from) {
      job->heard_energy += energy(job->heard, frames * job->microphone.channels);
      job->fraction -= CLAMP(job->fraction, -FRACTION_STEP, FRACTION_STEP);
      show_progress("Cancelling", job->pushed - job->kept_from, job->microphone.frames);
    }
    job->pushed += frames;
    collect(job, canceller_ready(job->canceller, job->pushed));
  }
}

/* With two clocks, the path at the end of training is later than at its start. The reference is
 * moved by as much, so that the path seems to go on when learning is `resumed`. */
static void train(Cancel *job, gint64 start, gint64 resumed) {
  const gint64 rate = job->microphone.rate;
  const gint64 played =
      (gint64)gst_util_uint64_scale(job->reference.frames, rate, job->reference.rate);
  const gint64 known = MIN((gint64)job->microphone.frames, played + job->shift) - start;
  const gint64 count = known > 0 ? MIN(known, TRAINING_SECONDS * rate) : TRAINING_SECONDS * rate;
  job->drift_until =
      canceller_ready(job->canceller, count - MIN(count, canceller_latency(job->canceller)));
  feed(job, start, count);
  collect(job, canceller_ready(job->canceller, job->pushed));

  const double slip = job->drift * PER_MILLION * (double)(start + (gint64)job->pushed - resumed);
  job->shift -= llround(slip);
  job->fraction = round(slip) - slip;
}

/* The reference before the start, beside the mirror image of the microphone after it. Against
 * silence the canceller would hold back its estimate, and the first samples would keep their echo.
 */
static void lead_in(Cancel *job) {
  const gint64 lead = canceller_max_delay(job->canceller) + canceller_tail(job->canceller);
  const gsize count = MIRRORED_LATENCIES * canceller_latency(job->canceller);
  feed(job, -lead - (gint64)count, lead);

  const guint rate = job->microphone.rate, channels = job->microphone.channels;
  gsize frames = count;
  g_autofree double *heard = audio_excerpt(&job->microphone, (AudioView){.rate = rate}, &frames);
  g_autoptr(FractionalReader) reference =
      fractional_open(&job->reference, rate, -(gint64)count - job->shift);
  fractional_read(reference, job->played, count, job->fraction);
  for (gsize t = 0; t < count; t++)
    memcpy(job->heard + t * channels, heard + (count - 1 - t) * channels, channels * sizeof *heard);
  canceller_push(job->canceller, job->heard, job->played, count);
  job->pushed += count;
}

/* Nothing is learnt from the lead-in, whose microphone is made up, nor from the silence after it.
 */
static void cancel_whole(Cancel *job) {
  const gint64 onset = llround((job->offset.onset + job->offset.lag) * job->microphone.rate);
  const gint64 held = MAX(onset, HELD_LATENCIES * canceller_latency(job->canceller));
  train(job, onset, held);
  canceller_hold(job->canceller);
  lead_in(job);
  job->kept_from = job->pushed;
  feed(job, 0, held);
  canceller_release(job->canceller);
  feed(job, held, G_MAXUINT64);
}

/* Files that start together are left so. If the reference is a second microphone, it hears the
 * talker a little later, and only that order tells them from an echo. */
static gboolean is_one_take(const Cancel *job) {
  return job->offset.found && fabs(job->offset.lag) < CROSSTALK_SECONDS &&
         job->offset.lag * job->microphone.rate <= (double)canceller_max_delay(job->canceller);
}

static void run_canceller(Cancel *job) {
  const guint rate = job->microphone.rate, channels = job->microphone.channels;
  g_autoptr(Canceller) canceller =
      canceller_new(job->options, rate, channels, job->reference.channels, take_report, job);
  g_autofree double *heard = g_new(double, (gsize)CHUNK_FRAMES *channels);
  g_autofree double *clean = g_new(double, (gsize)CHUNK_FRAMES *channels);
  g_autofree double *played = g_new(double, (gsize)CHUNK_FRAMES * job->reference.channels);
  job->canceller = canceller;
  job->heard = heard;
  job->clean = clean;
  job->played = played;
  job->kept_from = G_MAXUINT64;

  const double room = job->offset.found ? DELAY_SHARE * (double)canceller_max_delay(canceller) : 0;
  job->one_take = is_one_take(job);
  job->shift = job->one_take ? 0 : llround(job->offset.lag * rate - room);
  cancel_whole(job);
  canceller_end(canceller);
  collect(job, job->pushed);
  /* The last report comes with the end of the stream. */
  canceller_pull(canceller, clean, 1);
}

/* Hum fits at any offset, so the one that is found would be that of the files' ends. */
static gboolean is_hum(const AudioFile *file) {
  const gsize period = file->rate / HUM_PERIODS_PER_SECOND;
  gsize frames = HUM_PERIODS * period;
  g_autofree double *values =
      audio_excerpt(file, (AudioView){.rate = file->rate, .rough = TRUE}, &frames);
  if (frames < HUM_PERIODS * period)
    return FALSE;
  double change = 0;
  for (gsize t = period; t < frames; t++)
    change += pow(values[t] - values[t - period], 2);
  return change < HUM_CHANGE * energy(values, frames);
}

static Offset choose_offset(const Cancel *job) {
  const Offset found = align(&job->reference, &job->microphone);
  /* A stored model has the delay of streams that nobody shifted. */
  if (!settings_find(job->options, "sink::offset") &&
      !settings_find(job->options, "model-location"))
    return is_hum(&job->reference) ? (Offset){0} : found;
  const double lag = -(double)settings_number(job->options, "sink::offset", 0) / GST_SECOND;
  return (Offset){.lag = lag, .onset = fmax(0, -lag)};
}

static void judge(const Cancel *job, double erle) {
  const char *microphone = job->microphone.name, *reference = job->reference.name;
  const gboolean cancelling =
      g_strcmp0(gst_structure_get_string(job->report, "state"), "cancelling") == 0;
  if (!job->offset.found && !cancelling && !(erle >= LEAST_ERLE_DB))
    fail("No echo of \"%s\" was found in \"%s\". It may hold none, or the two may start more than "
         "%d minutes apart, or be of different occasions.",
         reference, microphone, ALIGN_MINUTES);
  if (erle < LEAST_ERLE_DB)
    warn("Little was removed. The echo may be far weaker than the other sounds, or the device may "
         "distort or gate it; --suppression 1 takes more.");
  if (job->offset.found && !(job->one_take && erle >= LEAST_ERLE_DB))
    warn_if_swapped(job->offset.lag, "the microphone");
}

static void say_result(const Cancel *job, double erle) {
  const double delay = gst_sysident_get_number(job->report, "delay", 0);
  say("Cleaned %.1f s into \"%s\".\n",
      (double)(job->pushed - job->kept_from) / job->microphone.rate, job->options->save->name);
  say("ERLE over the whole run: %.1f dB. Whatever is not echo, such as a talker, lowers it.\n",
      erle);
  say("The sound comes %.1f ms %s in the microphone than in the reference. Clock drift: %.1f "
      "ppm.\n",
      fabs(delay), delay < 0 ? "earlier" : "later",
      gst_sysident_get_number(job->report, "drift", 0));
}

static void run(const Options *options) {
  settings_check(options, (const char *[]){"rlsecho", NULL});
  Cancel job = {.options = options,
                .microphone = audio_probe(options->files[0]),
                .reference = audio_probe(options->files[1])};
  if (job.reference.channels > SYSIDENT_ECHO_MAX_REFERENCES)
    fail("The reference \"%s\" has %u channels, and the limit is %d. The microphone comes first; "
         "if it does, mix the reference down.",
         job.reference.name, job.reference.channels, SYSIDENT_ECHO_MAX_REFERENCES);
  job.writer = audio_create(options->save, &job.microphone);
  job.offset = choose_offset(&job);
  run_canceller(&job);
  audio_finish(job.writer);

  const double erle = 10 * log10(job.heard_energy / fmax(job.clean_energy, G_MINFLOAT));
  judge(&job, erle);
  gst_structure_set(job.report, "erle-total", G_TYPE_DOUBLE, erle, NULL);
  if (options->plot && job.scene.report)
    gst_structure_set(job.scene.report, "erle-total", G_TYPE_DOUBLE, erle, NULL);
  if (options->plot)
    scene_save(&job.scene, options->plot);
  say_result(&job, erle);
  result_print_json(options, job.report);
  scene_clear(&job.scene);
  gst_structure_free(job.report);
}

const Job job_cancel = {
    .name = "cancel",
    .purpose = "Removes the echo of what was played from what a microphone recorded.",
    .operands = "MICROPHONE REFERENCE --save CLEAN.wav",
    .least_files = 2,
    .most_files = 2,
    .options = (const char *const[]){"suppression", "save", NULL},
    .required = (const char *const[]){"save", NULL},
    .save_operand = "CLEAN.wav",
    .save_help = "The microphone without the echo, as WAV or FLAC",
    .examples = "Either file may start first. --set takes the properties of rlsecho.\n\n"
                "Examples:\n"
                "  sysident cancel microphone.flac played.mp3 --save clean.wav\n"
                "  sysident cancel call.wav far.wav --suppression 1 --save clean.wav\n"
                "  sysident cancel hall.wav music.wav --set tail=1000 --save clean.wav",
    .run = run,
};
