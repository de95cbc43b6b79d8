/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the files of rlsecho share. */
#pragma once

#include "gstechooutput.h"

#define GST_TYPE_RLS_ECHO (gst_rls_echo_get_type())
G_DECLARE_FINAL_TYPE(GstRlsEcho, gst_rls_echo, GST, RLS_ECHO, GstAggregator)

/* How long a live microphone waits for a reference that is not there. */
typedef enum {
  GST_ECHO_WAIT_GRACIOUSLY, /* it has been in time: wait a moment even if the microphone is late */
  GST_ECHO_WAIT_UNTIL_DUE,  /* it has been arriving too late */
  GST_ECHO_WAIT_NOT,        /* it has stopped, or never began */
} GstEchoPatience;

/* For the streaming thread alone. */
typedef struct {
  GstEchoPatience patience;
  GstClockTime deadline;    /* for the frames that wait; none if there are none */
  gboolean deadline_is_set; /* on the clock, so that a timeout means that it has passed */
  gboolean has_room;        /* for more of the reference */
  GstClockTime shortfall;   /* how long the reference has been missing, less how long present */
  gboolean warned;
} GstEchoPairing;

typedef enum {
  GST_ECHO_FLUSH_TOGETHER, /* both pads get it, and the base class forwards it */
  GST_ECHO_FLUSH_MIRRORED, /* the reference pad is given a copy */
  GST_ECHO_FLUSH_ALONE,    /* it is forwarded while the reference runs on */
} GstEchoFlush;

struct _GstRlsEcho {
  GstAggregator parent;
  GstEchoProperties properties; /* object lock */

  /* The streaming thread holds this lock while it works, so that a flush can wait for it. */
  GMutex stream_lock;
  GstEchoInput microphone;
  GstEchoInput reference;
  GstEchoOutput output;
  GstEchoPairing pairing;
  gboolean waited_for_link;

  GMutex end_lock;
  gconstpointer reference_end; /* the queued event after which the reference has nothing more */

  /* Atomic. */
  gint flush; /* a GstEchoFlush */
  gint reference_flushed;
  gint seeking;
  gint seek_seqnum;
  gint reference_sought;
  gint stopped; /* the base class has paused its task, as after EOS */
};

GstAggregatorClass *gst_rls_echo_base_class(void);

/* gstrlsechopairing.c */
void gst_rls_echo_reset_pairing(GstRlsEcho *self);
GstFlowReturn gst_rls_echo_aggregate(GstAggregator *aggregator, gboolean timeout);
GstClockTime gst_rls_echo_get_next_time(GstAggregator *aggregator);

/* gstrlsechoevents.c */
GstFlowReturn gst_rls_echo_sink_event_pre_queue(GstAggregator *aggregator, GstAggregatorPad *pad,
                                                GstEvent *event);
gboolean gst_rls_echo_sink_event(GstAggregator *aggregator, GstAggregatorPad *pad, GstEvent *event);
gboolean gst_rls_echo_src_event(GstAggregator *aggregator, GstEvent *event);
