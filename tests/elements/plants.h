/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Simulated streams for the identifiers' tests, and the library's own answer to them. */
#pragma once

#include "signals.h"
#include "sim.h"
#include "streams.h"

#define TEST_RATE 8000
#define DOUBLES GST_AUDIO_FORMAT_F64

/* Blocks are cut differently in the element, so results agree up to rounding. */
#define ROUNDING 1e-9

/* For loop tests that hold for both. */
#define IDENTIFIERS 2
extern const gchar *const identifiers[IDENTIFIERS];

/* `count` frames of the plant's usual experiment. */
gdouble *simulate(si_plant plant, gsize count);

/* The same for a fir plant of TEST_TAPS, without noise and small enough for integer formats. */
#define TEST_TAPS 4
extern const gdouble test_response[TEST_TAPS];
gdouble *simulate_clean(gsize count);

/* A harness around "ELEMENT taps=TEST_TAPS PROPERTIES", with stereo F64 input at TEST_RATE. */
GstHarness *identifier_harness(const gchar *element, const gchar *properties);

/* Default settings at TEST_RATE. */
sysident_settings library_settings(guint channels, guint taps);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sysident, sysident_destroy)

/* Fails unless the two agree within `tolerance`. NaN never does. */
void assert_close(const gdouble *found, const gdouble *wanted, gsize count, gdouble tolerance);

/* Fails unless the samples waiting in the harness are these. */
void assert_output(GstHarness *harness, const gdouble *wanted, gsize count, gdouble tolerance);

/* Fails unless the report's first coefficients are these. */
void assert_coefficients(const GstStructure *report, const gdouble *wanted, gsize count,
                         gdouble tolerance);

guint64 report_count(const GstStructure *report, const gchar *name);

/* Sends EOS, and empties the bus. */
Posted *finish(GstHarness *harness);
