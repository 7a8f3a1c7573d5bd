/** Speaks to environment servers. They are not ours: every reply is bounded in time and size, and none chooses a host. */
package dev.slotrun.artifacts.internal.live;
