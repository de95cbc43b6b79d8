/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The parts of a picture. Each draws one view of the scene into a box. */
#pragma once

#include "plot.h"
#include "scene.h"

/* Half the width of a 95% interval, in standard errors. */
#define INTERVAL_95 1.96

typedef void (*Panel)(cairo_t *cr, Box box, const Scene *scene);

/* The model as it stands. */
void panel_coefficients(cairo_t *cr, Box box, const Scene *scene);
void panel_transitions(cairo_t *cr, Box box, const Scene *scene);

/* Its responses, for the scenes that have them. */
gboolean has_impulse_response(const Scene *scene);
gboolean has_frequency_response(const Scene *scene);
void panel_impulse_response(cairo_t *cr, Box box, const Scene *scene);
void panel_frequency_response(cairo_t *cr, Box box, const Scene *scene);
/* Of a complex model only. */
void panel_phase_response(cairo_t *cr, Box box, const Scene *scene);
/* For more coefficients than can be named, which are no impulse response either. */
void panel_numbered_coefficients(cairo_t *cr, Box box, const Scene *scene);

/* The response of a room: over 1024 taps. Only `sysident response` gives a report its coherence. */
gboolean is_room(const Scene *scene);
gboolean has_coherence(const Scene *scene);
void panel_room_gain(cairo_t *cr, Box box, const Scene *scene);
void panel_room_phase(cairo_t *cr, Box box, const Scene *scene);
void panel_coherence(cairo_t *cr, Box box, const Scene *scene);
void panel_decay(cairo_t *cr, Box box, const Scene *scene);

/* The course over time. */
void panel_levels(cairo_t *cr, Box box, const Scene *scene);
void panel_coefficient_course(cairo_t *cr, Box box, const Scene *scene);
void panel_mode_timeline(cairo_t *cr, Box box, const Scene *scene);
void panel_erle(cairo_t *cr, Box box, const Scene *scene);
void panel_delay(cairo_t *cr, Box box, const Scene *scene);
void panel_drift(cairo_t *cr, Box box, const Scene *scene);

/* The name of a mode's coefficient `index`, in [target][regressor] order. Free with g_free(). */
char *coefficient_name(const GstSysidentModel *model, guint index);

/* Names the colour of each mode, if the model has modes. */
void add_mode_legend(Plot *plot, const Scene *scene);
