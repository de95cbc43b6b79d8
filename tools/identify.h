/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs rlsident or jmlsident over a log, with a dead time for each input. */
#pragma once

#include "log.h"
#include "pipeline.h"

typedef struct {
  guint order;
  guint taps;             /* of each input */
  guint *dead_times;      /* [input], in rows */
  gboolean interpolate;   /* the log's short holes are filled */
  GArray *start;          /* of double: coefficients to start from; may be NULL */
  double *gain_variances; /* [target][input]: to add for the dead times; may be NULL */
} Structure;

/* Fails on a --set that a job on a log cannot take. */
void identify_check_settings(const Options *options, const char *factory);

/* Whether --set gives the terms, so that there is no structure to find. */
gboolean identify_terms_are_set(const Options *options);

/* Takes the element, and gives it the structure and then the user's settings. Reports speak of the
 * log itself. In them, a term that lies outside its input's own taps is exactly 0. `unchanged` may
 * be NULL; it gets the element's own last report, which has the covariance but not the dead times.
 */
void identify(const Options *options, const Log *log, const Structure *structure,
              GstElement *element, ReportFunc on_report, gpointer user_data,
              GstStructure **unchanged);

/* The lag of an input's first tap in such a report. */
guint identify_delay_of(const Structure *structure, const sysident_layout *layout, guint input);

/* Whether a regressor of such a report was estimated. */
gboolean identify_has_term(const Structure *structure, const sysident_layout *layout, guint index);
