/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The base class of rlsident and jmlsident. gstidentbase.c has its properties, states and
 * negotiation, and gstidentflow.c what it does with buffers and events. */
#pragma once

#include "gstidentrunner.h"
#include "gstidenttiming.h"
#include "gstsysidentmodel.h"

#include <gst/base/gstbasetransform.h>

#define GST_TYPE_IDENT_BASE (gst_ident_base_get_type())
#define GST_IDENT_BASE(object) ((GstIdentBase *)(object))

/* What other threads ask of the streaming thread. */
enum {
  GST_IDENT_RETUNE = 1 << 0,
  GST_IDENT_RESET = 1 << 1,
};

/* What belongs to the streaming thread. It is zeroed when the element stops. */
typedef struct {
  GstIdentRunner runner;
  GstIdentTimeline timeline;
  GstIdentPace pace;
  gboolean failed;
  gboolean warned_of_pace;
  gboolean tuning_refused; /* and the warning has been given */

  gchar **names; /* of the input channels, or NULL */
  gboolean names_changed;

  GstMemory *partial; /* the bytes of a frame that the previous buffer ended in */
  gboolean recut;     /* the queued buffer does not start where it did upstream */
  gsize consumed;     /* frames of it that are done */

  gboolean post_messages;
  guint64 report_interval;
  guint64 offset;          /* frames so far */
  guint64 reported_offset; /* and at the previous report */
  gboolean reported;
  gboolean unbroken; /* frames have come since that report, and since the latest jump */
  GstClockTime unbroken_start;
} GstIdentFlow;

typedef struct {
  GstBaseTransform parent;

  /* Under the object lock. */
  GstStructure *given;  /* see gstidentproperties.h */
  GstStructure *frozen; /* `given` at the first caps, or NULL */
  gchar *model_location;
  gchar *stored_location;   /* where `stored` was read from */
  GstSysidentModel *stored; /* replaced only while no data flows, or by the streaming thread */

  guint requests; /* atomic */

  GstIdentFlow flow;
} GstIdentBase;

typedef struct {
  GstBaseTransformClass parent;
  gboolean switching;
} GstIdentBaseClass;

GType gst_ident_base_get_type(void);

/* For gstidentflow.c. */
void gst_ident_post_error(GstElement *element, const GError *error);
/* Readies the runner for these caps. */
gboolean gst_ident_base_configure(GstIdentBase *self, const GstSysidentStream *stream,
                                  GError **error);

/* For gstidentbase.c. */
void gst_ident_flow_class_init(GstBaseTransformClass *klass);
void gst_ident_flow_init(GstIdentBase *self);
void gst_ident_flow_clear(GstIdentFlow *flow);
