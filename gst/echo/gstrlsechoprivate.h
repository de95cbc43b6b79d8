/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The instance of rlsecho, which its pairing and its events both work on. */
#pragma once

#include "gstechoheadroom.h"
#include "gstechooutput.h"
#include "gstechoreference.h"
#include "gstrlsechoprobe.h"

typedef struct _GstRlsEcho GstRlsEcho;

/* What the threads of the two streams share. Its times are on the reference's timeline. */
typedef struct {
  gboolean files;                /* neither stream is live, and there is no probe */
  GThread *heard_in, *played_in; /* the streams' threads; a demuxer may run both in one */
  gboolean microphone_flushing, reference_flushing, microphone_ended, reference_ended;
  gboolean seeking;               /* the microphone has been sought, but not yet the reference */
  gboolean given_up;              /* on the reference, until more of it comes */
  gboolean deferred;              /* the microphone's thread has left runs to the reference's */
  gboolean probed;                /* the reference is a probe's */
  guint rate;                     /* the microphone's, or 0 */
  gboolean rate_awaited;          /* the reference has waited for the microphone's caps once */
  GstClockTimeDiff latency;       /* the pipeline's */
  GstEchoSinkRule sink;           /* of its audio sink */
  GstClockTimeDiff origin, drift; /* as in GstEchoPlayed */
  GstClockTimeDiff read, wanted;  /* how far the microphone has read, and is about to */
  GstClockTimeDiff lead;          /* by which the latest run came before it was read */
  GstClockTimeDiff late;          /* the most that a run came after, since the last read */
} GstEchoShared;

typedef struct {
  gboolean known, live, files;    /* the sources have told; the microphone is live; neither is */
  GstClockTime reference_latency; /* if only the reference is live */
} GstEchoLiveness;

/* For whichever thread cleans. */
typedef struct {
  GstEchoLiveness sources;
  gboolean stalled; /* a file has once waited long for the reference, or for its link */
  gboolean has_paired;
  GstEchoHeadroom headroom;
  GstClockTimeDiff shift; /* the headroom and the drifts, as far as the canceller has them */
} GstEchoPairing;

struct _GstRlsEcho {
  GstElement parent;
  GstPad *sinkpad, *referencepad, *srcpad;

  /* Object lock. */
  GstEchoProperties properties;
  gchar *model_location, *probe;

  /* The sink pad's stream lock. */
  GstEchoInput microphone;
  GQueue waiting; /* its runs that are not yet cleaned */
  GstEvent *end;  /* its EOS, until they are */
  GstEchoPairing pairing;
  GstEchoOutput output;

  GMutex lock; /* never held while the canceller runs, or while pushing */
  GCond changed;
  GstEchoReference reference;
  GstEchoShared shared;

  GstEchoListener listener;
  guint32 seek_seqnum; /* atomic */
};

/* Sets a field of `shared`, and wakes whoever waits for that. */
#define GST_RLS_ECHO_SHARE(self, field, value)                                                     \
  G_STMT_START {                                                                                   \
    g_mutex_lock(&(self)->lock);                                                                   \
    (self)->shared.field = (value);                                                                \
    g_cond_broadcast(&(self)->changed);                                                            \
    g_mutex_unlock(&(self)->lock);                                                                 \
  }                                                                                                \
  G_STMT_END

/* A decoder links its pad, and sets its caps, only once it knows the format. */
#define GST_RLS_ECHO_DECODER_WAIT (500 * G_TIME_SPAN_MILLISECOND)
