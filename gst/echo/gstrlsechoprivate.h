/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The instance of rlsecho, which its pairing and its events both work on. */
#pragma once

#include "gstechooutput.h"

typedef struct _GstRlsEcho GstRlsEcho;

/* How long a live microphone waits for a reference that is not there. */
typedef enum {
  GST_ECHO_WAIT_WITH_GRACE, /* it has been in time: wait a moment even if the microphone is late */
  GST_ECHO_WAIT_UNTIL_DUE,  /* it has been arriving too late */
  GST_ECHO_WAIT_NONE,       /* it has stopped, or never began */
} GstEchoWait;

/* For the streaming thread alone. */
typedef struct {
  GstEchoWait wait;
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
  gchar *model_location;        /* likewise */

  /* The streaming thread holds this lock while it works, so that a flush can wait for it. */
  GMutex stream_lock;
  GstEchoInput microphone;
  GstEchoInput reference;
  GstEchoOutput output;
  GstEchoPairing pairing;

  GMutex end_lock;
  GCond linked;
  gboolean link_awaited;       /* the wait for the reference to be linked is over */
  gconstpointer reference_end; /* the queued event after which the reference has nothing more */

  /* Atomic. */
  gint flush;    /* a GstEchoFlush */
  gint group_id; /* of the microphone's stream */
  gint reference_flushed;
  gint seeking;
  gint seek_seqnum;
  gint reference_sought;
  gint stopped; /* the base class has paused its task, as after EOS */
};
