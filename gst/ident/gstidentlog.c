/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identlog: passes audio through, and prints the reports that ride on it or writes them to a file.
 *
 *   gst-launch-1.0 -q identtestsrc num-buffers=50 ! rlsident ! identlog location=path.jsonl \
 *     ! fakesink
 *
 * It posts no messages of its own. docs/reports.md describes the file. */
#include "gstidentjson.h"
#include "gstidentproperties.h"
#include "gstidentsummary.h"
#include "gstsysidentelements.h"
#include "gstsysidentreport.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <gst/base/gstbasetransform.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRESS_INTERVAL G_USEC_PER_SEC
/* The most that idle reports may take up while they wait. Later ones are left out. */
#define MOST_WAITING_BYTES (16 << 20)
#define FILE_MODE 0666 /* before the umask */

GST_DEBUG_CATEGORY_STATIC(identlog_debug);
#define GST_CAT_DEFAULT identlog_debug

#define GST_IDENT_LOG(object) ((GstIdentLog *)(object))

typedef struct {
  GstBaseTransform parent;
  gchar *location; /* under the object lock */

  /* The rest belongs to the streaming thread. */
  gchar *path; /* the location that is open, for messages; NULL when printing the summary */
  gint file;
  goffset length;         /* of the whole lines written */
  goffset line_start;     /* of the last of them */
  gboolean streamed;      /* a buffer has arrived */
  gboolean heard;         /* a report has arrived */
  gboolean summary_due;   /* and one has since the summary was printed */
  gboolean holds_earlier; /* the file has contents from before this run */
  gboolean failed;
  gint64 next_progress;
  GString *text;
  GstSysidentReader reader;
  GstIdentSummary summary;
} GstIdentLog;

typedef GstBaseTransformClass GstIdentLogClass;

enum {
  PROP_LOCATION = 1
};

GType gst_ident_log_get_type(void);
G_DEFINE_TYPE(GstIdentLog, gst_ident_log, GST_TYPE_BASE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(identlog, "identlog", GST_RANK_NONE, gst_ident_log_get_type())

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("audio/x-raw"));
static GstStaticPadTemplate src_template =
    GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS("audio/x-raw"));

static GstFlowReturn fail_to_write(GstIdentLog *self, gint cause) {
  const gchar *path = self->path ? self->path : "standard output";
  if (cause == ENOSPC || cause == EDQUOT)
    GST_ELEMENT_ERROR(self, RESOURCE, NO_SPACE_LEFT,
                      ("Cannot write reports to \"%s\": %s. Free some space, or choose another "
                       "location.",
                       path, g_strerror(cause)),
                      (NULL));
  else
    GST_ELEMENT_ERROR(
        self, RESOURCE, WRITE,
        ("Cannot write reports to \"%s\": %s. Choose another location.", path, g_strerror(cause)),
        (NULL));
  self->failed = TRUE;
  return GST_SYSIDENT_FLOW_AFTER_ERROR;
}

/* Pipes and devices cannot be cut, and need not be. */
static gboolean cut_file(GstIdentLog *self) {
  return !self->path || ftruncate(self->file, self->length) == 0 || errno == EINVAL;
}

/* Writes out and empties the text, with no buffer between it and the file. */
static GstFlowReturn write_text(GstIdentLog *self) {
  const gsize size = self->text->len;
  gint cause = self->length > 0 || cut_file(self) ? 0 : errno;
  for (gsize done = 0; done < size && cause == 0;) {
    const gssize written = write(self->file, self->text->str + done, size - done);
    if (written >= 0)
      done += written;
    else if (errno != EINTR)
      cause = errno;
  }
  g_string_truncate(self->text, 0);
  if (cause != 0) {
    cut_file(self); /* leaves whole lines only */
    return fail_to_write(self, cause);
  }
  GST_LOG_OBJECT(self, "wrote %" G_GSIZE_FORMAT " bytes", size);
  self->holds_earlier = FALSE;
  self->length += (goffset)size;
  return GST_FLOW_OK;
}

static gboolean is_idle(const GstStructure *report) {
  gboolean idle = FALSE;
  return gst_structure_get_boolean(report, "idle", &idle) && idle;
}

/* A stored model is replaced only when there is a new one. Until then the reports wait. */
static GstFlowReturn log_report(GstIdentLog *self, const GstStructure *report) {
  const gboolean waits = self->holds_earlier && is_idle(report);
  if (waits && self->text->len > MOST_WAITING_BYTES)
    return GST_FLOW_OK;
  self->line_start = self->length + (goffset)self->text->len;
  gst_ident_json_append(self->text, report);
  return waits ? GST_FLOW_OK : write_text(self);
}

static GstFlowReturn take_report(const GstStructure *report, gpointer user_data) {
  GstIdentLog *self = user_data;
  self->heard = TRUE;
  if (self->failed)
    return GST_SYSIDENT_FLOW_AFTER_ERROR;
  if (self->path)
    return log_report(self, report);
  self->summary_due = !is_idle(report);
  gst_ident_summary_add(&self->summary, report);
  const gint64 now = g_get_monotonic_time();
  if (now < self->next_progress)
    return GST_FLOW_OK;
  self->next_progress = now + PROGRESS_INTERVAL;
  gst_ident_summary_append_progress(&self->summary, self->text);
  return write_text(self);
}

/* An idle one comes with an error, and is no result. */
static GstFlowReturn take_last_report(const GstStructure *report, gpointer user_data) {
  GST_IDENT_LOG(user_data)->heard = TRUE;
  return is_idle(report) ? GST_FLOW_OK : take_report(report, user_data);
}

/* Appends the new line, and then turns the old one into spaces before it. So a crash loses neither,
 * and a program that follows the file never meets half a line. A pipe keeps both. */
