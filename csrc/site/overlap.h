/* Which faces wait for their halo in a launch of their own. */
#pragma once

/* Not those along x. Their sites lie scattered through memory, so a launch over them would cost more than
 * waiting for their halo first. They count as interior. */
enum { LQCD_FIRST_OVERLAPPED = 1 };
