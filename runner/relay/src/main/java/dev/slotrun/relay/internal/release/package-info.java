/** Frozen copies of a Relay under {@code Workflow/.relay_releases}, which no command can be granted for writing. */
package dev.slotrun.relay.internal.release;