static GstFlowReturn amend_report(const GstStructure *report, gpointer user_data) {
  GstIdentLog *self = user_data;
  if (!self->path || is_idle(report))
    return GST_FLOW_OK;
  const goffset start = self->line_start;
  const gsize size = self->length - start;
  const GstFlowReturn flow = take_report(report, self);
  g_autofree gchar *spaces = g_strnfill(size, ' ');
  if (flow == GST_FLOW_OK && pwrite(self->file, spaces, size, start) < 0)
    GST_DEBUG_OBJECT(self, "the report before stays: %s", g_strerror(errno));
  return flow;
}

static void print_summary(GstIdentLog *self) {
  if (self->summary_due && !self->failed) {
    gst_ident_summary_append(&self->summary, self->text);
    write_text(self);
  }
  self->summary_due = FALSE;
}

static GstFlowReturn transform_ip(GstBaseTransform *transform, GstBuffer *buffer) {
  GstIdentLog *self = GST_IDENT_LOG(transform);
  self->streamed = TRUE;
  return gst_sysident_reader_buffer(&self->reader, buffer, take_report, self);
}

static gboolean sink_event(GstBaseTransform *transform, GstEvent *event) {
  GstIdentLog *self = GST_IDENT_LOG(transform);
  if (GST_EVENT_IS_SERIALIZED(event))
    gst_sysident_reader_event(&self->reader, event, take_last_report, self);
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    print_summary(self);
    if (self->streamed && !self->heard)
      GST_ELEMENT_WARNING(self, STREAM, FAILED,
                          ("No report arrived, so nothing was written. Put identlog after "
                           "rlsident, jmlsident or rlsecho, with no mixer between them."),
                          (NULL));
  }
  return GST_BASE_TRANSFORM_CLASS(gst_ident_log_parent_class)->sink_event(transform, event);
}

/* The file keeps its contents until the first report. They may be the model that this pipeline has
 * yet to load, and a pipeline that fails to start should not cost the user an earlier result. */
static gboolean start(GstBaseTransform *transform) {
  GstIdentLog *self = GST_IDENT_LOG(transform);
  GST_OBJECT_LOCK(self);
  g_autofree gchar *location = g_strdup(self->location);
  GST_OBJECT_UNLOCK(self);
  self->file = STDOUT_FILENO;
  self->length = self->line_start = self->next_progress = 0;
  self->streamed = self->heard = self->failed = FALSE;
  if (!location)
    return TRUE;

  self->file = g_open(location, O_WRONLY | O_CREAT | O_CLOEXEC, FILE_MODE);
  const gint cause = errno;
  self->path = g_filename_display_name(location);
  GST_INFO_OBJECT(self, "logging to \"%s\"", self->path);
  struct stat status;
  self->holds_earlier = self->file >= 0 && fstat(self->file, &status) == 0 && status.st_size > 0;
  if (self->file >= 0)
    return TRUE;
  GST_ELEMENT_ERROR(self, RESOURCE, OPEN_WRITE,
                    ("Cannot open \"%s\" for writing: %s. Set location to a file in a folder that "
                     "exists and can be written to.",
                     self->path, g_strerror(cause)),
                    (NULL));
  g_clear_pointer(&self->path, g_free);
  return FALSE;
}

static gboolean stop(GstBaseTransform *transform) {
  GstIdentLog *self = GST_IDENT_LOG(transform);
  print_summary(self); /* a live pipeline is often stopped without an EOS */
  if (self->path && close(self->file) != 0 && !self->failed)
    fail_to_write(self, errno);
  g_clear_pointer(&self->path, g_free);
  g_string_truncate(self->text, 0);
  gst_sysident_reader_clear(&self->reader);
  gst_ident_summary_clear(&self->summary);
  return TRUE;
}

static void set_property(GObject *object, guint id G_GNUC_UNUSED, const GValue *value,
                         GParamSpec *spec G_GNUC_UNUSED) {
  GstIdentLog *self = GST_IDENT_LOG(object);
  GST_OBJECT_LOCK(self);
  g_free(self->location);
  self->location = g_value_dup_string(value);
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id G_GNUC_UNUSED, GValue *value,
                         GParamSpec *spec G_GNUC_UNUSED) {
  GstIdentLog *self = GST_IDENT_LOG(object);
  GST_OBJECT_LOCK(self);
  g_value_set_string(value, self->location);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  GstIdentLog *self = GST_IDENT_LOG(object);
  g_free(self->location);
  g_string_free(self->text, TRUE);
  G_OBJECT_CLASS(gst_ident_log_parent_class)->finalize(object);
}

static void gst_ident_log_class_init(GstIdentLogClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  g_object_class_install_property(
      object_class, PROP_LOCATION,
      g_param_spec_string("location", "Location",
                          "The file that gets each report as a line of JSON (none: print a "
                          "summary on standard output)",
                          NULL, GST_IDENT_PARAM_READY));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->post_message = gst_sysident_post_message;
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  GST_DEBUG_CATEGORY_INIT(identlog_debug, "identlog", 0, "Identification log");
  gst_element_class_set_static_metadata(
      element_class, "Identification log", "Filter/Analyzer/Audio",
      "Prints the reports of an identifier, or writes them as JSON Lines", GST_SYSIDENT_AUTHOR);

  klass->start = start;
  klass->stop = stop;
  klass->sink_event = sink_event;
  klass->transform_ip = transform_ip;
  klass->passthrough_on_same_caps = TRUE;
}

static void gst_ident_log_init(GstIdentLog *self) {
  self->text = g_string_new(NULL);
  self->reader.amend = amend_report;
  gst_base_transform_set_passthrough(&self->parent, TRUE);
  gst_base_transform_set_gap_aware(&self->parent, TRUE);
}
