/* A crew: threads that work on one item of one site together, and share a room to pass numbers through.
 *
 * A kernel is written for any CREW_SIZE. Its launch says how large the crew is to be on a GPU, whose
 * cuda/crew.cuh then takes the place of what follows. On the CPU a crew has one member, who does it all. */
#pragma once

#ifndef CREW_SIZE
#define CREW_SIZE 1

/* Declares the room, as an array of up to `most`. The launch says how many bytes of it are used. */
#define CREW_ROOM(type, name, most) type name[most]
/* A loop whose turns wait for one another, but whose loads need not. */
#define IN_SEQUENCE(i, count) UNROLLED_ON_GPU (i, count)

SITE_FN int crew_member(void) { return 0; }

/* Waits until all members have come here. They then see what the others have left in the room. */
SITE_FN void crew_meets(void) {}

/* Two hints for a GPU's cache, which a crew's many items fill quickly: that a field is not worth keeping
 * there, and that the crew will soon want a link. */
SITE_FN lqcd_view passing_through(lqcd_view field) { return field; }
SITE_FN void ask_for_link(const lqcd_view *links, site x, int mu) {}
#endif
