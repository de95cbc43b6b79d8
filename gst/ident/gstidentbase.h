/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties, the stored model and the negotiation of rlsident and jmlsident. Its subclass
 * GstIdentFilter does the streaming. */
#pragma once

#include "gstidentrunner.h"
#include "gstsysidentmodel.h"

#include <gst/base/gstbasetransform.h>

#define GST_TYPE_IDENT_BASE (gst_ident_base_get_type())
#define GST_IDENT_BASE(object) ((GstIdentBase *)(object))

/* What other threads ask of the streaming thread. */
enum {
  GST_IDENT_RETUNE = 1 << 0,
  GST_IDENT_RESET = 1 << 1,
  GST_IDENT_REFIT = 1 << 2,
};

typedef struct {
  GstBaseTransform parent;

  /* Under the object lock. */
  GstStructure *given;  /* see gstidentproperties.h */
  GstStructure *frozen; /* `given` at the first caps, or NULL */
  gchar *model_location;
  gchar *stored_location;   /* where `stored` was read from */
  GstSysidentModel *stored; /* replaced only while no data flows, or by the streaming thread */

  guint requests; /* atomic */
} GstIdentBase;

typedef struct {
  GstBaseTransformClass parent;
  gboolean switching;
  GstDebugCategory *debug;
} GstIdentBaseClass;

GType gst_ident_base_get_type(void);

/* The debug category of the element's own class. */
#define GST_IDENT_DEBUG(object) (((GstIdentBaseClass *)G_OBJECT_GET_CLASS(object))->debug)

void gst_ident_post_error(GstElement *element, const GError *error);

/* Readies the runner for these caps. */
gboolean gst_ident_base_configure(GstIdentBase *self, GstIdentRunner *runner,
                                  const GstSysidentStream *stream, GError **error);
