/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs hours of stream through each estimator element, as fast as it will go, and checks that the
 * end is as accurate as the beginning and takes no more memory.
 *
 *   soak [HOURS [ELEMENT]]        24 hours through every element by default */
#include "gstsysidentvalues.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define RATE 8000
#define BUFFER_FRAMES 1000
#define DEFAULT_HOURS 24.0

/* The run is cut into this many parts. The first is for converging and for filling caches; the
 * second is compared with the last. */
#define PARTS 10
#define MAX_LOSS_DB 0.5
#define MAX_GROWTH_KIB 512

/* AddressSanitizer holds freed memory back, and has its own check for leaks. */
#ifdef __SANITIZE_ADDRESS__
#define MEMORY_IS_COMPARABLE FALSE
#else
#define MEMORY_IS_COMPARABLE TRUE
#endif

typedef struct {
  const char *element;
  const char *plant;
  const char *rest;
  double least_db; /* the noise lies 30 dB down */
} Job;

static const Job jobs[] = {
    {"rlsident", "fir", "rlsident", 29},
    {"jmlsident", "jmls", "jmlsident taps=1 state-channels=<0,1>", 29},
    {"rlsecho", "fir",
     "deinterleave name=split  split.src_0 ! queue ! echo.reference"
     "  split.src_1 ! queue ! rlsecho name=echo",
     27},
};

typedef struct {
  double attenuation_db; /* summed over the reports */
  guint64 reports;
  long memory_kib; /* at its start */
} Part;

static long resident_kib(void) {
  g_autofree char *pages = NULL;
  if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
    g_error("/proc/self/statm cannot be read");
  return (long)g_ascii_strtoll(strchr(pages, ' '), NULL, 10) * sysconf(_SC_PAGESIZE) / 1024;
}

static double attenuation_db(const GstStructure *report) {
  guint targets = 0;
  g_autofree double *residual = gst_sysident_get_array(report, "residual-rms", 1, &targets);
  g_autofree double *output = gst_sysident_get_array(report, "output-rms", 1, &targets);
  /* The last target is the one with noise. */
  return residual && output ? 20 * log10(output[targets - 1] / residual[targets - 1])
                            : gst_sysident_get_number(report, "erle", NAN);
}

typedef struct {
  const Job *job;
  guint64 frames;
  Part parts[PARTS];
} Run;

/* Takes reports in the streaming thread, so that none wait on the bus. */
static GstBusSyncReply take_message(G_GNUC_UNUSED GstBus *bus, GstMessage *message, gpointer data) {
  Run *run = data;
  if (!gst_message_has_name(message, run->job->element))
    return GST_BUS_PASS;
  const GstStructure *report = gst_message_get_structure(message);
  guint64 offset = 0;
  gst_structure_get_uint64(report, "offset", &offset);
  Part *part = run->parts + MIN(offset * PARTS / run->frames, PARTS - 1);
  part->attenuation_db += attenuation_db(report);
  if (part->reports++ == 0)
    part->memory_kib = resident_kib();
  gst_message_unref(message);
  return GST_BUS_DROP;
}

static void play(Run *run, GError **error) {
  g_autofree char *line = g_strdup_printf(
      "identtestsrc plant=%s samplesperbuffer=%d num-buffers=%d ! audio/x-raw,rate=%d ! %s"
      " ! fakesink",
      run->job->plant, BUFFER_FRAMES, (int)(run->frames / BUFFER_FRAMES), RATE, run->job->rest);
  g_autoptr(GstElement) pipeline = gst_parse_launch(line, error);
  if (*error)
    return;
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  gst_bus_set_sync_handler(bus, take_message, run, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) end =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(end) == GST_MESSAGE_ERROR)
    gst_message_parse_error(end, error, NULL);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

static gboolean soak(const Job *job, double hours) {
  Run run = {.job = job, .frames = (guint64)(hours * 3600 * RATE)};
  g_autoptr(GError) error = NULL;
  play(&run, &error);
  if (error) {
    printf("%s: %s\n", job->element, error->message);
    return FALSE;
  }
  const Part *early = run.parts + 1, *late = run.parts + PARTS - 1;
  const double early_db = early->attenuation_db / (double)early->reports;
  const double late_db = late->attenuation_db / (double)late->reports;
  const gboolean held =
      late_db >= job->least_db && late_db >= early_db - MAX_LOSS_DB &&
      (!MEMORY_IS_COMPARABLE || late->memory_kib - early->memory_kib <= MAX_GROWTH_KIB);
  printf("%s, %g h: attenuation %.2f dB, then %.2f dB; memory %ld KiB, then %ld KiB: %s\n",
         job->element, hours, early_db, late_db, early->memory_kib, late->memory_kib,
         held ? "held" : "FAILED");
  fflush(stdout);
  return held;
}

int main(int argc, char **argv) {
  gst_init(&argc, &argv);
  const double hours = argc > 1 ? g_ascii_strtod(argv[1], NULL) : DEFAULT_HOURS;
  const double most_hours = (double)G_MAXINT * BUFFER_FRAMES / RATE / 3600;
  guint ran = 0, held = 0;
  for (const Job *job = jobs; job < jobs + G_N_ELEMENTS(jobs); job++) {
    if (hours >= 0.01 && hours < most_hours && (argc < 3 || g_str_equal(argv[2], job->element))) {
      ran++;
      held += soak(job, hours);
    }
  }
  if (!ran)
    fprintf(stderr, "usage: soak [HOURS, from 0.01 [rlsident | jmlsident | rlsecho]]\n");
  return ran && held == ran ? 0 : 1;
}
